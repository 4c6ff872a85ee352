// Each thread takes a range of the table's entries, and copies the rows that name those in order.
#include <cstring>

#include <tilery/core/convert.hpp>
#include <tilery/tile/cpu/parallel.hpp>

#include "cpu/candidates.hpp"
#include "families/scatter/scatter.hpp"
#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

/// Every thread reads all the indices, so sharing the work pays only for many long rows.
constexpr int64 least_parallel_bytes = 1 << 18;
constexpr int64 least_parallel_row = 64;

class Scatterer final : public CpuKernel {
 public:
  explicit Scatterer(const Program& program) : work_(program), size_(size_of(work_.table.dtype)) {}

  void run(const Bindings& bindings) const override {
    const auto write = [&](int64 begin, int64 end) {
      with_element_type(work_.indices.dtype, [&]<class T>(Type<T>) {
        const auto* indices = reinterpret_cast<const T*>(bindings.address_of(work_.indices));
        for (int64 row = 0; row < work_.source.shape[0]; ++row) {
          auto entry = convert<int64>(indices[row * work_.indices.strides[0]]);
          if (entry < 0 && entry >= work_.rule.low) entry += work_.rule.high;
          if (entry < begin || entry >= end) continue;
          copy(1, bindings.address_of(work_.table) + (entry * work_.table.strides[0] * size_),
               bindings.address_of(work_.source) + (row * work_.source.strides[0] * size_));
        }
      });
    };
    const int64 bytes = element_count(work_.source.shape) * size_;
    const bool is_long =
        bytes >= least_parallel_bytes && bytes / work_.source.shape[0] >= least_parallel_row;
    is_long ? parallel_for(work_.table.shape[0], write) : write(0, work_.table.shape[0]);
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the rank.
  void copy(int axis, std::byte* to, const std::byte* from) const {
    const int64 extent = work_.source.shape[axis];
    const int64 to_step = work_.table.strides[axis] * size_;
    const int64 from_step = work_.source.strides[axis] * size_;
    if (axis + 1 < work_.source.shape.size()) {
      for (int64 i = 0; i < extent; ++i) copy(axis + 1, to + (i * to_step), from + (i * from_step));
    } else if (to_step == size_ && from_step == size_) {
      std::memcpy(to, from, extent * size_);
    } else {
      for (int64 i = 0; i < extent; ++i)
        std::memcpy(to + (i * to_step), from + (i * from_step), size_);
    }
  }

  RowScatter work_;
  int64 size_;
};

}  // namespace

Candidate scatter_candidate(const Program& program) {
  return make_candidate(program, "scatter", "rows in order",
                        [](const Program& own, std::string* listing) {
                          if (listing != nullptr)
                            *listing = "copy each row to the entry that its index names\n";
                          return std::make_unique<Scatterer>(own);
                        });
}

}  // namespace tilery::detail::evaluator
