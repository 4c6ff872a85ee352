// The structs of DLPack 1.x, which distributions do not yet ship. A test compares them with the
// header that PyTorch carries.
#pragma once

#include <cstdint>

namespace tilery::python::dl {

inline constexpr std::int32_t cpu = 1;
inline constexpr std::int32_t cuda = 2;
inline constexpr std::int32_t cuda_host = 3;
inline constexpr std::int32_t cuda_managed = 13;
inline constexpr std::uint64_t read_only = 1;
inline constexpr std::uint64_t copied = 2;

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Type {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes = 1;

  friend constexpr bool operator==(Type, Type) = default;
};

/// In the order of DType.
inline constexpr Type types[] = {{6, 8},  {1, 8},  {0, 8},  {0, 16}, {0, 32},
                                 {0, 64}, {1, 16}, {1, 32}, {1, 64}, {2, 16},
                                 {4, 16}, {2, 32}, {2, 64}, {10, 8}, {12, 8}};

struct View {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  Type dtype;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< Null, before DLPack 1.2, for a contiguous array.
  std::uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char* capsule_name = "dltensor";

  View dl_tensor;
  void* manager_ctx;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* capsule_name = "dltensor_versioned";

  Version version;
  void* manager_ctx;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  View dl_tensor;
};

/// Each function returns 0, or sets a Python exception.
struct ExchangeApi {
  Version version;
  const ExchangeApi* previous;
  void* unused[3];
  int (*dltensor_from_py_object_no_sync)(void* object, View* view);
  int (*current_work_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

}  // namespace tilery::python::dl
