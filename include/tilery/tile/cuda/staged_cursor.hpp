// StagedCursor: one thread's addresses in a staged tile, with the swizzle worked out only once.
#pragma once

#include <tilery/tile/cuda/staged.hpp>

namespace tilery::detail {

/// The swizzle is linear over the bits of a row and a column. So a constant step from the thread's
/// own place is one of at most eight XORs, and then an offset that the instruction carries.
/// Law: at(r, c) is Stage::at(slot, row + r, column + c) if neither sum carries.
template <class T, class Stored>
class StagedCursor {
 public:
  TILERY_KERNEL StagedCursor(uint8* slot, int row, int column) : own_(slot + offset(row, column)) {}

  [[nodiscard]] TILERY_KERNEL T* at(int row_step, int column_step) const {
    const uint32 step = offset(row_step, column_step);
    return reinterpret_cast<T*>(flipped(step & chunk) + (step & ~chunk));
  }

 private:
  /// The bits that the swizzle changes.
  static constexpr uint32 chunk = Stored::panels().width() - 16;

  TILERY_KERNEL static uint32 offset(uint32 row, uint32 column) {
    const uint32 byte = Stored::panels().unswizzled(row, column * sizeof(T));
    return byte ^ (byte >> 3 & chunk);
  }

  /// Slots are aligned, so the XOR can apply to the address. Applied to the offset, it would be
  /// hoisted out of the kernel's loop, and take up to eight registers for each operand.
  [[nodiscard]] TILERY_KERNEL uint8* flipped(uint32 bits) const {
#if defined(__CUDA_ARCH__)
    return static_cast<uint8*>(__cvta_shared_to_generic(gpu::shared_address(own_) ^ bits));
#else
    return bit_cast<uint8*>(bit_cast<uint64>(own_) ^ bits);
#endif
  }

  uint8* own_;
};

}  // namespace tilery::detail
