// The loops over passes, rows, parts and tiles.

#include "cpu/runner.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <tilery/tile/cpu/parallel.hpp>

#include "cpu/script.hpp"
#include "cpu/threads.hpp"

namespace tilery::detail::evaluator {
namespace {

/// Elements times instructions below which waking other threads costs more than it saves.
constexpr int64 least_parallel_work = 1 << 16;

/// One thread's position in the box, during one call.
class Cursor {
 public:
  Cursor(const Tiling& tiling, const Script& script, const std::vector<Origin>& origins,
         const Bindings& bindings)
      : tiling_(tiling), origins_(origins) {
    const int64 operands = std::ssize(origins);
    std::byte* scratch =
        thread_memory(script.scratch_bytes + (3 * operands + first_operand_base) * 8);
    parallel_offsets_ = reinterpret_cast<int64*>(scratch + script.scratch_bytes);
    reduced_offsets_ = parallel_offsets_ + operands;
    std::fill_n(parallel_offsets_, 2 * operands, 0);
    current_.bases = reinterpret_cast<std::byte**>(reduced_offsets_ + operands);
    current_.bases[scratch_base] = scratch;
    current_.scalars = bindings.scalars;
    current_.buffers = bindings.buffers;
    move(0, 0);
    run(script.prologue);
  }

  void move(int64 parallel, int64 reduced) {
    const bool columns = tiling_.columns;
    if (parallel != parallel_)
      current_.extents[columns ? tile_width : tile_lines] =
          tiling_.parallel.locate(parallel, parallel_offsets_).length;
    if (reduced != reduced_) {
      const Side::Piece piece = tiling_.reduced.locate(reduced, reduced_offsets_);
      current_.extents[columns ? tile_lines : tile_width] = piece.length;
      current_.position = piece.position;
    }
    parallel_ = parallel;
    reduced_ = reduced;
    current_.extents[tile_size] = current_.extents[tile_lines] * current_.extents[tile_width];
    for (std::size_t k = 0; k < origins_.size(); ++k) {
      // As numbers: a coordinate has no buffer, and a bounded load's tile may start outside its
      // own.
      const int buffer = origins_[k].buffer;
      const auto start =
          buffer == no_memory ? 0 : reinterpret_cast<int64>(current_.buffers[buffer]);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      current_.bases[first_operand_base + k] = reinterpret_cast<std::byte*>(
          start + origins_[k].offset + parallel_offsets_[k] + reduced_offsets_[k]);
    }
  }

  /// Whether the last call of this named the same rows.
  bool stays_on(int64 parallel) { return std::exchange(last_rows_, parallel) == parallel; }

  void expect_next(bool expected) { current_.has_next = expected; }

  void run(const Instructions& code) const {
    for (const Instruction& instruction : code) instruction.routine(instruction, current_);
  }

  void run_pieces(const Instructions& body, int64 begin, int64 end) {
    for (int64 piece = begin; piece < end && !body.empty(); ++piece) {
      if (piece != reduced_) move(parallel_, piece);
      run(body);
    }
  }

  void merge(const Instructions& code, std::byte* states) {
    current_.bases[partial_base] = states;
    run(code);
  }

  [[nodiscard]] const std::byte* states() const { return current_.bases[scratch_base]; }

 private:
  const Tiling& tiling_;
  const std::vector<Origin>& origins_;
  int64* parallel_offsets_;
  int64* reduced_offsets_;
  int64 parallel_ = -1;
  int64 reduced_ = -1;
  int64 last_rows_ = -1;
  TileState current_;
};

class Runner final : public CpuKernel {
 public:
  Runner(const Program& program, const Tiling& tiling, const Routines& routines)
      : tiling_(tiling),
        script_(write_script(program, tiling, routines)),
        origins_(origins_of(program)) {
    int64 instructions = 1;
    for (const Pass& pass : script_.passes) instructions += std::ssize(pass.body);
    is_threaded_ =
        tiling.parallel.size() * tiling.reduced.size() >= least_parallel_work / instructions;
  }

  void run(const Bindings& bindings) const override {
    if (tiling_.traversal == Traversal::pointwise) {
      run_tiles(bindings);
    } else if (tiling_.traversal == Traversal::split) {
      for (int64 pass = 0; pass < std::ssize(script_.passes); ++pass) run_parts(bindings, pass);
    } else {
      run_rows(bindings);
    }
  }

  [[nodiscard]] int64 scratch_bytes() const override {
    return tiling_.traversal == Traversal::split ? saved_at(std::ssize(script_.passes) - 1, 0, 0)
                                                 : 0;
  }

