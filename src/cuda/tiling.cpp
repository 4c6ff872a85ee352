#include "cuda/tiling.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include <tilery/core/arithmetic.hpp>

#include "cuda/access.hpp"

namespace tilery::detail::emitter {
namespace {

using Kind = Tiling::Kind;

/// Beyond this a block's float sum could leave its error bound.
constexpr int64 most_streamed_tiles = 1024;

/// Likewise for a persistent block, which has one level of sums. With fewer, the blocks' partial
/// sums for a 16-bit layer norm would pass 1% of the bytes that it moves.
constexpr int64 most_summed_tiles = 160;

/// Vectors a thread come in these few classes, so that few kernels serve all lengths.
int size_class(int64 vectors, bool fine) {
  if (vectors <= 6 || (fine && vectors <= 8)) return static_cast<int>(vectors);
  return static_cast<int>(round_up<int64>(vectors, ceil_power_of_two(vectors) / (fine ? 8 : 4)));
}

int power_within(int64 wanted, int most) {
  return static_cast<int>(std::min<int64>(ceil_power_of_two(wanted), most));
}

class Chooser {
 public:
  Chooser(const Program& program, const Matrix& matrix, const Passes& passes, Machine machine)
      : matrix_(matrix), passes_(passes), machine_(machine), access_(access_of(program, matrix)) {}

  std::vector<Tiling> list() && {
    add(generic());
    if (matrix_.reduction_axis < 0) {
      pointwise();
    } else if (!passes_.summed_outputs.empty()) {
      for (const int values : {roomy_values(), 16, 32, 8, 64}) add(persistent(values));
    } else {
      reductions();
    }
    return std::move(list_);
  }

  /// Sizes have no say in it, so that the members of a batch have one text. A thread takes two
  /// vectors at least, since it must also find its member.
  [[nodiscard]] std::optional<Tiling> batched() const {
    if (access_.shifted) return {};
    Tiling t = pointwise(256, std::max(power_within(vectors_in(32), 4), 2));
    t.batched = true;
    return t;
  }

 private:
  /// The vectors that a thread holds in about this many bytes of inputs.
  [[nodiscard]] int vectors_in(int bytes) const {
    return std::clamp(bytes / (access_.element_bytes * access_.vector), 1, bytes / 4);
  }

  /// `width` threads along the columns with `across` vectors each, in `down` rows each.
  [[nodiscard]] Tiling tiling(Kind kind, int threads, int width, int across, int down) const {
    if (access_.shifted) threads = width;
    return {.kind = kind,
            .rows = access_.shifted ? 1 : threads / width * down,
            .cols = width * across * access_.vector,
            .threads = threads,
            .vector = access_.vector,
            .width = width,
            .shifted = access_.shifted};
  }

  [[nodiscard]] int64 blocks(const Tiling& t) const {
    return t.tiles(matrix_, 1 - matrix_.reduction_axis) * t.cluster;
  }

  void add(const std::optional<Tiling>& t) {
    if (t && std::ranges::find(list_, *t) == list_.end()) list_.push_back(*t);
  }

  /// A launch takes longer than this much work, so one kernel may as well serve every small shape.
  [[nodiscard]] std::optional<Tiling> generic() const {
    const int64 size = matrix_.rows * matrix_.cols;
    if (matrix_.reduction_axis < 0) {
      if (size > 16384) return {};
      return Tiling{.cols = 128, .width = 128, .generic = true};
    }
    if (size > 4096 || matrix_.length(matrix_.reduction_axis) > 128 ||
        !passes_.summed_outputs.empty()) {
      return {};
    }
    return Tiling{.kind = Kind::held, .rows = 4, .cols = 128, .width = 32, .generic = true};
  }

