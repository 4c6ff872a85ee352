// The scalar functions of generated kernels that are no primitive of math/.
#pragma once

#include <tilery/core/convert.hpp>

namespace tilery::detail::kernels {

/// The nearest value of `Narrow`, as a float.
template <class Narrow>
TILERY_KERNEL float rounded_to(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  // Paired with a zero below it, a bfloat16 is that float already.
  if constexpr (is_same<Narrow, bfloat16>) return bit_cast<float>(ptx::to_bfloat16_pair(0, x));
#endif
  return convert<float>(convert<Narrow>(x));
}

/// An IndexRule, and where to report a breach of it: see src/runtime/bad_index.hpp.
struct IndexCheck {
  int64 low;
  int64 high;
  int64 code;
  int64* record;  ///< If null, nothing is reported.

  [[nodiscard]] TILERY_KERNEL bool allows(int64 index) const {
    return static_cast<uint64>(index) - low < static_cast<uint64>(high - low);
  }

  /// Gives `index`. It is `real` unless its lane lies past the edge of the work.
  TILERY_KERNEL int64 operator()(int64 index, bool real) const {
    const bool reports = real & !allows(index) & (record != nullptr);
#if defined(__CUDA_ARCH__)
    // One store, so that the host sees both words or neither. A branch here would keep the compiler
    // from merging the loads around it.
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b64 [%1], {%2, %3}; }" ::"r"(
            int{reports}),
        "l"(record), "l"(code), "l"(index));
#else
    if (reports) {
      record[0] = code;
      record[1] = index;
    }
#endif
    return index;
  }
};

}  // namespace tilery::detail::kernels
