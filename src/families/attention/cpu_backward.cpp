// The gradients of attention on a CPU. A task owns one head's keys, or a part of them, and takes
// all their queries past them. Scores lie as (key, query), so that every product's right operand is
// one of the call's own arrays, packed once.

#include <array>
#include <string>
#include <utility>

#include <tilery/core/convert.hpp>

#include "cpu/threads.hpp"
#include "families/attention/cpu_function.hpp"
#include "families/attention/cpu_scores.hpp"
#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

constexpr int64 block_queries = 128;
constexpr int64 tile_keys = 128;
/// Rows of scores are a cache line longer than they need be, to spread them over the cache's sets.
constexpr int64 score_pitch = block_queries + 16;
constexpr int64 enough_tasks = 24;
constexpr int64 least_part = 256;  // keys

template <class T>
class Differentiator final : public CpuKernel {
 public:
  Differentiator(const Program& program, const Routines& routines)
      : work_(program),
        queries_gradient_(program.outputs[0].array),
        routines_(matrix_routines_of<T>(routines)),
        reader_(routines_.readers[static_cast<int>(work_.dtype())]) {
    const auto reserve = [&](int64 size, std::initializer_list<Buffer> buffers) {
      for (const Buffer buffer : buffers) offsets_.at(buffer) = arena_.take<T>(size);
    };
    reserve(part_ * wide(size_), {keys, key_panels, key_sums});
    reserve(part_ * value_size_, {values, value_sums});
    reserve(block_queries * wide(size_), {queries_across, query_panels, query_sums});
    reserve(block_queries * wide(value_size_), {cotangents_across, cotangent_panels});
    reserve(tile_keys * score_pitch, {scores, pulls, slopes});
    reserve(3 * block_queries, {statistics});
    reserve(tile_keys, {bias});
    if (work_.function)
      function_at_ = arena_.take<std::byte>(function_.emplace(work_, routines).scratch_bytes());
  }

  void run(const Bindings& bindings) const override {
    const double work =
        static_cast<double>(rows_ * (size_ + value_size_)) * static_cast<double>(work_.capacity());
    const int threads = work < least_parallel_work ? 1 : thread_count();
    deal_tasks(key_heads_ * parts_, threads,
               [&](int64 index) { take_part(bindings, index / parts_, index % parts_); });
    if (parts_ == 1) return;
    deal_tasks(rows_ / queries_, threads, [&](int64 head) {
      T* sums = static_cast<T*>(bindings.scratch) + head * queries_ * size_;
      for (int64 part = 1; part < parts_; ++part) {
        for (int64 i = 0; i < queries_ * size_; ++i) sums[i] += sums[part * rows_ * size_ + i];
      }
      const int64 heads = work_.queries->shape[1];
      const Sequence<T> sequence(work_, routines_, bindings, head / heads);
      store(sequence, queries_gradient_, head % heads, {0, queries_}, sums,
            sequence.number(work_.scale));
    });
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return parts_ == 1 ? 0 : parts_ * rows_ * size_ * int64{sizeof(T)};
  }

 private:
  enum Buffer : std::uint8_t {
    keys,
    values,
    key_panels,
    key_sums,
    value_sums,  // Of the part.
    queries_across,
    cotangents_across,
    query_panels,
    cotangent_panels,
    query_sums,
    statistics,
    scores,
    pulls,
    slopes,
    bias,
    buffer_count
  };

  struct Task {
    Sequence<T> sequence;
    std::byte* memory;
    Span keys;
  };

  [[nodiscard]] int64 wide(int64 size) const { return round_up(size, routines_.panel_width); }
  [[nodiscard]] T* at(const Task& task, Buffer buffer) const {
    return reinterpret_cast<T*>(task.memory + offsets_.at(buffer));
  }

  void store(const Sequence<T>& sequence, const StridedArray& to, int64 head, Span rows,
             const T* sums, T factor) const {
    with_element_type(to.dtype, [&]<class Stored>(Type<Stored> /*type*/) {
      if constexpr (is_float<Stored>) {
        const int64 step = to.strides[3] * int64{sizeof(Stored)};
        for (int64 row = rows.begin; row < rows.end; ++row) {
          std::byte* out = sequence.address(to, sequence.batch(), head, row);
          for (int64 j = 0, size = to.shape[3]; j < size; ++j) {
            const auto value = convert<Stored>(*sums++ * factor);
            std::memcpy(out + j * step, &value, sizeof value);
          }
        }
      }
    });
  }

