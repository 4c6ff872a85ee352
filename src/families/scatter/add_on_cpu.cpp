// The rows are sorted by their indices, keeping the order of equal ones. Each tile of the table
// then adds its own rows in that order, in 64 bits, so no bit depends on the number of threads.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include <tilery/core/convert.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/cpu/ranges.hpp>

#include "cpu/candidates.hpp"
#include "families/scatter/scatter.hpp"
#include "graph/promotion.hpp"
#include "runtime/element_type.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 tile_size = 4096;
constexpr int64 widest_tile = 256;
constexpr int64 least_parallel_work = 1 << 16;
constexpr int digit_bits = 11;

struct Pick {
  int64 entry;
  int64 row;
};

/// Calls `work` with a pointer to the array's element at index zero.
void with_elements(const StridedArray& array, const Bindings& bindings, const auto& work) {
  with_element_type(array.dtype, [&]<class T>(Type<T>) {
    work(static_cast<T*>(bindings.buffers[array.buffer]) + array.offset);
  });
}

/// By one digit of the entry at a time, the lowest first. The result is in `picks` or in `spare`.
std::span<Pick> sorted(std::span<Pick> picks, std::span<Pick> spare, int64 entries) {
  for (int shift = 0; shift < 63 && (entries - 1) >> shift != 0; shift += digit_bits) {
    const auto digit = [&](const Pick& pick) { return (pick.entry >> shift) % (1 << digit_bits); };
    std::array<int64, 1 << digit_bits> places = {};
    for (const Pick& pick : picks) ++places[digit(pick)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), int64{0});
    for (const Pick& pick : picks) spare[places[digit(pick)]++] = pick;
    std::swap(picks, spare);
  }
  return picks;
}

class ScatterRunner final : public CpuKernel {
 public:
  explicit ScatterRunner(const Program& program)
      : work_(program),
        table_(program.outputs[0].array),
        entries_(program.shape[0]),
        columns_(program.shape[1]),
        width_(std::min(columns_, widest_tile)),
        height_(tile_size / width_),
        write_tile_(graph::is_real(work_.rows.dtype)    ? &ScatterRunner::write_tile<double>
                    : work_.rows.dtype == DType::uint64 ? &ScatterRunner::write_tile<uint64>
                                                        : &ScatterRunner::write_tile<int64>) {}

  void run(const Bindings& bindings) const override {
    const std::span<const Pick> picks = sorted_picks(bindings);
    const int64 down = divide_up(entries_, height_);
    // Down first, so that threads share the columns of an entry that has most of the rows.
    const auto write = [&](int64 begin, int64 end) {
      for (int64 tile = begin; tile < end; ++tile) {
        (this->*write_tile_)(bindings, picks, tile % down * height_, tile / down * width_);
      }
    };
    const int64 tiles = down * divide_up(columns_, width_);
    const bool is_long = entries_ + std::ssize(picks) >= least_parallel_work / columns_;
    is_long ? balanced_for(tiles, write) : write(0, tiles);
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return 2 * work_.indices.shape[0] * int64{sizeof(Pick)};
  }

  [[nodiscard]] std::string configuration() const { return join("tile ", height_, "x", width_); }

 private:
  [[nodiscard]] std::span<const Pick> sorted_picks(const Bindings& bindings) const {
    const int64 rows = work_.indices.shape[0];
    auto* const picks = static_cast<Pick*>(bindings.scratch);
    std::size_t count = 0;
    with_elements(work_.indices, bindings, [&](const auto* indices) {
      for (int64 row = 0; row < rows; ++row) {
        const auto entry = convert<int64>(indices[row * work_.indices.strides[0]]);
        if (entry >= 0 && entry < entries_) picks[count++] = {entry, row};
      }
    });
    return sorted({picks, count}, {picks + rows, count}, entries_);
  }

  template <class Sum>
  void write_tile(const Bindings& bindings, std::span<const Pick> picks, int64 top,
                  int64 left) const {
    const int64 height = std::min(height_, entries_ - top);
    const int64 width = std::min(width_, columns_ - left);
    std::array<Sum, tile_size> sums = {};
    std::array<Sum, widest_tile> terms = {};
    const auto first = std::ranges::lower_bound(picks, top, {}, &Pick::entry);
    for (auto pick = first; pick != picks.end() && pick->entry < top + height; ++pick) {
      Sum* sum = &sums[(pick->entry - top) * width];
      const bool starts = pick == first || pick[-1].entry != pick->entry;
      read_row(bindings, pick->row, left, std::span(starts ? sum : terms.data(), width));
      if (!starts) join_into(std::span(sum, width), terms.data());
    }
    with_elements(table_, bindings, [&]<class T>(T* table) {
      const int64 stride = table_.strides[1];
      for (int64 line = 0; line < height; ++line) {
        T* entry = table + ((top + line) * table_.strides[0]) + (left * stride);
        for (int64 i = 0; i < width; ++i) {
          const Sum sum = sums[(line * width) + i];
          entry[i * stride] = bit_cast<int64>(sum) == 0 ? T{} : convert<T>(sum);
        }
      }
    });
  }

  template <class Sum>
  void read_row(const Bindings& bindings, int64 row, int64 left, std::span<Sum> to) const {
    with_elements(work_.rows, bindings, [&](const auto* rows) {
      const int64 stride = work_.rows.strides[1];
      const auto* from = rows + (row * work_.rows.strides[0]) + (left * stride);
      for (int64 i = 0; i < std::ssize(to); ++i) to[i] = convert<Sum>(from[i * stride]);
    });
  }

  template <class Sum>
  void join_into(std::span<Sum> sums, const Sum* terms) const {
    const auto each = [&](auto join) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = join(sums[i], terms[i]);
    };
    if (work_.reduction == Reduction::sum) return each(fn::Add{});
    if (work_.reduction == Reduction::prod) return each(fn::Mul{});
    work_.reduction == Reduction::max ? each(fn::Maximum{}) : each(fn::Minimum{});
  }

  ScatterAdd work_;
  StridedArray table_;
  int64 entries_;
  int64 columns_;
  int64 width_;
  int64 height_;
  void (ScatterRunner::*write_tile_)(const Bindings&, std::span<const Pick>, int64, int64) const;
};

}  // namespace

Candidate scatter_add_candidate(const Program& program) {
  const auto make = [](const Program& own, std::string* listing) {
    if (listing != nullptr) *listing = "sort the rows by index\nadd each entry's rows in order\n";
    return std::make_unique<ScatterRunner>(own);
  };
  return make_candidate(program, "scatter add", ScatterRunner(program).configuration(), make);
}

}  // namespace tilery::detail::evaluator
