// The loops of a product. A task packs a block of the right operand, which then stays in the
// second-level cache while strips of the left one pass over it. Threads share nothing.

#include "families/matmul/cpu/gemm.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "cpu/epilogue.hpp"
#include "cpu/threads.hpp"
#include "families/matmul/cpu/word_operands.hpp"

namespace tilery::detail::evaluator {
namespace {

template <class T>
class BlockedProduct final : public CpuKernel {
 public:
  BlockedProduct(const Program& program, const Blocking& blocking, const Routines& routines,
                 std::string* listing)
      : blocking_(blocking),
        all_routines_(routines),
        routines_(matrix_routines_of<T>(routines)),
        left_reader_(routines_.readers[static_cast<int>(left().dtype())]),
        reader_(routines_.readers[static_cast<int>(right().dtype())]),
        narrowing_(size / size_of(program.steps[0].type)),
        partition_(blocking, thread_count()),
        sums_pitch_(right().length == 1 ? 1 : padded(blocking.columns)),
        epilogue_(program, routines,
                  matrices().swapped ? Epilogue::Source{blocking.columns, blocking.strip,
                                                        narrowing_, sums_pitch_ * narrowing_}
                                     : Epilogue::Source{blocking.strip, blocking.columns,
                                                        sums_pitch_ * narrowing_, narrowing_},
                  blocking.is_direct ? nullptr : listing) {
    const OutputAxes axes(program);
    output_pitch_ =
        (matrices().swapped ? axes.columns : axes.rows.back()).strides[axes.first_output] / size;
    keeps_sums_ = !blocking.is_direct && blocking.parts == 1 && blocking.depth < matrices().depth;
    arena_.take<std::byte>(epilogue_.scratch_bytes());
    sums_at_ = arena_.take<T>((keeps_sums_ ? blocking.rows : blocking.strip) * sums_pitch_);
    if (blocking.unit != nullptr) {
      words_.emplace(blocking, arena_);
      return;
    }
    strip_at_ = arena_.take<T>(
        std::max(blocking.strip * padded(blocking.depth),
                 blocking.method == Method::dots ? 0 : padded(blocking.strip) * blocking.depth));
    if (blocking.method == Method::packed)
      panels_at_ = arena_.take<T>(blocking.columns * blocking.depth);
    if (right().scales) decoded_at_ = arena_.take<T>(blocking.columns * padded(blocking.depth));
    if (right().taps > 1) decoded_at_ = arena_.take<T>(blocking.panel * padded(blocking.depth));
  }

  void run(const Bindings& bindings) const override {
    const int available = thread_count();
    const Partition partition =
        available == partition_.available ? partition_ : Partition(blocking_, available);
    const int64 down = divide_up(left().length, partition.rows);
    const int64 across = divide_up(right().length, partition.columns);
    if (matrices().groups) return run_groups(bindings, partition);
    const auto task_at = [&](int64 index) {
      return Task{bindings, thread_memory(arena_.bytes),
                  index / (down * across) % matrices().batches,
                  Span{0, left().length}.piece(index / across % down, partition.rows),
                  Span{0, right().length}.piece(index % across, partition.columns)};
    };
    const int64 blocks = matrices().batches * down * across;
    const auto depths_at = [&](int64 index) {
      return Span{0, matrices().depth}.piece(index / blocks, blocking_.part_depth());
    };
    const int64 count = blocks * blocking_.parts;
    deal_tasks(count, partition.threads, [&](int64 index) {
      // Past the last task there are no depths, and so nothing to fetch.
      const int64 next = likely_next_task(index, count, partition.threads);
      multiply(task_at(index), index / blocks, depths_at(index),
               first_block(task_at(next), depths_at(next)));
    });
    if (blocking_.parts > 1)
      deal_tasks(blocks, partition.threads, [&](int64 index) { add_parts(task_at(index)); });
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return blocking_.parts > 1 ? blocking_.parts * outputs() * size : 0;
  }

 private:
  static constexpr int64 size = sizeof(T);

  struct Task {
    const Bindings& bindings;
    std::byte* scratch;
    int64 batch;
    Span rows;
    Span columns;