  void pointwise() {
    if (std::ranges::any_of(matrix_.full(), &MatrixOperand::transposed)) {
      const int side = std::clamp(16 * access_.vector, 32, access_.element_bytes > 4 ? 32 : 64);
      // A matrix that is thinner than that along one axis gets a tile longer along the other.
      const int least = std::max(access_.vector, 8);
      const int thin_rows = std::max(power_within(matrix_.rows, side), least);
      const int thin_cols = std::max(power_within(matrix_.cols, side), least);
      const int cols = thin_cols <= thin_rows ? thin_cols : side * side / thin_rows;
      for (const int threads : {256, 128}) {
        add(Tiling{Kind::pointwise, side * side / cols, cols, threads, 1, access_.vector,
                   std::max(cols, side * side / cols) / access_.vector});
      }
      return;
    }
    // One vector a thread is enough to fill the memory bus. Narrower accesses need several, as do
    // those that wait for an index first. Little work is spread over every multiprocessor.
    int usual = power_within(vectors_in(access_.vector > 1 ? 16 : 32), 8);
    if (access_.shifted || (access_.looks_up && access_.vector > 1)) usual *= 2;
    // Operands that vary only along the columns are loaded once for all of a thread's rows.
    int by_column = 0;
    for (const MatrixOperand& x : matrix_.inputs) {
      if (!matrix_.is_full(x) && x.cols.varies() && x.operand->buffer != no_memory)
        by_column += x.element_bytes();
    }
    if (by_column >= 3 * access_.element_bytes && !access_.shifted) usual = std::max(usual, 4);
    while (usual > 1 &&
           matrix_.rows * access_.vectors < int64{1024} * usual * machine_.multiprocessors)
      usual /= 2;
    for (const int each : {usual, 2 * usual}) {
      for (const int threads : {256, 128}) add(pointwise(threads, each));
    }
  }

  [[nodiscard]] Tiling pointwise(int threads, int each) const {
    if (matrix_.rows < 8 || access_.shifted) {
      const int width =
          matrix_.rows == 1 ? threads : std::max(power_within(access_.vectors / each, threads), 32);
      return tiling(Kind::pointwise, threads, width, each, 1);
    }
    // The widest tile that wastes little at the end of a row, or else one that fills a cache line.
    int width = power_within(access_.vectors, threads);
    while (width * access_.vector > 32 && width > 8 &&
           round_up<int64>(access_.vectors, width) * 8 > access_.vectors * 9) {
      width /= 2;
    }
    return tiling(Kind::pointwise, threads, width, 1, each);
  }

  void reductions() {
    const bool rows = matrix_.reduction_axis == 1;
    const auto held = [&](int bytes) { return rows ? rows_held(bytes) : columns_held(bytes); };
    const Tiling streamed = rows ? rows_streamed() : columns_streamed(16);
    const int64 tiles = streamed.tiles(matrix_, matrix_.reduction_axis);
    const int sms = machine_.multiprocessors;

    // A small block with few registers is best. Long rows fill up a block, and then a cluster.
    std::optional<Tiling> best = held(80);
    if (!best || best->threads * best->cluster > 256) best = held(128);
    // Columns so short that one thread holds them need no exchange.
    if (const auto alone = held(128);
        alone && !rows && matrix_.rows <= vectors_in(128) && blocks(*alone) >= 4 * sms) {
      best = alone;
    }
    // The most that a thread can hold leaves no registers for operands that each pass loads.
    const auto passing = [&](const MatrixOperand& x) {
      return !matrix_.is_full(x) && x.side(matrix_.reduction_axis).varies();
    };
    if (!best && std::ranges::none_of(matrix_.inputs, passing)) best = held(256);
    // Few rows are spread as thinly as it takes to use every multiprocessor.
    for (int bytes = 64; bytes >= 16 && best && 2 * blocks(*best) <= sms; bytes /= 2) {
      if (const auto thinner = held(bytes); thinner && tiles > 1) best = thinner;
    }
    // One pass gains nothing from holding its operands, except a launch when there is little work.
    const bool brief = tiles * streamed.threads <= 512;
    const bool reuses = passes_.count() > 1 || passes_.scan >= 0;
    // Blocks that run long must come in several waves, or the last leaves the GPU half idle.
    const bool fills = blocks(streamed) >= (rows && tiles >= 16 ? 16 : 4) * sms;
    // With nothing to join, a block for each tile keeps the accesses closest together.
    if (rows && passes_.reductions.empty() && passes_.scan < 0) add(split(streamed, tiles));
    // A streamed scan reads its rows once too, and passes far fewer totals between warps.
    const bool wide = !best || best->threads * best->cluster > 256;
    if (rows && passes_.scan >= 0 && wide && blocks(streamed) >= 4 * sms &&
        tiles <= most_streamed_tiles)
      add(streamed);
    if (best && (reuses || brief || blocks(*best) <= 2 * sms)) add(best);
    if (brief || (fills && tiles <= most_streamed_tiles)) add(streamed);
    if (!rows) add(several_column_sums());
    add(split(streamed, parts_for(streamed, 4)));

    for (const int bytes : {32, 64, 128, 256}) add(held(bytes));
    if (tiles <= most_streamed_tiles) add(streamed);
    add(split(streamed, parts_for(streamed, 8)));
    if (!rows) add(split(columns_streamed(8), parts_for(columns_streamed(8), 4)));
  }

