// The loops of attention. With many queries both products are computed transposed: queries then lie
// along vectors, so that the softmax never crosses lanes, and keys and values need no packing.

#include "families/attention/cpu.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "cpu/epilogue.hpp"
#include "cpu/threads.hpp"
#include "families/attention/cpu_function.hpp"
#include "families/attention/cpu_scores.hpp"

namespace tilery::detail::evaluator {
namespace {

template <class T>
class Attender final : public CpuKernel {
 public:
  Attender(const Program& program, const AttentionTiling& tiling, const Routines& routines,
           std::string* listing)
      : attention_(program),
        tiling_(tiling),
        routines_(matrix_routines_of<T>(routines)),
        reader_(routines_.readers[static_cast<int>(attention_.queries->dtype)]),
        attending_(routines_.attending[tiling.is_decoding ? 0 : 1]),
        epilogue_(program, routines, {most_rows(), value_size_, sums_.pitch, sums_.step}, listing) {
    arena_.take<std::byte>(epilogue_.scratch_bytes());
    state_at_ = arena_.take<T>(state_size_);
    queries_at_ = arena_.take<T>(room_ * size_);
    staged_at_ = arena_.take<T>(std::max(room_, tiling.keys) * size_);
    values_at_ = arena_.take<T>(tiling.keys * value_size_);
    scores_at_ = arena_.take<T>(tiling.keys * room_);
    bias_at_ = arena_.take<T>(tiling.keys);
    if (attention_.function)
      function_at_ =
          arena_.take<std::byte>(function_.emplace(attention_, routines).scratch_bytes());
  }

  void run(const Bindings& bindings) const override {
    const double work = static_cast<double>(blocks_ * most_rows() * (size_ + value_size_)) *
                        static_cast<double>(attention_.capacity());
    const int threads = work < least_parallel_work ? 1 : thread_count();
    const int64 parts = tiling_.parts;
    T* saved = static_cast<T*>(bindings.scratch);
    deal_tasks(blocks_ * parts, threads, [&](int64 index) {
      const Task task = task_at(bindings, index / parts);
      T* state = parts == 1 ? task.at(state_at_) : saved + index * state_size_;
      attend(task, softmax_at(state, task), index % parts);
      if (parts == 1) finish(task, softmax_at(state, task));
    });
    if (parts == 1) return;
    deal_tasks(blocks_, threads, [&](int64 block) {
      const Task task = task_at(bindings, block);
      finish(task, merge(task, saved + block * parts * state_size_));
    });
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return tiling_.parts == 1 ? 0 : blocks_ * tiling_.parts * state_size_ * sizeof(T);
  }

 private:
  /// Its rows are each head's queries in turn.
  struct Task {
    const Bindings& bindings;
    std::byte* scratch;
    Sequence<T> sequence;
    int64 key_head;
    Span heads;
    Span queries;

    [[nodiscard]] int64 rows() const { return heads.size() * queries.size(); }
    [[nodiscard]] int64 head_of(int64 row) const { return heads.begin + row / queries.size(); }
    [[nodiscard]] int64 query_of(int64 row) const { return queries.begin + row % queries.size(); }
    [[nodiscard]] T* at(int64 offset) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  [[nodiscard]] int64 most_rows() const { return tiling_.heads * tiling_.queries; }

  /// Within a head the last queries come first, since under a causal mask they take longest.
  [[nodiscard]] Task task_at(const Bindings& bindings, int64 block) const {
    const int64 head = block / (query_blocks_ * head_blocks_);
    const int64 batch = head / attention_.keys->shape[1];
    const int64 key_head = head % attention_.keys->shape[1];
    return {bindings,
            thread_memory(arena_.bytes),
            {attention_, routines_, bindings, batch},
            key_head,
            Span{0, group_}
                .moved(key_head * group_)
                .piece(block / query_blocks_ % head_blocks_, tiling_.heads),
            Span{0, queries_}.piece(query_blocks_ - 1 - block % query_blocks_, tiling_.queries)};
  }

  [[nodiscard]] Softmax<T> softmax_at(T* state, const Task& task) const {
    return {task.rows(),
            value_size_,
            state,
            state + room_,
            {state + 2 * room_, sums_.pitch, sums_.step}};
  }