    [[nodiscard]] T* at(int64 offset) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  /// Each group gets as many tasks as it could need, and the rows past the last are one more group.
  void run_groups(const Bindings& bindings, const Partition& partition) const {
    const std::vector<Span> spans = matrices().spans_of_groups(bindings);
    const int64 groups = std::ssize(spans) - 1;
    const bool cuts_depth = matrices().groups->cut_depth;
    const int64 down = divide_up(left().length, partition.rows);
    const int64 across = divide_up(right().length, partition.columns);
    const int64 all = cuts_depth ? groups : groups + 1;
    deal_tasks(all * down * across, partition.threads, [&](int64 index) {
      const int64 group = index / across % all;
      const Span rows = cuts_depth ? Span{0, left().length} : spans[group];
      const Span depths =
          cuts_depth ? spans[group] : Span{0, group < groups ? matrices().depth : 0};
      const Task task{bindings, thread_memory(arena_.bytes), group,
                      rows.piece(index / across / all, partition.rows),
                      Span{0, right().length}.piece(index % across, partition.columns)};
      if (task.rows.size() > 0 && depths.size() > 0) return multiply(task, 0, depths, {});
      for_pieces(task.rows, blocking_.strip, [&](Span strip) {
        std::fill_n(task.at(sums_at_), strip.size() * sums_pitch_, T{});
        finish(task, task.at(sums_at_), strip);
      });
    });
  }

  /// Where the operand is codes, T is float.
  Block decoded(const Task& task, const Matrix& matrix, Span rows, Span depths, int64 at) const {
    const int64 pitch = padded(blocking_.depth);
    matrix.decode(task.bindings, all_routines_, rows, depths,
                  reinterpret_cast<float*>(task.scratch + at), pitch);
    return {task.scratch + at, rows.size(), depths.size(), pitch * size, size};
  }

  /// An odd number of cache lines, so that rows fall in different sets of the cache.
  static int64 padded(int64 length) {
    return (divide_up(length * size, cache_line) | 1) * cache_line / size;
  }

  [[nodiscard]] const Matrices& matrices() const { return blocking_.matrices; }
  [[nodiscard]] const Matrix& left() const { return matrices().left; }
  [[nodiscard]] const Matrix& right() const { return matrices().right; }
  [[nodiscard]] int64 outputs() const {
    return matrices().batches * left().length * right().length;
  }

  [[nodiscard]] const std::byte* origin(const Matrix& matrix, const Task& task) const {
    const Dims& extents = matrices().batch;
    int64 offset = 0;
    int64 rest = task.batch;
    for (int axis = extents.size() - 1; rest > 0; rest /= extents[axis--])
      offset += rest % extents[axis] * matrix.array.strides[axis];
    return task.bindings.address_of(matrix.array) + offset * matrix.size();
  }

  /// A strip's rows and columns as the epilogue counts them.
  [[nodiscard]] std::pair<Span, Span> in_box(const Task& task, Span rows) const {
    if (matrices().swapped) return {task.columns.moved(task.batch * right().length), rows};
    if (matrices().groups && !matrices().groups->cut_depth) return {rows, task.columns};
    return {rows.moved(task.batch * left().length), task.columns};
  }

  [[nodiscard]] Strided<T> partial(const Task& task, int64 part, Span rows) const {
    const Strided<T> all{static_cast<T*>(task.bindings.scratch) + part * outputs(), right().length};
    return all.from(task.batch * left().length + rows.begin, task.columns.begin);
  }

  [[nodiscard]] Strided<T> sums(const Task& task, int64 part, Span rows) const {
    if (blocking_.parts > 1) return partial(task, part, rows);
    if (blocking_.is_direct) {
      const auto [down, across] = in_box(task, rows);
      return {reinterpret_cast<T*>(epilogue_.address(task.bindings, down.begin, across.begin)),
              output_pitch_};
    }
    const Strided<T> kept{task.at(sums_at_), sums_pitch_};
    return keeps_sums_ ? kept.from(rows.begin - task.rows.begin, 0) : kept;
  }

  /// Uses it where it lies if it can, and otherwise copies it without turning it over.
  [[nodiscard]] Strided<const T> strip(const Task& task, const std::byte* from, Span rows,
                                       Span depths) const {
    if constexpr (is_same<T, float>) {
      if (words_) return words_->pack_left(task.scratch, from, rows, depths);
    }
    const Matrix& matrix = left();
    if (matrix.scales)
      return {task.at(strip_at_), decoded(task, matrix, rows, depths, strip_at_).pitch / size};
    if (matrix.is_plain() && matrix.size() == size && matrix.step == size)
      return {reinterpret_cast<const T*>(matrix.block(from, rows, depths).data),
              matrix.pitch / size};
    const bool by_depth = std::abs(matrix.pitch) < std::abs(matrix.step) && rows.size() > 1 &&
                          blocking_.method != Method::dots;
    const int64 pitch = padded(by_depth ? blocking_.strip : blocking_.depth);
    const Strided<T> packed{task.at(strip_at_), by_depth ? 1 : pitch, by_depth ? pitch : 1};
    matrix.for_blocks(from, rows, depths, [&](const Block& block, int64 row, int64 depth) {
      const Block lines = by_depth ? block.transposed() : block;
      T* out = packed.at(row, depth);
      if (block.data != nullptr) return left_reader_.pack(lines, out, pitch);
      for (int64 i = 0; i < lines.rows; ++i) std::fill_n(out + i * pitch, lines.columns, T{});
    });
    return {packed.data, packed.pitch, packed.step};
  }

