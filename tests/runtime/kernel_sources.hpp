// The text of the kernels that the tests of ty::Kernel compile.
#pragma once

namespace tilery::test {

inline constexpr const char* kernel_sources = R"(
struct Scale {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, auto factor, auto shift) const {
    block.store(y, block.load(x, ty::shape<1, 64>, block.id(0), 0) * factor + shift, block.id(0), 0);
  }
};
struct Matmul {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<128, 128>);
    for (int k = 0; k < a.count(1); ++k) {
      auto right = block.load(b, block.id(1), k);
      total = ty::mma(block.load(a, block.id(0), k), ty::transpose(right), total);
    }
    block.store(c, total, block.id(0), block.id(1));
  }
};)";

}  // namespace tilery::test
