// Reads the names of dtypes.
#include <tilery/dtype.hpp>

#include "runtime/message.hpp"

namespace tilery {

DType parse_dtype(std::string_view name) {
#define TILERY_DETAIL_ROW(enumerator, type, name) DType::enumerator,
  constexpr DType all[] = {TILERY_DETAIL_DTYPES(TILERY_DETAIL_ROW)};
#undef TILERY_DETAIL_ROW
  for (const DType dtype : all) {
    if (name_of(dtype) == name) return dtype;
  }
  std::string names;
  for (const DType dtype : all) names += detail::join(names.empty() ? "" : ", ", dtype);
  detail::throw_error(Error::Kind::type, "the dtype must be one of ", names, ", but got ", name);
}

}  // namespace tilery