  /// Each panel's columns are first put in the order of the depth.
  void pack_bundles(const Task& task, const std::byte* from, Span depths) const {
    const Strided<T> ordered{task.at(decoded_at_), padded(blocking_.depth)};
    T* panel = task.at(panels_at_);
    for_pieces(task.columns, blocking_.panel, [&](Span columns) {
      right().for_bundles(from, columns, depths, [&](const Block& block, int64 row, int64 depth) {
        reader_.pack(block, ordered.at(row, depth), block.columns);
      });
      const Block block{task.scratch + decoded_at_, depths.size(), columns.size(), size,
                        ordered.pitch * size};
      routines_.readers[static_cast<int>(dtype_of<T>)].pack_panels(block, panel, 0);
      panel += depths.size() * blocking_.panel;
    });
  }

  /// Sets the product's b, and returns the routine that reads it.
  auto prepare_right(const Task& task, const std::byte* from, Span depths,
                     Product<T>& product) const {
    if constexpr (is_same<T, float>) {
      if (words_) {
        product.b = words_->pack_right(task.scratch, from, task.columns, depths);
        return blocking_.unit->multiply;
      }
    }
    const auto whole = [&] {
      return right().scales ? decoded(task, right(), task.columns, depths, decoded_at_)
                            : right().block(from, task.columns, depths);
    };
    if (blocking_.method != Method::packed) {
      const bool dots = blocking_.method == Method::dots;
      const Block block = whole();
      product.b = block.data;
      product.b_pitch = (dots ? block.pitch : block.step) / right().size();
      return dots ? reader_.dots : reader_.stream;
    }
    T* panels = task.at(panels_at_);
    product.b = panels;
    product.b_pitch = depths.size() * routines_.panel_width;
    if (right().taps > 1) {
      pack_bundles(task, from, depths);
      return routines_.multiply;
    }
    const auto pack = [&](const Block& block, int64 /*row*/, int64 depth) {
      reader_.pack_panels(block.transposed(), panels + depth * routines_.panel_width,
                          product.b_pitch);
    };
    right().cut ? right().for_blocks(from, task.columns, depths, pack) : pack(whole(), 0, 0);
    return routines_.multiply;
  }

  /// What the first step over `depths` reads of the right operand, if that is one block.
  [[nodiscard]] Block first_block(const Task& task, Span depths) const {
    if (right().cut || right().scales || depths.size() == 0) return {};
    return right().block(origin(right(), task), task.columns, depths.piece(0, blocking_.depth));
  }

  /// What to fetch while one strip is multiplied. `next` is the right operand's next block.
  [[nodiscard]] simd::Upcoming upcoming(const Task& task, const std::byte* left_origin,
                                        const Block& next, Span rows, Span depths) const {
    if (blocking_.streams_right) {
      const int64 tall = task.rows.size();
      const int64 begin = (rows.begin - task.rows.begin) * next.rows / tall;
      const int64 end = (rows.end - task.rows.begin) * next.rows / tall;
      return Block{next.at(begin, 0), end - begin, next.columns, next.pitch, next.step}.upcoming(
          right().size());
    }
    if (rows.end == task.rows.end) {
      depths = Span{depths.end, matrices().depth}.piece(0, blocking_.depth);
      rows.end = task.rows.begin;
    }
    if (left().cut || left().scales || depths.size() == 0) return {};
    return left()
        .block(left_origin, Span{rows.end, task.rows.end}.piece(0, blocking_.strip), depths)
        .upcoming(left().size());
  }

