// The rows are dealt out to the tiles of the table that their indices name, keeping their order.
// Each tile then adds its own in that order, in 64 bits, so no bit depends on the number of
// threads.
#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include <tilery/core/convert.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cpu/ranges.hpp>

#include "cpu/candidates.hpp"
#include "cpu/line_routine.hpp"
#include "families/scatter/scatter.hpp"
#include "graph/promotion.hpp"
#include "runtime/element_type.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 most_sums = 4096;
constexpr int64 widest_tile = 256;
/// A shorter row is not worth the call of a vectorised routine.
constexpr int64 least_vectorised = 16;
constexpr int64 least_parallel_work = 1 << 16;

/// A row's number times `most_sums`, plus the line of its tile that it goes to.
using Pick = uint64;

/// Calls `work` with a pointer to the array's element at index zero.
void with_elements(const StridedArray& array, const Bindings& bindings, const auto& work) {
  with_element_type(array.dtype, [&]<class T>(Type<T>) {
    work(static_cast<T*>(bindings.buffers[array.buffer]) + array.offset);
  });
}

Pointwise joining(Reduction reduction) {
  if (reduction == Reduction::sum) return Pointwise::add;
  if (reduction == Reduction::prod) return Pointwise::mul;
  return reduction == Reduction::max ? Pointwise::maximum : Pointwise::minimum;
}

template <class Sum>
class ScatterRunner final : public CpuKernel {
 public:
  ScatterRunner(const Program& program, const Routines& routines)
      : work_(program),
        table_(program.outputs[0].array),
        entries_(program.shape[0]),
        columns_(program.shape[1]),
        width_(std::min(columns_, widest_tile)),
        height_bits_(std::bit_width(static_cast<uint64>(most_sums / width_)) - 1),
        down_(divide_up(entries_, int64{1} << height_bits_)),
        widen_(routines.convert[static_cast<int>(work_.rows.dtype)][sum_slot]),
        join_(routines.pointwise[static_cast<int>(joining(work_.reduction))][sum_slot]),
        narrow_(routines.convert[sum_slot][static_cast<int>(table_.dtype)]) {}

  void run(const Bindings& bindings) const override {
    auto* const starts = static_cast<int64*>(bindings.scratch);
    auto* const picks = reinterpret_cast<Pick*>(starts + down_ + 2);
    deal_rows(bindings, starts, picks);
    // Down first, so that threads share the columns of an entry that has most of the rows.
    const auto write = [&](int64 begin, int64 end) {
      for (int64 tile = begin; tile < end; ++tile) {
        const int64 band = tile % down_;
        write_tile(bindings, {picks + starts[band], picks + starts[band + 1]}, band << height_bits_,
                   tile / down_ * width_);
      }
    };
    const int64 tiles = down_ * divide_up(columns_, width_);
    const bool is_long = entries_ + starts[down_] >= least_parallel_work / columns_;
    is_long ? balanced_for(tiles, write) : write(0, tiles);
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return (down_ + 2 + work_.indices.shape[0]) * int64{sizeof(Pick)};
  }

 private:
  static constexpr int sum_slot = static_cast<int>(dtype_of<Sum>);

  /// A counting sort. It leaves where each band of tiles starts among the picks, and where all end.
  void deal_rows(const Bindings& bindings, int64* starts, Pick* picks) const {
    const auto for_rows = [&](const auto& take) {
      with_elements(work_.indices, bindings, [&](const auto* indices) {
        const int64 stride = work_.indices.strides[0];
        const int bits = height_bits_;
        const auto entries = static_cast<uint64>(entries_);
        for (int64 row = 0, rows = work_.indices.shape[0]; row < rows; ++row) {
          const auto entry = static_cast<uint64>(convert<int64>(indices[row * stride]));
          if (entry < entries) take(entry >> bits, (row * most_sums) + (entry % (1U << bits)));
        }
      });
    };
    std::fill_n(starts, down_ + 2, 0);
    if (down_ == 1) {
      int64 count = 0;
      for_rows([&](uint64 /*band*/, Pick pick) { picks[count++] = pick; });
      starts[1] = count;
      return;
    }
    for_rows([&](uint64 band, Pick /*pick*/) { ++starts[band + 2]; });
    std::inclusive_scan(starts, starts + down_ + 2, starts);
    for_rows([&](uint64 band, Pick pick) { picks[starts[band + 1]++] = pick; });
  }

