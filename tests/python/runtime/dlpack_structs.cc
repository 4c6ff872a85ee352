// Compiles only if our declarations of DLPack agree with the header that PyTorch ships.
#include <ATen/dlpack.h>

#include <cstddef>

#include "bindings/arrays/dlpack_api.hpp"

using namespace tilery::python::dl;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                      \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours{}.ours) == sizeof(Theirs{}.theirs))
#define SAME(Ours, Theirs, field) SAME_FIELD(Ours, field, Theirs, field)

SAME(Type, DLDataType, bits);
SAME(Type, DLDataType, lanes);
SAME(View, DLTensor, data);
SAME_FIELD(View, device_type, DLTensor, device.device_type);
SAME_FIELD(View, device_id, DLTensor, device.device_id);
SAME(View, DLTensor, ndim);
SAME(View, DLTensor, dtype);
SAME(View, DLTensor, shape);
SAME(View, DLTensor, strides);
SAME(View, DLTensor, byte_offset);
SAME(Unversioned, DLManagedTensor, dl_tensor);
SAME(Unversioned, DLManagedTensor, manager_ctx);
SAME(Unversioned, DLManagedTensor, deleter);
SAME(Versioned, DLManagedTensorVersioned, version);
SAME(Versioned, DLManagedTensorVersioned, manager_ctx);
SAME(Versioned, DLManagedTensorVersioned, deleter);
SAME(Versioned, DLManagedTensorVersioned, flags);
SAME(Versioned, DLManagedTensorVersioned, dl_tensor);
SAME_FIELD(ExchangeApi, previous, DLPackExchangeAPI, header.prev_api);
SAME(ExchangeApi, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
SAME(ExchangeApi, DLPackExchangeAPI, current_work_stream);
static_assert(cpu == kDLCPU && cuda == kDLCUDA);
static_assert(cuda_host == kDLCUDAHost && cuda_managed == kDLCUDAManaged);
static_assert(read_only == DLPACK_FLAG_BITMASK_READ_ONLY &&
              copied == DLPACK_FLAG_BITMASK_IS_COPIED);
