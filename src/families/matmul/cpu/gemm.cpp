// The loops of a product. A task packs a block of the right operand, which then stays in the
// second-level cache while strips of the left one pass over it. Threads share nothing.

#include "families/matmul/cpu/gemm.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/epilogue.hpp"
#include "cpu/threads.hpp"

namespace tilery::detail::evaluator {
namespace {

template <class T>
class BlockedProduct final : public CpuKernel {
 public:
  BlockedProduct(const Program& program, const Blocking& blocking, const Routines& routines,
                 std::string* listing)
      : blocking_(blocking),
        routines_(matrix_routines_of<T>(routines)),
        reader_(routines_.readers[static_cast<int>(left().array.dtype)]),
        partition_(blocking, thread_count()),
        sums_pitch_(right().length == 1 ? 1 : padded(blocking.columns)),
        epilogue_(program, routines,
                  matrices().swapped
                      ? Epilogue::Source{blocking.columns, blocking.strip, 1, sums_pitch_}
                      : Epilogue::Source{blocking.strip, blocking.columns, sums_pitch_, 1},
                  blocking.is_direct ? nullptr : listing) {
    const OutputAxes axes(program);
    output_pitch_ =
        (matrices().swapped ? axes.columns : axes.rows.back()).strides[axes.first_output] / size;
    keeps_sums_ = !blocking.is_direct && blocking.parts == 1 && blocking.depth < matrices().depth;
    arena_.take<std::byte>(epilogue_.scratch_bytes());
    strip_at_ = arena_.take<T>(
        std::max(blocking.strip * padded(blocking.depth),
                 blocking.method == Method::dots ? 0 : padded(blocking.strip) * blocking.depth));
    sums_at_ = arena_.take<T>((keeps_sums_ ? blocking.rows : blocking.strip) * sums_pitch_);
    if (blocking.method == Method::packed)
      panels_at_ = arena_.take<T>(blocking.columns * blocking.depth);
  }

  void run(const Bindings& bindings) const override {
    const int available = thread_count();
    const Partition partition =
        available == partition_.available ? partition_ : Partition(blocking_, available);
    const int64 down = divide_up(left().length, partition.rows);
    const int64 across = divide_up(right().length, partition.columns);
    const auto task_at = [&](int64 index) {
      return Task{bindings, thread_memory(arena_.bytes),
                  index / (down * across) % matrices().batches,
                  Span{0, left().length}.piece(index / across % down, partition.rows),
                  Span{0, right().length}.piece(index % across, partition.columns)};
    };
    const int64 blocks = matrices().batches * down * across;
    deal_tasks(blocks * blocking_.parts, partition.threads,
               [&](int64 index) { multiply(task_at(index), index / blocks); });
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
    const Matrix& matrix = left();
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
      if (block.data != nullptr) return reader_.pack(lines, out, pitch);
      for (int64 i = 0; i < lines.rows; ++i) std::fill_n(out + i * pitch, lines.columns, T{});
    });
    return {packed.data, packed.pitch, packed.step};
  }

  /// Sets the product's b, and returns the routine that reads it.
  auto prepare_right(const Task& task, const std::byte* from, Span depths,
                     Product<T>& product) const {
    if (blocking_.method != Method::packed) {
      const bool dots = blocking_.method == Method::dots;
      product.b = right().block(from, task.columns, depths).data;
      product.b_pitch = (dots ? right().pitch : right().step) / right().size();
      return dots ? reader_.dots : reader_.stream;
    }
    T* panels = task.at(panels_at_);
    product.b = panels;
    product.b_pitch = depths.size() * routines_.panel_width;
    right().for_blocks(from, task.columns, depths, [&](const Block& block, int64, int64 depth) {
      reader_.pack_panels(block.transposed(), panels + depth * routines_.panel_width,
                          product.b_pitch);
    });
    return routines_.multiply;
  }

  /// What the step after this one will read first.
  [[nodiscard]] simd::Upcoming upcoming(const Task& task, const std::byte* left_origin,
                                        const std::byte* right_origin, Span rows,
                                        Span depths) const {
    const auto block = [&](const Matrix& matrix, const std::byte* from, Span along, Span deep) {
      const bool exists = !matrix.cut && deep.size() > 0;
      return exists ? matrix.block(from, along, deep).upcoming(matrix.size()) : simd::Upcoming{};
    };
    if (rows.end < task.rows.end)
      return block(left(), left_origin, Span{rows.end, task.rows.end}.piece(0, blocking_.strip),
                   depths);
    const Span next = Span{depths.end, matrices().depth}.piece(0, blocking_.depth);
    if (rows.begin == task.rows.begin) return block(right(), right_origin, task.columns, next);
    return block(left(), left_origin, task.rows.piece(0, blocking_.strip), next);
  }

  void multiply(const Task& task, int64 part) const {
    const std::byte* left_origin = origin(left(), task);
    const std::byte* right_origin = origin(right(), task);
    const Span all = Span{0, matrices().depth}.piece(part, blocking_.part_depth());
    for_pieces(all, blocking_.depth, [&](Span depths) {
      Product<T> product;
      product.columns = task.columns.size();
      product.depth = depths.size();
      product.adds = depths.begin > all.begin;
      const auto routine = prepare_right(task, right_origin, depths, product);
      for_pieces(task.rows, blocking_.strip, [&](Span rows) {
        product.rows = rows.size();
        product.a = strip(task, left_origin, rows, depths);
        product.c = sums(task, part, rows);
        product.upcoming = upcoming(task, left_origin, right_origin, rows, depths);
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
    epilogue_.run(task.bindings, task.scratch, sums, down, across);
  }

  Blocking blocking_;
  const MatrixRoutines<T>& routines_;
  const typename MatrixRoutines<T>::Reader& reader_;
  Partition partition_;  ///< For as many threads as there were at first.
  int64 sums_pitch_;
  Epilogue epilogue_;
  int64 output_pitch_ = 0;
  bool keeps_sums_ = false;  ///< Whether scratch holds a whole task's sums, or one strip's.
  Arena arena_;
  int64 strip_at_ = 0;
  int64 sums_at_ = 0;
  int64 panels_at_ = 0;
};

std::unique_ptr<CpuKernel> make_gemm(const Program& program, const Blocking& blocking,
                                     const Routines& routines, std::string* listing) {
  if (program.steps[0].type == DType::float64)
    return std::make_unique<BlockedProduct<double>>(program, blocking, routines, listing);
  return std::make_unique<BlockedProduct<float>>(program, blocking, routines, listing);
}

}  // namespace

std::vector<Candidate> gemm_candidates(const std::string& family, const Program& program,
                                       const Matrices& matrices, const InstructionSet& set) {
  constexpr std::array methods = {" packed", " dots", " streamed"};
  const MatrixRoutines<float>& floats = *set.routines->float32_matrices;
  const int64 words = size_of(program.steps[0].type) / size_of(DType::float32);
  std::vector<Candidate> candidates;
  for (const Blocking& blocking :
       list_blockings(program, matrices, floats.lanes / words, floats.panel_width / words)) {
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