  /// The narrowest team whose threads hold a row in `bytes` each.
  [[nodiscard]] std::optional<Tiling> rows_held(int bytes) const {
    const int most = vectors_in(bytes);
    const int64 needed = std::max(ceil_power_of_two(divide_up<int64>(access_.vectors, most)),
                                  int64{access_.shifted ? 32 : power_within(access_.vectors, 8)});
    const int block = machine_.max_cluster() > 1 && needed <= 2048 && needed != 512 ? 256 : 512;
    if (needed > int64{block} * machine_.max_cluster()) return {};
    const int team = static_cast<int>(needed);
    const int across = size_class(divide_up<int64>(access_.vectors, team), team > 256);
    const int width = std::min(team, block);
    const int down = width > 32 ? 1 : power_within(std::max(most / across / 2, 1), 8);
    Tiling t = tiling(Kind::held, std::max(width, 128), width, across, down);
    t.cluster = team / width;
    t.cols *= t.cluster;
    return t;
  }

  /// A persistent thread holds two tiles and its sums, in what 128 registers leave after its
  /// addresses and its arithmetic.
  [[nodiscard]] int roomy_values() const {
    constexpr int room = 80 * 4;
    const auto each = (2 * access_.element_bytes) + (4 * std::ssize(passes_.summed_outputs));
    return 16 * each <= room ? 16 : 8;
  }

  /// Rows held by as many blocks as run at once, but not so few that one sums too many terms.
  [[nodiscard]] std::optional<Tiling> persistent(int values) const {
    std::optional<Tiling> t = rows_held(std::max(values, access_.vector) * access_.element_bytes);
    if (!t) return {};
    const int64 tiles = t->tiles(matrix_, 0);
    const int64 resident =
        machine_.multiprocessors * persistent_threads / (t->threads * t->cluster);
    t->kind = Kind::persistent;
    t->resident = persistent_threads / t->threads;
    const int64 wanted =
        std::max({std::min(tiles, resident), divide_up<int64>(tiles, most_summed_tiles), int64{2}});
    // Every block of the grid has a row of sums, so their number must make an exact grid.
    t->parts = round_up(wanted, divide_up(wanted, most_grid_rows));
    return t;
  }

  [[nodiscard]] Tiling rows_streamed() const {
    const int each = power_within(vectors_in(64), 16);
    // Small blocks waste less at a row's end, where there are rows enough to fill the GPU with
    // them.
    const int most = matrix_.rows >= int64{16} * machine_.multiprocessors ? 128 : 256;
    const int width = std::max(power_within(divide_up<int64>(access_.vectors, each), most), 32);
    return tiling(Kind::streamed, std::max(width, 128), width, each, 1);
  }

  /// Threads go down the columns until each has `bytes`; the rest of the block goes across.
  [[nodiscard]] std::optional<Tiling> columns_held(int bytes) const {
    const int64 needed = ceil_power_of_two(divide_up<int64>(matrix_.rows, vectors_in(bytes)));
    const int narrowest = power_within(access_.vectors, access_.vector > 2 ? 4 : 16);
    if (needed * narrowest > int64{256} * machine_.max_cluster()) return {};
    const int stacked = static_cast<int>(needed);
    const int width =
        std::max(narrowest, power_within(access_.vectors, std::max(256 / stacked, 1)));
    const int threads = std::clamp(width * stacked, 32, 256);
    const int cluster = std::max(width * stacked / threads, 1);
    const int64 down = divide_up<int64>(matrix_.rows, int64{threads} * cluster / width);
    Tiling t = tiling(Kind::held, threads, width, 1, size_class(down, false));
    t.cluster = cluster;
    t.rows *= cluster;
    return t;
  }

  [[nodiscard]] Tiling columns_streamed(int lanes) const {
    const int width = power_within(access_.vectors, access_.vector > 2 ? lanes : 2 * lanes);
    Tiling t = tiling(Kind::streamed, 256, width, 1, power_within(vectors_in(64), 8));
    if (has_several_sums()) t.resident = 2;
    return t;
  }

