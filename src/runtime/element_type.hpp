// From a dtype that is known at run time to code for its C++ type.
#pragma once

#include <tilery/core/traits.hpp>
#include <tilery/dtype.hpp>

namespace tilery::detail {

/// Calls work(Type<T>{}).
void with_element_type(DType dtype, const auto& work) {
  switch (dtype) {
#define TILERY_ROW(enumerator, type, name) \
  case DType::enumerator:                  \
    return work(Type<type>{});
    TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
  }
}

}  // namespace tilery::detail