  /// The part of a tile of keys up to the last that any of `rows` sees, or none if they see
  /// nothing.
  [[nodiscard]] static Span seen_by(const Task& task, Span rows, Span keys) {
    const Span own = task.sequence.keys_of(task.heads.size() == 1 ? rows.moved(task.queries.begin)
                                                                  : task.queries);
    for (int64 i = rows.begin; i < rows.end && own.begin < keys.end && keys.begin < own.end; ++i) {
      if (!task.sequence.is_hidden(task.head_of(i), task.query_of(i), keys))
        return {keys.begin, std::min(keys.end, own.end)};
    }
    return {};
  }

  /// Turns the products of `rows`, which lie in the first `count` of `products`, into weights.
  void weigh(const Task& task, const Softmax<T>& softmax, Span rows, Span keys, Strided<T> products,
             int64 count) const {
    const Sequence<T>& sequence = task.sequence;
    const auto row = [&](int64 i) {
      return ScoreRow<T>{task.head_of(i), task.query_of(i), keys, products.at(i - rows.begin, 0),
                         products.step};
    };
    const auto is_plain = [&](int64 i) {
      return sequence.sees_all(task.head_of(i), task.query_of(i), keys);
    };
    T scale = sequence.number(attention_.scale);
    // The rows of one head are neighbours.
    for (int64 i = rows.begin, end = 0; function_ && i < rows.end; i = end) {
      end = std::min(rows.end, round_up(i + 1, task.queries.size()));
      const Span queries{task.query_of(i), task.query_of(end - 1) + 1};
      const Strided<T> own{products.at(i - rows.begin, 0), products.pitch, products.step};
      function_->run(task.bindings, task.scratch + function_at_,
                     {sequence.batch(), task.head_of(i), queries, keys, own}, scale);
    }
    if (function_) scale = 1;
    const bool ends_tell = task.heads.size() == 1 && !attention_.squares;
    if (attention_.softcap || !ends_tell || !is_plain(rows.begin) || !is_plain(rows.end - 1)) {
      routines_.squash(
          {products.data, count, std::exchange(scale, 1), sequence.number(attention_.softcap)});
      for (int64 i = rows.begin; i < rows.end; ++i) sequence.mask(row(i), task.at(bias_at_));
    }
    attending_.weigh(softmax, {products, keys.size(), scale});
    for (int64 i = rows.begin; attention_.dropout && i < rows.end; ++i) {
      const ScoreRow<T> own = row(i);
      sequence.draw(own.head, own.query, keys, [&](int64 key, T factor) { own[key] *= factor; });
    }
  }

  void attend(const Task& task, const Softmax<T>& softmax, int64 part) const {
    const Sequence<T>& sequence = task.sequence;
    std::fill_n(softmax.greatest, room_, std::numeric_limits<T>::lowest());
    std::fill_n(softmax.total, state_size_ - room_, T{});
    for (int64 i = 0; attention_.sinks && part == 0 && i < task.rows(); ++i) {
      const T sink = sequence.template read<T>(*attention_.sinks, task.head_of(i));
      softmax.greatest[i] = std::max(softmax.greatest[i], sink);
      softmax.total[i] = std::exp(sink - softmax.greatest[i]);
    }
    T* rows = task.at(tiling_.is_decoding ? queries_at_ : staged_at_);
    for (int64 h = 0; h < task.heads.size(); ++h) {
      reader_.pack(sequence.rows_of(*attention_.queries, task.heads.begin + h, task.queries),
                   rows + h * task.queries.size() * size_, size_);
    }
    if (!tiling_.is_decoding) {
      constexpr int64 bytes = sizeof(T);
      routines_.readers[static_cast<int>(dtype_of<T>)].pack_panels(
          {reinterpret_cast<std::byte*>(rows), size_, task.rows(), bytes, size_ * bytes},
          task.at(queries_at_), size_ * routines_.panel_width);
    }
    const Span seen = sequence.keys_of(task.queries);
    const Span all = seen.piece(part, even_length(seen.size(), tiling_.parts, 16));
    for (Span keys = sequence.first_tile(all, tiling_.keys); keys.size() > 0;) {
      const Span next = sequence.first_tile({keys.end, all.end}, tiling_.keys);
      if (seen_by(task, {0, task.rows()}, keys).size() > 0)
        tiling_.is_decoding ? decode(task, softmax, keys) : take_tile(task, softmax, keys, next);
      keys = next;
    }
  }