  void take_part(const Bindings& bindings, int64 index, int64 part) const {
    const int64 key_head = index % work_.keys->shape[1];
    const Task task{{work_, routines_, bindings, index / work_.keys->shape[1]},
                    thread_memory(arena_.bytes),
                    Span{0, work_.capacity()}.piece(part, part_)};
    const Sequence<T>& sequence = task.sequence;
    const Block own = sequence.rows_of(*work_.keys, key_head, task.keys);
    reader_.pack(own, at(task, keys), size_);
    reader_.pack_panels(own, at(task, key_panels), part_ * routines_.panel_width);
    reader_.pack(sequence.rows_of(*work_.values, key_head, task.keys), at(task, values),
                 value_size_);
    std::fill_n(at(task, key_sums), part_ * size_, T{});
    std::fill_n(at(task, value_sums), part_ * value_size_, T{});
    const T scale = sequence.number(work_.scale);
    for (int64 member = 0; member < work_.group(); ++member) {
      const int64 head = key_head * work_.group() + member;
      for_pieces({0, queries_}, block_queries, [&](Span rows) {
        const int64 first = part * rows_ + (index * work_.group() + member) * queries_ + rows.begin;
        T* sums =
            parts_ == 1 ? at(task, query_sums) : static_cast<T*>(bindings.scratch) + first * size_;
        std::fill_n(sums, rows.size() * size_, T{});
        // Queries that see nothing may be padding, which may hold NaN.
        Span used = rows;
        while (used.size() > 0 && sequence.keys_of(used.begin).size() == 0) ++used.begin;
        while (used.size() > 0 && sequence.keys_of(used.end - 1).size() == 0) --used.end;
        if (used.size() > 0)
          take_queries(task, head, used, sums + (used.begin - rows.begin) * size_);
        if (parts_ == 1) store(sequence, queries_gradient_, head, rows, sums, scale);
      });
    }
    if (const auto& to = work_.results[0])
      store(sequence, *to, key_head, task.keys, at(task, key_sums), scale);
    if (const auto& to = work_.results[1])
      store(sequence, *to, key_head, task.keys, at(task, value_sums), 1);
  }

  void pack_queries(const Task& task, int64 head, Span rows) const {
    const Sequence<T>& sequence = task.sequence;
    const int64 width = routines_.panel_width;
    const Block q = sequence.rows_of(*work_.queries, head, rows);
    const Block g = sequence.rows_of(*work_.cotangent, head, rows);
    reader_.pack_panels(q.transposed(), at(task, queries_across), size_ * width);
    reader_.pack_panels(g.transposed(), at(task, cotangents_across), value_size_ * width);
    reader_.pack_panels(q, at(task, query_panels), block_queries * width);
    reader_.pack_panels(g, at(task, cotangent_panels), block_queries * width);
    T* line = at(task, statistics);
    std::fill_n(line, 3 * block_queries, T{});
    for (const auto* array : {&work_.lse, &work_.residual, &work_.delta}) {
      for (int64 i = 0; *array && i < rows.size(); ++i)
        line[i] = sequence.template read<T>(**array, sequence.batch(), head, rows.begin + i);
      line += block_queries;
    }
  }

  void take_queries(const Task& task, int64 head, Span rows, T* sums) const {
    const Sequence<T>& sequence = task.sequence;
    const Span seen = sequence.keys_of(rows);
    const Span all{std::max(seen.begin, task.keys.begin), std::min(seen.end, task.keys.end)};
    if (all.size() <= 0) return;
    pack_queries(task, head, rows);
    // A block of queries lies in one square of a mask.
    for (Span tile = sequence.first_tile(all, tile_keys); tile.size() > 0;
         tile = sequence.first_tile({tile.end, all.end}, tile_keys)) {
      if (!sequence.is_hidden(head, rows.begin, tile)) take_tile(task, head, rows, tile, sums);
    }
  }