  [[nodiscard]] bool has_several_sums() const {
    return passes_.reductions.size() == 1 && passes_.reductions[0].size() > 1 &&
           passes_.full_outputs.empty() && access_.vector > 2;
  }

  /// Several sums of each column, as a channel norm takes, need too many registers for four blocks
  /// on a multiprocessor. Fewer blocks with more loads in flight also leave fewer parts to join,
  /// and tiles of one cache line's width share that work among more blocks.
  [[nodiscard]] std::optional<Tiling> several_column_sums() const {
    if (!has_several_sums()) return {};
    const auto down = std::bit_floor(static_cast<unsigned>(std::min(vectors_in(192), 8)));
    Tiling t =
        tiling(Kind::streamed, 256, power_within(access_.vectors, 8), 1, static_cast<int>(down));
    t.resident = 2;
    return split(t, std::max<int64>(int64{t.resident} * machine_.multiprocessors / blocks(t), 2));
  }

  /// Enough parts for this many blocks on each multiprocessor. If those would run long, then up to
  /// eight times as many, as far as joining them stays cheap beside a block's own work.
  [[nodiscard]] int64 parts_for(const Tiling& t, int depth) const {
    const int64 tiles = t.tiles(matrix_, matrix_.reduction_axis);
    const int64 wave = int64{depth} * machine_.multiprocessors;
    const int64 few = std::max<int64>(wave / blocks(t), 2);
    const bool rows = matrix_.reduction_axis == 1;
    if (tiles / few <= (rows || t.vector == 1 ? 32 : 64)) return few;
    const int64 cheap = rows ? std::min<int64>(tiles / 8, 512) : std::min<int64>(tiles / 16, 64);
    return std::max(few, std::min(8 * wave / blocks(t), cheap));
  }

  [[nodiscard]] std::optional<Tiling> split(Tiling t, int64 wanted) const {
    const int64 tiles = t.tiles(matrix_, matrix_.reduction_axis);
    if (tiles < 2) return {};
    t.kind = Kind::split;
    int64 states = passes_.scan >= 0 ? 1 : 0;
    for (const std::vector<int>& pass : passes_.reductions) states += std::ssize(pass);
    if (const int64 bytes =
            states * most_state_bytes * matrix_.length(1 - matrix_.reduction_axis)) {
      wanted = std::min(wanted, std::max<int64>(machine_.scratch_limit / bytes, 2));
    }
    t.parts = divide_up(tiles, std::min(divide_up(tiles, wanted), most_streamed_tiles));
    return t;
  }

  const Matrix& matrix_;
  const Passes& passes_;
  Machine machine_;
  Access access_;
  std::vector<Tiling> list_;
};

}  // namespace

std::int64_t Tiling::tiles(const Matrix& matrix, int axis) const {
  const int64 ends = axis == 1 && shifted ? matrix.cols % vector : 0;
  return divide_up<int64>(matrix.length(axis) - ends, extent(axis));
}

std::string Tiling::configuration() const {
  using std::to_string;
  std::string text = to_string(rows) + "x" + to_string(cols) + " tiles, " + to_string(threads) +
                     " threads, " + to_string(width) + " across, vectors of " + to_string(vector);
  if (cluster > 1) text += ", clusters of " + to_string(cluster);
  if (shifted) text += ", shifted";
  if (parts > 1) text += ", " + to_string(parts) + " parts";
  return text;
}

std::string schedule_name(const Tiling& tiling, const Matrix& matrix, const Passes& passes) {
  if (tiling.generic) return "generic";
  if (tiling.batched) return "batch";
  if (tiling.kind == Kind::pointwise) return "pointwise";
  if (tiling.kind == Kind::persistent) return "rows held and summed";
  return std::string(passes.scan >= 0 ? "scan " : "") +
         (matrix.reduction_axis == 1 ? "rows" : "columns") +
         (tiling.kind == Kind::held    ? " held"
          : tiling.kind == Kind::split ? " split"
                                       : " streamed");
}

std::optional<Tiling> batched_tiling(const Program& program, const Matrix& matrix) {
  return Chooser(program, matrix, {}, {}).batched();
}

std::vector<Tiling> tilings_for(const Program& program, const Matrix& matrix, const Passes& passes,
                                const Machine& machine) {
  return Chooser(program, matrix, passes, machine).list();
}

}  // namespace tilery::detail::emitter