  void decode(const Task& task, const Softmax<T>& softmax, Span keys) const {
    const Block k = task.sequence.cached(*attention_.keys, task.key_head, keys);
    const Block v = task.sequence.cached(*attention_.values, task.key_head, keys);
    const int64 bytes = size_of(attention_.dtype());
    const Strided<T> scores{task.at(scores_at_), keys.size()};
    reader_.dots({task.rows(),
                  keys.size(),
                  size_,
                  scores,
                  {task.at(queries_at_), size_},
                  k.data,
                  k.pitch / bytes});
    weigh(task, softmax, {0, task.rows()}, keys, scores, task.rows() * keys.size());
    reader_.stream({task.rows(),
                    value_size_,
                    keys.size(),
                    softmax.sums,
                    {scores.data, scores.pitch},
                    v.data,
                    v.pitch / bytes,
                    true});
  }

  /// Rows that lie far apart would crowd into a few sets of the cache, so those are copied too.
  const T* compact(const StridedArray& array, const Task& task, Span keys, T* room) const {
    const Block block = task.sequence.cached(array, task.key_head, keys);
    constexpr int64 bytes = sizeof(T);
    if (array.dtype == dtype_of<T> && array.start_alignment() >= bytes && block.step == bytes &&
        block.pitch == block.columns * bytes)
      return reinterpret_cast<const T*>(block.data);
    reader_.pack(block, room, block.columns);
    return room;
  }

  /// Meanwhile, fetches some rows of `array`.
  void multiply(Product<T> product, const Task& task, const StridedArray& array, Span keys) const {
    if (keys.size() > 0)
      product.upcoming =
          task.sequence.cached(array, task.key_head, keys).upcoming(size_of(array.dtype));
    routines_.multiply(product);
  }

  void take_tile(const Task& task, const Softmax<T>& softmax, Span tile, Span next) const {
    const int64 width = routines_.panel_width;
    const Strided<const T> k{compact(*attention_.keys, task, tile, task.at(staged_at_)), size_};
    const Strided<const T> v{compact(*attention_.values, task, tile, task.at(values_at_)), 1,
                             value_size_};
    T* scores = task.at(scores_at_);
    const int64 share = divide_up(next.size(), divide_up(task.rows(), width));
    for_pieces({0, task.rows()}, width, [&](Span rows) {
      const Span keys = seen_by(task, rows, tile);
      if (keys.size() == 0) return;
      const int64 lanes = round_up(rows.size(), routines_.lanes);
      const T* queries = task.at(queries_at_) + rows.begin * size_;
      const Softmax<T> own = softmax.part(rows.begin, rows.size());
      const Span fetched = next.piece(rows.begin / width, share);
      multiply({keys.size(), lanes, size_, {scores, width}, k, queries}, task, *attention_.keys,
               fetched);
      weigh(task, own, rows, keys, {scores, 1, width}, keys.size() * width);
      multiply(
          {value_size_, lanes, keys.size(), {own.sums.data, own.sums.step}, v, scores, 0, true},
          task, *attention_.values, fetched);
    });
  }

  /// Joins the later parts' states to the first, in order.
  Softmax<T> merge(const Task& task, T* states) const {
    const Softmax<T> all = softmax_at(states, task);
    for (int64 part = 1; part < tiling_.parts; ++part) {
      const Softmax<T> next = softmax_at(states + part * state_size_, task);
      for (int64 i = 0; i < all.queries; ++i) {
        const T greatest = std::max(all.greatest[i], next.greatest[i]);
        const T kept = std::exp(all.greatest[i] - greatest);
        const T added = std::exp(next.greatest[i] - greatest);
        all.greatest[i] = greatest;
        all.total[i] = all.total[i] * kept + next.total[i] * added;
        for (int64 j = 0; j < value_size_; ++j)
          *all.sums.at(i, j) = *all.sums.at(i, j) * kept + *next.sums.at(i, j) * added;
      }
    }
    return all;
  }