  void take_tile(const Task& task, int64 head, Span rows, Span tile, T* sums) const {
    const Sequence<T>& sequence = task.sequence;
    const int64 width = routines_.panel_width;
    const int64 first = tile.begin - task.keys.begin;
    const int64 count = tile.size();
    const int64 lanes = round_up(rows.size(), routines_.lanes);
    const Strided<T> p{at(task, scores), score_pitch};
    const Strided<T> ds{at(task, pulls), score_pitch};
    const auto multiply_across = [&](Strided<T> to, Buffer own, Buffer across, int64 size) {
      const Strided<const T> left{at(task, own) + first * size, size};
      routines_.multiply({count, lanes, size, to, left, at(task, across), size * width});
    };
    multiply_across(p, keys, queries_across, size_);
    multiply_across(ds, values, cotangents_across, value_size_);

    T scale = sequence.number(work_.scale);
    T* slope = work_.softcap || function_ ? at(task, slopes) : nullptr;
    if (function_) {
      function_->run(sequence.bindings(), task.memory + function_at_,
                     {sequence.batch(), head, rows, tile, {p.data, 1, score_pitch}, slope},
                     std::exchange(scale, 1));
    }
    if (slope != nullptr || !sequence.sees_all(head, rows.begin, tile) ||
        !sequence.sees_all(head, rows.end - 1, tile)) {
      routines_.squash({p.data, count * score_pitch, std::exchange(scale, 1),
                        sequence.number(work_.softcap), function_ ? nullptr : slope});
      for (int64 i = 0; i < rows.size(); ++i)
        sequence.mask({head, rows.begin + i, tile, p.at(0, i), score_pitch}, at(task, bias));
    }
    // A function's derivative may be anything where a key is hidden.
    for (int64 i = 0; function_ && i < count * score_pitch; ++i)
      slope[i] = p.data[i] == -std::numeric_limits<T>::infinity() ? 0 : slope[i];
    const auto drop = [&](Strided<T> x) {
      for (int64 i = 0; work_.dropout && i < rows.size(); ++i)
        sequence.draw(head, rows.begin + i, tile,
                      [&](int64 key, T factor) { *x.at(key - tile.begin, i) *= factor; });
    };
    const T* line = at(task, statistics);
    drop(ds);
    routines_.differentiate({p, ds, slope, count, lanes, scale, work_.is_natural(), line,
                             line + block_queries, line + 2 * block_queries});
    drop(p);

    const auto add_to_keys = [&](Buffer own, Strided<T> weights, Buffer panels, int64 size) {
      const Strided<T> to{at(task, own) + first * size, size};
      const Strided<const T> left{weights.data, score_pitch};
      routines_.multiply(
          {count, size, rows.size(), to, left, at(task, panels), block_queries * width, true});
    };
    add_to_keys(value_sums, p, cotangent_panels, value_size_);
    add_to_keys(key_sums, ds, query_panels, size_);
    const Strided<T> to{sums, size_};
    const Strided<const T> left{ds.data, 1, score_pitch};
    routines_.multiply({rows.size(), size_, count, to, left, at(task, key_panels) + first * width,
                        part_ * width, true});
  }

  Attention work_;
  StridedArray queries_gradient_;
  const MatrixRoutines<T>& routines_;
  const typename MatrixRoutines<T>::Reader& reader_;
  int64 queries_ = work_.queries->shape[2];
  int64 size_ = work_.keys->shape[3];
  int64 value_size_ = work_.values->shape[3];
  int64 key_heads_ = work_.keys->shape[0] * work_.keys->shape[1];  ///< In the whole batch.
  int64 rows_ = key_heads_ * work_.group() * queries_;
  /// The cut depends on the shapes alone, so the sums' order does not vary with the threads.
  int64 part_ = even_length(
      work_.capacity(),
      std::clamp<int64>(work_.capacity() / least_part, 1, divide_up(enough_tasks, key_heads_)), 16);
  int64 parts_ = divide_up(work_.capacity(), part_);
  Arena arena_;
  std::optional<TileFunction<T>> function_;
  int64 function_at_ = 0;
  std::array<int64, buffer_count> offsets_ = {};
};

}  // namespace

std::vector<Candidate> attention_gradient_candidates(const Program& program,
                                                     const InstructionSet& set) {
  const auto make = [routines = set.routines](
                        const Program& own,
                        std::string* /*listing*/) -> std::unique_ptr<CpuKernel> {
    if (Attention(own).dtype() == DType::float64)
      return std::make_unique<Differentiator<double>>(own, *routines);
    return std::make_unique<Differentiator<float>>(own, *routines);
  };
  return {make_candidate(program, "attention gradient", std::string(set.name), make)};
}

}  // namespace tilery::detail::evaluator
