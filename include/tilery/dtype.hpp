// The element types of tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>

namespace tilery {

enum class DType : std::uint8_t {
  boolean,
  uint8,
  int8,
  int16,
  int32,
  int64,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  float8_e4m3fn,
  float8_e5m2,
};

// X(enumerator, the C++ type in namespace tilery, the name that users write)
#define TILERY_DETAIL_DTYPES(X)                    \
  X(boolean, bool, "bool")                         \
  X(uint8, uint8, "uint8")                         \
  X(int8, int8, "int8")                            \
  X(int16, int16, "int16")                         \
  X(int32, int32, "int32")                         \
  X(int64, int64, "int64")                         \
  X(uint16, uint16, "uint16")                      \
  X(uint32, uint32, "uint32")                      \
  X(uint64, uint64, "uint64")                      \
  X(float16, half, "float16")                      \
  X(bfloat16, bfloat16, "bfloat16")                \
  X(float32, float, "float32")                     \
  X(float64, double, "float64")                    \
  X(float8_e4m3fn, float8_e4m3fn, "float8_e4m3fn") \
  X(float8_e5m2, float8_e5m2, "float8_e5m2")

constexpr std::string_view name_of(DType dtype) {
#define TILERY_DETAIL_ROW(enumerator, type, name) name,
  constexpr std::string_view names[] = {TILERY_DETAIL_DTYPES(TILERY_DETAIL_ROW)};
#undef TILERY_DETAIL_ROW
  return names[static_cast<std::size_t>(dtype)];
}

/// Bytes per element.
constexpr int size_of(DType dtype) {
  switch (dtype) {
    case DType::int64:
    case DType::uint64:
    case DType::float64:
      return 8;
    case DType::int32:
    case DType::uint32:
    case DType::float32:
      return 4;
    case DType::int16:
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16:
      return 2;
    default:
      return 1;
  }
}

/// Reads a name as `name_of` writes it.
DType parse_dtype(std::string_view name);

namespace detail {
template <class T>
struct DTypeOf;
#define TILERY_DETAIL_ROW(enumerator, type, name)     \
  template <>                                         \
  struct DTypeOf<type> {                              \
    static constexpr DType value = DType::enumerator; \
  };
TILERY_DETAIL_DTYPES(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW

/// A C++ type that a tensor can hold, const or not.
template <class T>
concept TensorElement = requires { DTypeOf<std::remove_const_t<T>>::value; };
}  // namespace detail

template <detail::TensorElement T>
inline constexpr DType dtype_of = detail::DTypeOf<std::remove_const_t<T>>::value;

}  // namespace tilery