  /// `after` is the block of the right operand that this thread is likely to start on next.
  void multiply(const Task& task, int64 part, Span all, const Block& after) const {
    const std::byte* left_origin = origin(left(), task);
    const std::byte* right_origin = origin(right(), task);
    for_pieces(all, blocking_.depth, [&](Span depths) {
      Product<T> product;
      product.columns = task.columns.size();
      product.depth = depths.size();
      product.adds = depths.begin > all.begin;
      const auto routine = prepare_right(task, right_origin, depths, product);
      const Block next = depths.end < all.end ? first_block(task, {depths.end, all.end}) : after;
      for_pieces(task.rows, blocking_.strip, [&](Span rows) {
        product.rows = rows.size();
        product.a = strip(task, left_origin, rows, depths);
        product.c = sums(task, part, rows);
        product.upcoming = upcoming(task, left_origin, next, rows, depths);
        const bool finishes = depths.end == all.end && blocking_.parts == 1 && !blocking_.is_direct;
        if (finishes && product.upcoming.runs == 0) {
          const auto [down, across] = in_box(task, rows);
          product.upcoming = epilogue_.upcoming(task.bindings, down, across);
        }
        routine(product);
        if (finishes) finish(task, product.c.data, rows);
      });
    });
  }

  /// A row of ones times the parts is their sum.
  void add_parts(const Task& task) const {
    const T one = 1;
    const auto add = routines_.readers[static_cast<int>(dtype_of<T>)].stream;
    const Strided<T> total{task.at(sums_at_), sums_pitch_};
    for_pieces(task.rows, blocking_.strip, [&](Span rows) {
      const Strided<T> first = partial(task, 0, rows);
      for (int64 i = 0; i < rows.size(); ++i) {
        add({1,
             task.columns.size(),
             blocking_.parts,
             total.from(i, 0),
             {&one, 0, 0},
             first.at(i, 0),
             outputs()});
      }
      finish(task, total.data, rows);
    });
  }

  void finish(const Task& task, T* sums, Span rows) const {
    const auto [down, across] = in_box(task, rows);
    for (int64 i = 0; narrowing_ > 1 && i < rows.size(); ++i) {
      for (T& sum : std::span(sums + i * sums_pitch_, task.columns.size())) {
        const auto whole = static_cast<int32>(static_cast<int64>(sum));
        std::memcpy(&sum, &whole, sizeof whole);
      }
    }
    epilogue_.run(task.bindings, task.scratch, sums, down, across);
  }

  Blocking blocking_;
  const Routines& all_routines_;
  const MatrixRoutines<T>& routines_;
  const typename MatrixRoutines<T>::Reader& left_reader_;
  const typename MatrixRoutines<T>::Reader& reader_;  ///< Of the right operand.
  int64 narrowing_;  ///< 2 if the epilogue reads an int32 from the start of each sum, and else 1.
  Partition partition_;  ///< For as many threads as there were at first.
  int64 sums_pitch_;
  Epilogue epilogue_;
  int64 output_pitch_ = 0;
  bool keeps_sums_ = false;  ///< Whether scratch holds a whole task's sums, or one strip's.
  Arena arena_;
  std::optional<WordOperands> words_;
  int64 strip_at_ = 0;
  int64 sums_at_ = 0;
  int64 panels_at_ = 0;
  int64 decoded_at_ = 0;
};

std::unique_ptr<CpuKernel> make_gemm(const Program& program, const Blocking& blocking,
                                     const Routines& routines, std::string* listing) {
  if (sum_type(program) == DType::float64 && blocking.unit == nullptr)
    return std::make_unique<BlockedProduct<double>>(program, blocking, routines, listing);
  return std::make_unique<BlockedProduct<float>>(program, blocking, routines, listing);
}

}  // namespace

std::vector<Candidate> gemm_candidates(const std::string& family, const Program& program,
                                       const Matrices& matrices, const InstructionSet& set) {
  constexpr std::array methods = {" packed", " dots", " streamed", " words"};
  const MatrixRoutines<float>& floats = *set.routines->float32_matrices;
  const int64 words = size_of(sum_type(program)) / size_of(DType::float32);
  const DotUnit* unit = dot_unit_for(set, matrices.left.dtype());
  if (matrices.left.dtype() != matrices.right.dtype()) unit = nullptr;
  std::vector<Candidate> candidates;
  for (const Blocking& blocking :
       list_blockings(program, matrices, floats.lanes / words, floats.panel_width / words, unit)) {
    const auto make = [blocking, routines = set.routines](const Program& own,
                                                          std::string* listing) {
      if (listing != nullptr && blocking.is_direct) *listing = "the sums build up in the output\n";
      return make_gemm(own, blocking, *routines, listing);
    };
    candidates.push_back(make_candidate(program,
                                        family + methods.at(static_cast<int>(blocking.method)),
                                        blocking.describe() + ", " + std::string(set.name), make));
  }
  return candidates;
}

}  // namespace tilery::detail::evaluator