  [[nodiscard]] Sum joined(Sum a, Sum b) const {
    if (work_.reduction == Reduction::sum) return fn::Add{}(a, b);
    if (work_.reduction == Reduction::prod) return fn::Mul{}(a, b);
    return work_.reduction == Reduction::max ? fn::Maximum{}(a, b) : fn::Minimum{}(a, b);
  }

  void write_tile(const Bindings& bindings, std::span<const Pick> picks, int64 top,
                  int64 left) const {
    const int64 height = std::min(int64{1} << height_bits_, entries_ - top);
    const int64 width = std::min(width_, columns_ - left);
    alignas(cache_line) Sum sums[most_sums];
    std::fill_n(sums, height * width, Sum{});
    add_rows(bindings, picks, left, width, sums);
    with_elements(table_, bindings, [&]<class T>(T* table) {
      const int64 pitch = table_.strides[0];
      const int64 stride = table_.strides[1];
      table += (top * pitch) + (left * stride);
      const bool is_contiguous = stride == 1 || width == 1;
      if (is_contiguous && pitch == width) return narrow_(height * width, table, sums);
      for (int64 line = 0; line < height; ++line, table += pitch) {
        if (is_contiguous && width >= least_vectorised) {
          narrow_(width, table, sums + (line * width));
          continue;
        }
        for (int64 i = 0; i < width; ++i) table[i * stride] = convert<T>(sums[(line * width) + i]);
      }
    });
  }

  void add_rows(const Bindings& bindings, std::span<const Pick> picks, int64 left, int64 width,
                Sum* sums) const {
    bool has_rows[most_sums];
    std::fill_n(has_rows, int64{1} << height_bits_, false);
    with_elements(work_.rows, bindings, [&](auto* rows) {
      const int64 pitch = work_.rows.strides[0];
      const int64 stride = work_.rows.strides[1];
      for (const Pick pick : picks) {
        auto* row = rows + (static_cast<int64>(pick / most_sums) * pitch) + (left * stride);
        Sum* sum = sums + (pick % most_sums * width);
        const bool is_first = !std::exchange(has_rows[pick % most_sums], true);
        if (stride == 1 && width >= least_vectorised) {
          alignas(cache_line) Sum terms[widest_tile];
          widen_(width, is_first ? sum : terms, row);
          if (!is_first) join_(width, sum, sum, terms);
          continue;
        }
        for (int64 i = 0; i < width; ++i) {
          const Sum term = convert<Sum>(row[i * stride]);
          sum[i] = is_first ? term : joined(sum[i], term);
        }
      }
    });
  }

  ScatterAdd work_;
  StridedArray table_;
  int64 entries_;
  int64 columns_;
  int64 width_;
  int height_bits_;  ///< A tile's height is a power of two.
  int64 down_;
  LineRoutine widen_;
  LineRoutine join_;
  LineRoutine narrow_;
};

}  // namespace

Candidate scatter_add_candidate(const Program& program, const Routines& routines) {
  const auto make = [&routines](const Program& own,
                                std::string* listing) -> std::unique_ptr<CpuKernel> {
    if (listing != nullptr) *listing = "deal the rows to tiles\nadd each entry's rows in order\n";
    const DType dtype = ScatterAdd(own).rows.dtype;
    if (graph::is_real(dtype)) return std::make_unique<ScatterRunner<double>>(own, routines);
    if (dtype == DType::uint64) return std::make_unique<ScatterRunner<uint64>>(own, routines);
    return std::make_unique<ScatterRunner<int64>>(own, routines);
  };
  const int64 width = std::min(program.shape[1], widest_tile);
  return make_candidate(program, "scatter add", join("tile ", most_sums / width, "x", width), make);
}

}  // namespace tilery::detail::evaluator
