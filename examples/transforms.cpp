// Every coordinate transform in a kernel. One copy kernel reads through a different chain each
// time, and the result is checked against plain index arithmetic.
#include "target.hpp"

#include <tilery/transform.hpp>

namespace {

struct Copy {
  TILERY_KERNEL void operator()(auto block, auto from, auto to) const {
    const auto tile = block.load(from, ty::shape<8, 128>, block.id(1), block.id(0));
    block.store(to, tile, block.id(1), block.id(0));
  }
};

constexpr ty::int64 rows = 120;
constexpr ty::int64 cols = 256;

/// `source(i, j)` is the offset that element (i, j) should come from, or -1 for a border's zero.
template <class Chain, class Source>
void show(const char* name, const Chain& chain, Source source) {
  const ty::int64 height = ty::get<0>(chain.lengths());
  const ty::int64 width = ty::get<1>(chain.lengths());
  const example::Array<float> x(rows * cols, [](ty::int64 i) { return i + 1; });
  example::Array<float> y(height * width, [](ty::int64) { return -1; });

  const double milliseconds =
      ty::launch(example::target(), ty::Timing{}, ty::grid((width + 127) / 128, (height + 7) / 8),
                 Copy{}, ty::view(x.data(), chain), ty::view(y.data(), height, width));

  const auto vectors = ", vectors of " + std::to_string(chain.vector_width(4));
  example::check(name + vectors, milliseconds, y, [&](ty::int64 i) {
    const ty::int64 offset = source(i / width, i % width);
    return offset < 0 ? 0 : x[offset];
  });
}

}  // namespace

int main() {
  using namespace ty::transform;
  using ty::int64;
  const auto matrix = unmerge(rows, cols);

  show("embed", chain(embed(ty::make_tuple(cols, rows), ty::make_tuple(1, cols))),
       [](int64 i, int64 j) { return j * cols + i; });

  show("merge, unmerge", chain(beside(merge(rows, 2), pass_through(128)), unmerge(rows, 2, 128)),
       [](int64 i, int64 j) { return i * 128 + j; });

  show("offset, slice", chain(beside(offset(50, 16), slice(cols, 8, 108)), matrix),
       [](int64 i, int64 j) { return (i + 16) * cols + j + 8; });

  show("replicate, freeze", chain(beside(replicate(30), freeze(7), pass_through(cols)), matrix),
       [](int64 /*i*/, int64 j) { return 7 * cols + j; });

  show("pad", chain(beside(pad(rows, 1, 1), pad(cols, 4, 4)), matrix), [](int64 i, int64 j) {
    return i < 1 || i > rows || j < 4 || j >= cols + 4 ? -1 : (i - 1) * cols + j - 4;
  });

  // Swizzling whole groups of 32 keeps the vectors inside them.
  show("xor_swizzle",
       chain(beside(pass_through(rows), merge(8, 32)),
             beside(xor_swizzle(rows, 8), pass_through(32)), unmerge(rows, 8, 32)),
       [](int64 i, int64 j) { return i * cols + (j ^ (i % 8 * 32)); });
}
