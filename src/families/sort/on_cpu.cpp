// Threads share out the rows. A long row is sorted by its keys' digits, and its first few are found
// with a heap.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include <tilery/kernels/sort_keys.hpp>

#include "cpu/candidates.hpp"
#include "cpu/threads.hpp"
#include "families/sort/sort.hpp"
#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

using tilery::kernels::PackedKey;
using tilery::kernels::Ranking;
using tilery::kernels::WideKey;

constexpr int64 least_parallel_elements = 1 << 12;
/// Below this, clearing and summing the counts of the digits takes longer than comparing.
constexpr int64 least_radix_length = 96;
/// A heap is the quicker if it keeps no more than this share of a row.
constexpr int64 heap_share = 24;

void for_each_row(const Dims& shape, const auto& work) {
  const auto rows = [&](int64 begin, int64 end) {
    for (int64 row = begin; row < end; ++row) work(row);
  };
  element_count(shape) >= least_parallel_elements ? parallel_for(shape[0], rows)
                                                  : rows(0, shape[0]);
}

template <class T>
T* row_of(const StridedArray& array, const Bindings& bindings, int64 row) {
  return reinterpret_cast<T*>(bindings.address_of(array)) + (row * array.strides[0]);
}

/// The keys are in the order of their positions. The result is in `keys` or in `spare`.
template <class Key>
std::span<Key> by_digits(std::span<Key> keys, std::span<Key> spare) {
  typename Key::Rank differing = 0;
  for (const Key& key : keys) differing |= key.rank() ^ keys[0].rank();
  for (unsigned shift = 0; shift < 8 * sizeof(differing); shift += 8) {
    if ((differing >> shift) % 256 == 0) continue;
    std::array<typename Key::Position, 256> places = {};
    for (const Key& key : keys) ++places[(key.rank() >> shift) % 256];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), typename Key::Position{0});
    for (const Key& key : keys) spare[places[(key.rank() >> shift) % 256]++] = key;
    std::swap(keys, spare);
  }
  return keys;
}

template <class Key>
std::span<Key> first_of(std::span<Key> keys, std::span<Key> spare, int64 count) {
  if (count * heap_share <= std::ssize(keys)) {
    std::partial_sort(keys.begin(), keys.begin() + count, keys.end());
  } else if (std::ssize(keys) < least_radix_length) {
    std::sort(keys.begin(), keys.end());
  } else {
    keys = by_digits(keys, spare);
  }
  return keys.first(count);
}

template <class Key>
class Sorter final : public CpuKernel {
 public:
  explicit Sorter(const Program& program) : work_(program) {}

  void run(const Bindings& bindings) const override {
    for_each_row(work_.x.shape, [&](int64 row) { sort_row(bindings, row); });
  }

 private:
  void sort_row(const Bindings& bindings, int64 row) const {
    const int64 length = work_.x.shape[1];
    const int64 stride = work_.x.strides[1];
    auto* const memory = reinterpret_cast<Key*>(thread_memory(2 * length * int64{sizeof(Key)}));
    with_element_type(work_.x.dtype, [&]<class T>(Type<T>) {
      using Rank = typename Ranking<T>::Rank;
      const Ranking<T> ranking{work_.descending ? ~Rank{0} : 0};
      const T* x = row_of<T>(work_.x, bindings, row);
      for (int64 i = 0; i < length; ++i) {
        memory[i] = Key::of(static_cast<typename Key::Rank>(ranking.rank(x[i * stride])),
                            static_cast<typename Key::Position>(i));
      }
    });
    const auto size = static_cast<std::size_t>(length);
    const std::span<Key> keys =
        first_of<Key>({memory, size}, {memory + length, size}, work_.values.shape[1]);
    with_element_type(work_.x.dtype, [&]<class T>(Type<T>) {
      const T* x = row_of<T>(work_.x, bindings, row);
      T* values = row_of<T>(work_.values, bindings, row);
      for (int64 i = 0; i < std::ssize(keys); ++i)
        values[i * work_.values.strides[1]] = x[keys[i].position() * stride];
    });
    if (!work_.indices) return;
    auto* indices = row_of<int64>(*work_.indices, bindings, row);
    for (int64 i = 0; i < std::ssize(keys); ++i)
      indices[i * work_.indices->strides[1]] = keys[i].position();
  }

  RowSort work_;
};

/// The rounds of kernels/nucleus.hpp.
class NucleusSampler final : public CpuKernel {
 public:
  explicit NucleusSampler(const Program& program)
      : operands_(program.call->operands), chosen_(program.outputs[0].array) {}

  void run(const Bindings& bindings) const override {
    for_each_row(operands_[0].shape, [&](int64 row) {
      *row_of<int64>(chosen_, bindings, row) = choose(bindings, row);
    });
  }

 private:
  [[nodiscard]] int64 choose(const Bindings& bindings, int64 row) const {
    const auto reader = [&](const StridedArray& x) {
      return [data = row_of<float>(x, bindings, row), stride = x.strides[1]](int64 i) {
        return data[i * stride];
      };
    };
    const auto weight = reader(operands_[0]);
    const auto score = reader(operands_[1]);
    const float limit = *row_of<float>(operands_[2], bindings, row);
    const int64 length = operands_[0].shape[1];
    for (float floor = 0;;) {
      int64 found = 0;
      float best = -1;
      for (int64 i = 0; i < length; ++i) {
        if (score(i) > best && weight(i) > floor) std::tie(best, found) = std::pair(score(i), i);
      }
      const float own = weight(found);
      double mass = 0;
#pragma omp simd reduction(+ : mass)
      for (int64 i = 0; i < length; ++i) mass += weight(i) > own ? weight(i) : 0.0F;
      if (mass == 0 || !(mass >= limit) || best < 0) return found;
      floor = own;
    }
  }

  std::vector<StridedArray> operands_;
  StridedArray chosen_;
};

}  // namespace

Candidate sort_candidate(const Program& program) {
  const auto make = [](const Program& own, std::string* listing) -> std::unique_ptr<CpuKernel> {
    if (listing != nullptr) *listing = "make each row's keys\norder them\nlook the values up\n";
    if (RowSort(own).packs()) return std::make_unique<Sorter<PackedKey<>>>(own);
    return std::make_unique<Sorter<WideKey>>(own);
  };
  return make_candidate(program, "sort", "row by row", make);
}

Candidate nucleus_candidate(const Program& program) {
  const auto make = [](const Program& own, std::string* listing) {
    if (listing != nullptr) *listing = "take the best score until it lies in the nucleus\n";
    return std::make_unique<NucleusSampler>(own);
  };
  return make_candidate(program, "nucleus", "row by row", make);
}

}  // namespace tilery::detail::evaluator