  /// Writes the log-sum-exp, and what its rounding took from it.
  void describe(const Task& task, const Softmax<T>& softmax) const {
    for (int64 i = 0; i < task.rows(); ++i) {
      const T log_sum = std::log(softmax.total[i]);
      const T lse = softmax.greatest[i] + log_sum;
      const std::array both = {lse, softmax.total[i] > 0 ? softmax.greatest[i] - lse + log_sum : 0};
      for (std::size_t n = 0; n < both.size(); ++n) {
        if (const auto& to = attention_.results.at(n))
          std::memcpy(
              task.sequence.address(*to, task.sequence.batch(), task.head_of(i), task.query_of(i)),
              &both.at(n), sizeof(T));
      }
    }
  }

  void finish(const Task& task, const Softmax<T>& softmax) const {
    if (attention_.results[0]) describe(task, softmax);
    attending_.normalise(softmax);
    const int64 first =
        (task.sequence.batch() * attention_.queries->shape[1] + task.heads.begin) * queries_ +
        task.queries.begin;
    epilogue_.run(task.bindings, task.scratch, softmax.sums.data, {first, first + task.rows()},
                  {0, value_size_});
  }

  Attention attention_;
  AttentionTiling tiling_;
  const MatrixRoutines<T>& routines_;
  const typename MatrixRoutines<T>::Reader& reader_;
  const typename MatrixRoutines<T>::Attending& attending_;
  int64 queries_ = attention_.queries->shape[2];
  int64 size_ = attention_.queries->shape[3];
  int64 value_size_ = attention_.values->shape[3];
  int64 group_ = attention_.queries->shape[1] / attention_.keys->shape[1];
  int64 head_blocks_ = divide_up(group_, tiling_.heads);
  int64 query_blocks_ = divide_up(queries_, tiling_.queries);
  int64 blocks_ =
      attention_.queries->shape[0] * attention_.keys->shape[1] * head_blocks_ * query_blocks_;
  /// Rows that each array has room for. The extra vector spreads the sums over the cache's sets.
  int64 room_ = tiling_.is_decoding ? round_up(most_rows(), routines_.lanes)
                                    : round_up(most_rows(), routines_.panel_width) + 16;
  Strided<T> sums_{nullptr, tiling_.is_decoding ? value_size_ : 1, tiling_.is_decoding ? 1 : room_};
  int64 state_size_ = 2 * room_ + (tiling_.is_decoding ? most_rows() : room_) * value_size_;
  Epilogue epilogue_;
  Arena arena_;
  int64 state_at_ = 0;
  int64 queries_at_ = 0;
  int64 staged_at_ = 0;  ///< Queries on their way to panels, and then keys.
  int64 values_at_ = 0;
  int64 scores_at_ = 0;
  int64 bias_at_ = 0;
  std::optional<TileFunction<T>> function_;
  int64 function_at_ = 0;
};

}  // namespace

std::vector<Candidate> attention_candidates(const Program& program, const InstructionSet& set) {
  const DType type = program.steps[0].type;
  const int64 lanes =
      set.routines->float32_matrices->lanes * size_of(DType::float32) / size_of(type);
  std::vector<Candidate> candidates;
  for (const AttentionTiling& tiling : list_tilings(Attention(program), lanes)) {
    const auto make = [=, routines = set.routines](
                          const Program& own, std::string* listing) -> std::unique_ptr<CpuKernel> {
      if (type == DType::float64)
        return std::make_unique<Attender<double>>(own, tiling, *routines, listing);
      return std::make_unique<Attender<float>>(own, tiling, *routines, listing);
    };
    candidates.push_back(
        make_candidate(program, tiling.is_decoding ? "attention decoding" : "attention tiled",
                       tiling.describe() + ", " + std::string(set.name), make));
  }
  return candidates;
}

}  // namespace tilery::detail::evaluator
