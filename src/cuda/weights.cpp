#include "cuda/weights.hpp"

#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

/// Less arrives in about the time that one load takes.
constexpr int64 least_prefetched = 256 << 10;
/// A third of an H100's L2 cache, each half of which may keep a copy.
constexpr int64 most_prefetched = 16 << 20;

}  // namespace

void prefetch_weights(GpuCode& code, const Program& program, int64 blocks) {
  const Footprint footprint = footprint_of(program);
  const auto weights = std::ranges::find_if(footprint.reads, [&](const StridedArray& x) {
    const Reach reach = reach_of(x.shape, x.strides);
    const bool is_dense = reach.begin == 0 && reach.end * size_of(x.dtype) == x.bytes();
    return is_dense && x.start_alignment() == 16 && x.bytes() >= least_prefetched &&
           2 * x.bytes() > footprint.bytes;
  });
  if (weights == footprint.reads.end()) return;
  const int64 bytes = std::min(weights->bytes() / 16 * 16, most_prefetched);
  const int64 share = round_up<int64>(divide_up(bytes, blocks), 16);
  const std::string data = code.parameters.pointer("weights", "const uint8", *weights);
  const std::string size = code.parameters.integer("weights_bytes", bytes);
  code.opening = join("  prefetch_weights(", data, ", ", size, ", ",
                      code.parameters.integer("weights_share", share), ");\n");
}

}  // namespace tilery::detail::emitter
