// The part of the CUDA 12.0 driver's binary interface that we use, so that building needs no
// toolkit. Where there is one, a test compares all of this with <cuda.h>.
#pragma once

#include <cstddef>

#include <tilery/core/stream.hpp>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUgraph_st;
struct CUmemPoolHandle_st;
struct CUmod_st;

namespace tilery::detail::cu {

inline constexpr int api_version = 12000;

using Result = int;
using Address = unsigned long long;
using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GraphExec = CUgraphExec_st*;
using Module = CUmod_st*;
using Pool = CUmemPoolHandle_st*;

// X(our name, value, the driver's name)
#define TILERY_DETAIL_DRIVER_CONSTANTS(X)                                                    \
  X(success, 0, CUDA_SUCCESS)                                                                \
  X(out_of_memory, 2, CUDA_ERROR_OUT_OF_MEMORY)                                              \
  X(not_initialized, 3, CUDA_ERROR_NOT_INITIALIZED)                                          \
  X(invalid_image, 200, CUDA_ERROR_INVALID_IMAGE)                                            \
  X(invalid_cluster_size, 912, CUDA_ERROR_INVALID_CLUSTER_SIZE)                              \
  X(legacy_stream_symbols, 1, CU_GET_PROC_ADDRESS_LEGACY_STREAM)                             \
  X(capture_relaxed, 2, CU_STREAM_CAPTURE_MODE_RELAXED)                                      \
  X(stream_non_blocking, 1, CU_STREAM_NON_BLOCKING)                                          \
  X(host_memory_mapped, 2, CU_MEMHOSTALLOC_DEVICEMAP)                                        \
  X(pool_release_threshold, 4, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)                            \
  X(allocation_pinned, 1, CU_MEM_ALLOCATION_TYPE_PINNED)                                     \
  X(location_device, 1, CU_MEM_LOCATION_TYPE_DEVICE)                                         \
  X(multiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                           \
  X(l2_bytes, 38, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)                                         \
  X(threads_per_multiprocessor, 39, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)      \
  X(capability_major, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                      \
  X(capability_minor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                      \
  X(shared_per_multiprocessor, 81, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) \
  X(shared_per_block, 97, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)             \
  X(has_memory_pools, 115, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)                       \
  X(function_static_shared, 1, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)                          \
  X(function_dynamic_shared, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)             \
  X(function_large_cluster, 14, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)         \
  X(launch_cluster, 4, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)                                \
  X(launch_overlap, 6, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)

#define TILERY_DETAIL_ROW(name, value, original) inline constexpr int name = value;
TILERY_DETAIL_DRIVER_CONSTANTS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct PoolProperties {
  int allocation = allocation_pinned;
  int handle_types = 0;
  int location = location_device;
  int device = 0;
  void* reserved[9] = {};
};

// X(the driver's name without "cu", parameters...)
#define TILERY_DETAIL_DRIVER_FUNCTIONS(X)                                        \
  X(Init, unsigned)                                                              \
  X(GetErrorName, Result, const char**)                                          \
  X(GetErrorString, Result, const char**)                                        \
  X(DeviceGet, int*, int)                                                        \
  X(DeviceGetCount, int*)                                                        \
  X(DeviceGetName, char*, int, int)                                              \
  X(DeviceGetAttribute, int*, int, int)                                          \
  X(DeviceTotalMem, std::size_t*, int)                                           \
  X(DevicePrimaryCtxRetain, Context*, int)                                       \
  X(CtxGetCurrent, Context*)                                                     \
  X(CtxGetDevice, int*)                                                          \
  X(CtxPushCurrent, Context)                                                     \
  X(CtxPopCurrent, Context*)                                                     \
  X(MemAlloc, Address*, std::size_t)                                             \
  X(MemFree, Address)                                                            \
  X(MemHostAlloc, void**, std::size_t, unsigned)                                 \
  X(MemPoolCreate, Pool*, const PoolProperties*)                                 \
  X(MemPoolSetAttribute, Pool, int, void*)                                       \
  X(MemAllocFromPoolAsync, Address*, std::size_t, Pool, Stream)                  \
  X(MemFreeAsync, Address, Stream)                                               \
  X(MemcpyAsync, Address, Address, std::size_t, Stream)                          \
  X(StreamSynchronize, Stream)                                                   \
  X(StreamIsCapturing, Stream, int*)                                             \
  X(StreamCreate, Stream*, unsigned)                                             \
  X(StreamBeginCapture, Stream, int)                                             \
  X(StreamEndCapture, Stream, Graph*)                                            \
  X(GraphInstantiateWithFlags, GraphExec*, Graph, unsigned long long)            \
  X(GraphLaunch, GraphExec, Stream)                                              \
  X(GraphExecDestroy, GraphExec)                                                 \
  X(GraphDestroy, Graph)                                                         \
  X(ThreadExchangeStreamCaptureMode, int*)                                       \
  X(EventCreate, Event*, unsigned)                                               \
  X(EventRecord, Event, Stream)                                                  \
  X(EventSynchronize, Event)                                                     \
  X(EventElapsedTime, float*, Event, Event)                                      \
  X(EventDestroy, Event)                                                         \
  X(ModuleLoadData, Module*, const void*)                                        \
  X(ModuleGetFunction, Function*, Module, const char*)                           \
  X(FuncGetAttribute, int*, int, Function)                                       \
  X(FuncSetAttribute, Function, int, int)                                        \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, int*, Function, int, std::size_t) \
  X(OccupancyMaxActiveClusters, int*, Function, const LaunchConfig*)             \
  X(LaunchKernelEx, const LaunchConfig*, Function, void**, void**)

struct Functions {
#define TILERY_DETAIL_ROW(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  TILERY_DETAIL_DRIVER_FUNCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW
};

}  // namespace tilery::detail::cu