 private:
  /// Calls task(cursor, begin, end) on ranges that cover [0, count).
  template <class Task>
  void share(const Bindings& bindings, int64 count, bool threaded, const Task& task) const {
    const auto work = [&](int64 begin, int64 end) {
      Cursor cursor(tiling_, script_, origins_, bindings);
      task(cursor, begin, end);
    };
    const int threads = threaded ? thread_count() : 1;
    if (threads == 1) return work(0, count);
    if (count <= threads) return parallel_for(count, work);
    Ranges ranges(count, threads);
    parallel_for(threads, [&](int64 thread, int64 /*end*/) {
      Cursor cursor(tiling_, script_, origins_, bindings);
      ranges.work(thread, [&](int64 begin, int64 end) { task(cursor, begin, end); });
    });
  }

  void run_tiles(const Bindings& bindings) const {
    const int64 across = tiling_.reduced.pieces();
    share(bindings, tiling_.parallel.pieces() * across, is_threaded_,
          [&](Cursor& cursor, int64 begin, int64 end) {
            for (int64 parallel = begin / across; parallel * across < end; ++parallel) {
              const int64 first = std::max<int64>(begin - parallel * across, 0);
              cursor.move(parallel, first);
              cursor.run_pieces(script_.passes[0].body, first,
                                std::min(end - parallel * across, across));
            }
          });
  }

  void run_rows(const Bindings& bindings) const {
    share(bindings, tiling_.parallel.pieces(), is_threaded_,
          [&](Cursor& cursor, int64 begin, int64 end) {
            for (int64 parallel = begin; parallel < end; ++parallel) {
              cursor.move(parallel, 0);
              cursor.expect_next(parallel + 1 < end);
              for (const Pass& pass : script_.passes) {
                cursor.run(pass.before);
                cursor.run(pass.reset);
                cursor.run_pieces(pass.body, 0, tiling_.reduced.pieces());
              }
              cursor.run(script_.epilogue);
            }
          });
  }

  /// Where in the workspace a part leaves its states.
  [[nodiscard]] int64 saved_at(int64 pass, int64 parallel, int64 part) const {
    return ((pass * tiling_.parallel.pieces() + parallel) * tiling_.parts + part) *
           script_.state_bytes;
  }

  /// Each thread works out for itself what the earlier passes found, rather than wait for another.
  void catch_up(Cursor& cursor, std::byte* workspace, int64 pass, int64 parallel,
                int64 parts) const {
    for (int64 earlier = 0; earlier < pass; ++earlier) {
      const Pass& done = script_.passes[earlier];
      cursor.run(done.before);
      cursor.run(done.reset);
      for (int64 part = 0; part < parts; ++part)
        cursor.merge(done.merge, workspace + saved_at(earlier, parallel, part));
    }
    cursor.run(script_.passes[pass].before);
  }

  void run_parts(const Bindings& bindings, int64 index) const {
    const Pass& pass = script_.passes[index];
    const bool is_last = index + 1 == std::ssize(script_.passes);
    const int64 parts = pass.body.empty() ? 1 : tiling_.parts;
    const int64 pieces = tiling_.reduced.pieces();
    auto* workspace = static_cast<std::byte*>(bindings.scratch);
    const bool threaded =
        is_threaded_ && (parts > 1 || saved_at(1, 0, 0) >= 2 * least_parallel_work);
    share(bindings, tiling_.parallel.pieces() * parts, threaded,
          [&](Cursor& cursor, int64 begin, int64 end) {
            for (int64 task = begin; task < end; ++task) {
              const int64 parallel = task / parts;
              const int64 part = task % parts;
              cursor.move(parallel, part * pieces / parts);
              if (!cursor.stays_on(parallel) || part == 0 || script_.scans) {
                catch_up(cursor, workspace, index, parallel, script_.scans ? part : tiling_.parts);
              }
              cursor.run(pass.reset);
              cursor.run_pieces(pass.body, part * pieces / parts, (part + 1) * pieces / parts);
              if (!is_last) {
                std::memcpy(workspace + saved_at(index, parallel, part), cursor.states(),
                            script_.state_bytes);
              } else if (part == 0) {
                cursor.run(script_.epilogue);
              }
            }
          });
  }

  Tiling tiling_;
  Script script_;
  std::vector<Origin> origins_;
  bool is_threaded_ = false;
};

}  // namespace

std::unique_ptr<CpuKernel> make_runner(const Program& program, const Tiling& tiling,
                                       const Routines& routines) {
  return std::make_unique<Runner>(program, tiling, routines);
}

}  // namespace tilery::detail::evaluator
