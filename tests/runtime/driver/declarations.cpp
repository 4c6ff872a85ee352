// Compiles only if our declarations of the driver and NVRTC agree with the toolkit's headers.
#include <cuda.h>
#include <nvrtc.h>

#include <cstddef>
#include <type_traits>

#include "runtime/driver_api.hpp"
#include "runtime/nvrtc_library.hpp"

namespace tilery::detail {
namespace {

// We write int for an enum, and have our own names for three structs.
template <class T>
struct Ours : std::conditional<std::is_enum_v<T>, int, T> {};
template <class T>
using Spelt = typename Ours<T>::type;
template <class T>
struct Ours<T*> : std::type_identity<Spelt<T>*> {};
template <class T>
struct Ours<const T> : std::type_identity<const Spelt<T>> {};
template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> : std::type_identity<Spelt<Result>(Spelt<Parameters>...)> {};
template <>
struct Ours<CUlaunchConfig> : std::type_identity<cu::LaunchConfig> {};
template <>
struct Ours<CUmemPoolProps> : std::type_identity<cu::PoolProperties> {};
template <>
struct Ours<_nvrtcProgram> : std::type_identity<NvrtcProgram> {};

#define SAME_VALUE(name, value, original) static_assert(cu::name == original);
TILERY_DETAIL_DRIVER_CONSTANTS(SAME_VALUE)

#define SAME_DRIVER_FUNCTION(name, ...) \
  static_assert(std::is_same_v<decltype(cu::Functions::name), Spelt<decltype(&cu##name)>>);
TILERY_DETAIL_DRIVER_FUNCTIONS(SAME_DRIVER_FUNCTION)

#define SAME_NVRTC_FUNCTION(name, ...) \
  static_assert(std::is_same_v<decltype(Nvrtc::name), Spelt<decltype(&nvrtc##name)>>);
TILERY_DETAIL_NVRTC_FUNCTIONS(SAME_NVRTC_FUNCTION)

static_assert(sizeof(cu::LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(cu::LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(sizeof(cu::LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(cu::LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(cu::LaunchConfig, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(cu::LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(cu::LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(sizeof(cu::PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(cu::PoolProperties, location) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(cu::PoolProperties, device) == offsetof(CUmemPoolProps, location.id));

}  // namespace
}  // namespace tilery::detail
