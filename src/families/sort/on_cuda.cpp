// Chooses the steps of kernels/sort.hpp for a call, and instantiates them and kernels/nucleus.hpp.
#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "cuda/gpu_code.hpp"
#include "cuda/machine.hpp"
#include "cuda/plain_view.hpp"
#include "families/sort/sort.hpp"

namespace tilery::detail::emitter {
namespace {

/// A warp holds this many keys in 64 registers of each thread.
constexpr int64 widest_packed = 1024;
/// One thread can keep this many, and merge them with as many more.
constexpr int64 most_few = 16;
/// Groups of fewer elements save less than the launches that they add.
constexpr int64 least_depth = 8;

struct Geometry {
  int threads;
  int vector;
  int across;  ///< The threads along a line.

  [[nodiscard]] int lines() const { return threads / across; }
};

/// Lists the launches that sort pieces of `width` and merge them in pieces of `merged`.
class SortWriter {
 public:
  SortWriter(const Program& program, const Machine& machine)
      : program_(program),
        work_(program),
        rows_(work_.x.shape[0]),
        length_(work_.x.shape[1]),
        count_(work_.values.shape[1]),
        multiprocessors_(machine.multiprocessors),
        // The GPUs for data centres compare doubles at full speed.
        key_(!work_.packs() ? "WideKey"
             : machine.compute_capability % 10 == 0 && machine.compute_capability <= 100
                 ? "PackedKey<true>"
                 : "PackedKey<false>") {}

  std::vector<Launch> first_few(int lanes, const std::string& configuration) && {
    const Geometry geometry{128, 1, lanes};
    const auto kernel = [=, count = count_](Parameters& /*parameters*/,
                                            const std::string& /*role*/) {
      return join("FirstFew<Key, ", geometry.lines(), ", ", lanes, ", ",
                  std::max<int64>(ceil_power_of_two(count), 2), ">{}");
    };
    add("first_few", geometry, 1, kernel, elements(1), results());
    return finish("sort first few", configuration);
  }

  std::vector<Launch> selecting(int width, const std::string& configuration) && {
    int64 depth = 1;
    while (width <= 512 && 4 * depth * depth * count_ <= length_) depth *= 2;
    // Shallower groups make more warps, and it takes about 16 to keep a multiprocessor busy.
    if (depth > least_depth && rows_ * length_ / (depth * width) < 16 * multiprocessors_)
      depth /= 2;
    if (depth < least_depth || length_ < 8 * width) {
      narrow_down(width, elements(1), length_, true);
    } else {
      const Text leaders =
          narrow_down(width, elements(depth), divide_up(length_, depth * width) * width, false);
      const Text members = [leaders, all = elements(depth)](Parameters& parameters,
                                                            const std::string& /*role*/) {
        const std::string first = all(parameters, {});
        return join("members<Key>(", first, ", ", leaders(parameters, "from"), ")");
      };
      narrow_down(width, members, count_ * depth, true);
    }
    return finish("sort and select", configuration);
  }

  std::vector<Launch> merging(int width, int merged, const std::string& configuration) && {
    Text source = length_ <= width ? results() : keys(length_);
    sort_pieces(width, divide_up<int64>(length_, width), width, elements(1), source);
    for (int64 run = width; run < length_; run *= 2) {
      const bool is_last = 2 * run >= length_;
      const Text sink = is_last ? results() : keys(length_);
      const Geometry geometry{rows_ >= 4 ? 128 : 32, 1, 32};
      const int64 pieces = divide_up<int64>(is_last ? count_ : length_, merged);
      const auto kernel = [=](Parameters& parameters, const std::string& /*role*/) {
        const std::string first = parameters.integer("pieces", pieces);
        return join("MergeRuns<", geometry.lines(), ", ", merged, ">{static_cast<uint32>(", first,
                    "), ", parameters.integer("run", run), "}");
      };
      add("merge_runs", geometry, pieces, kernel, source, sink);
      source = sink;
    }
    return finish(length_ <= width ? "sort" : "sort and merge", configuration);
  }

 private:
  /// Declares the parameters of a source, a sink or a kernel, and gives the expression for it.
  using Text = std::function<std::string(Parameters&, const std::string& role)>;

  [[nodiscard]] Text elements(int64 depth) const {
    return [work = work_, depth](Parameters& parameters, const std::string& /*role*/) {
      const std::string view = plain_view("x", work.x, parameters);
      const std::string flip = parameters.integer("flip", work.descending ? -1 : 0);
      return join("elements<Key>(", view, ", ", flip, ", ",
                  depth > 1 ? parameters.integer("depth", depth) : "1", ")");
    };
  }

  [[nodiscard]] Text results() const {
    StridedArray nowhere = work_.values;
    nowhere.shape[0] = nowhere.shape[1] = 0;
    return [all = elements(1), values = work_.values, indices = work_.indices.value_or(nowhere)](
               Parameters& parameters, const std::string& /*role*/) {
      const std::string first = all(parameters, {});
      const std::string second = plain_view("values", values, parameters);
      return join("results<Key>(", first, ", ", second, ", ",
                  plain_view("indices", indices, parameters), ")");
    };
  }

  /// Scratch memory for the keys that the next step writes. Steps take two places in turn, and each
  /// place grows to hold the most that is put there.
  Text keys(int64 length) {
    const DType rank = work_.packs() ? DType::uint32 : DType::uint64;
    const int64 pitch = round_up<int64>(length, 4);
    const std::size_t place = lists_++ % 2;
    (*sizes_)[place] = std::max((*sizes_)[place], 2 * rows_ * pitch * size_of(rank));
    return [=, sizes = sizes_, rows = rows_](Parameters& parameters, const std::string& name) {
      StridedArray array{rank, {rows, length}, {pitch, 1},
                         16,   in_scratch,     place == 0 ? 0 : (*sizes)[0] / size_of(rank)};
      const std::string ranks = plain_view(name + "_ranks", array, parameters);
      array.dtype = rank == DType::uint32 ? DType::int32 : DType::int64;
      array.offset += rows * pitch;
      return join("keys<Key>(", ranks, ", ", plain_view(name + "_positions", array, parameters),
                  ")");
    };
  }

  /// Keeps the first of each piece until there is one piece, and gives where those went.
  Text narrow_down(int width, Text source, int64 length, bool are_results) {
    for (bool is_last = false; !is_last;) {
      const int64 pieces = divide_up<int64>(length, width);
      is_last = pieces == 1;
      length = pieces * count_;
      const Text sink = is_last && are_results ? results() : keys(length);
      sort_pieces(width, pieces, count_, source, sink);
      source = sink;
    }
    return source;
  }

  void sort_pieces(int width, int64 pieces, int64 kept, const Text& source, const Text& sink) {
    // Eight neighbours in a thread spare most steps of the network a shuffle.
    const int vector = std::min(width, 8);
    const int across = std::min(width / vector, 32);
    const Geometry geometry{rows_ * across >= 128 ? 128 : 32, vector, across};
    const auto kernel = [=](Parameters& parameters, const std::string& /*role*/) {
      const std::string first = parameters.integer("pieces", pieces);
      return join("SortPieces<", geometry.lines(), ", ", width, ">{static_cast<uint32>(", first,
                  "), static_cast<int>(", parameters.integer("kept", kept), ")}");
    };
    add("sort_pieces", geometry, pieces, kernel, source, sink);
  }

  struct Step {
    std::string name;
    Geometry geometry;
    int64 pieces;
    std::array<Text, 3> texts;
  };

  void add(std::string name, Geometry geometry, int64 pieces, Text kernel, Text source, Text sink) {
    steps_.push_back({std::move(name),
                      geometry,
                      pieces,
                      {std::move(kernel), std::move(source), std::move(sink)}});
  }

  [[nodiscard]] std::vector<Launch> finish(const std::string& schedule,
                                           const std::string& configuration) const {
    std::vector<Launch> launches;
    for (const auto& [name, geometry, pieces, texts] : steps_) {
      GpuCode code;
      code.threads = geometry.threads;
      code.scratch_bytes = (*sizes_)[0] + (*sizes_)[1];
      code.grids = {
          {static_cast<uint32>(pieces * divide_up<int64>(rows_, geometry.lines())), 1, 1}};
      std::vector<std::string> parts;
      for (const Text& text : texts)
        parts.push_back(text(code.parameters, parts.size() < 2 ? "from" : "to"));
      code.define(
          join("tilery_", name),
          "#include <tilery/kernels/sort.hpp>\n#include <tilery/tile/cuda/sort.hpp>\n",
          join("  using namespace tilery::kernels;\n  using Key = ", key_, ";\n  ", parts[0],
               "(start<GpuContext<GpuThreadGroup<", geometry.threads, ", 1, ", geometry.vector,
               ", ", geometry.across, ">>>(),\n      ", parts[1], ",\n      ", parts[2], ");\n"));
      launches.push_back(launch_of(std::move(code), program_, schedule, configuration));
    }
    return launches;
  }

  Program program_;
  RowSort work_;
  int64 rows_;
  int64 length_;
  int64 count_;
  int64 multiprocessors_;
  std::string key_;
  std::vector<Step> steps_;
  std::size_t lists_ = 0;
  std::shared_ptr<std::array<int64, 2>> sizes_ = std::make_shared<std::array<int64, 2>>();
};

}  // namespace

std::vector<Candidate> sort_candidates(const Program& program, const Machine& machine) {
  const RowSort work(program);
  const auto [rows, length] = std::pair(work.x.shape[0], work.x.shape[1]);
  const int64 count = work.values.shape[1];
  const int64 widest = work.packs() ? widest_packed : widest_packed / 2;
  std::vector<Candidate> candidates;
  const auto offer = [&](std::string schedule, const std::string& configuration, auto steps) {
    candidates.push_back({std::move(schedule), configuration,
                          [=] { return steps(SortWriter(program, machine), configuration); }});
  };

  if (count <= most_few && 4 * count <= length && length <= 2 * widest && work.packs()) {
    // Few lanes merge least, but the rows must then be enough to fill the GPU.
    int lanes = 4;
    while (lanes < 32 && lanes * count < length &&
           (rows * lanes < 512 * int64{machine.multiprocessors} || length > 64 * lanes))
      lanes *= 2;
    for (const int each : {lanes, lanes == 32 ? 16 : 2 * lanes}) {
      offer("sort first few", join(each, " threads a row"), [each](SortWriter writer, auto& text) {
        return std::move(writer).first_few(each, text);
      });
    }
  }
  for (int64 width = std::max<int64>(ceil_power_of_two(4 * count), 128), left = 2;
       width <= widest && width < length && left > 0; width *= 2, --left) {
    offer("sort and select", join("pieces of ", width), [width](SortWriter writer, auto& text) {
      return std::move(writer).selecting(static_cast<int>(width), text);
    });
  }
  const auto width = static_cast<int>(std::min<int64>(ceil_power_of_two(length), widest));
  for (const int merged : {width / 2, width / 4, width}) {
    offer(length <= width ? "sort" : "sort and merge",
          length <= width ? join("pieces of ", width) : join("pieces of ", width, " and ", merged),
          [=](SortWriter writer, auto& text) {
            return std::move(writer).merging(width, merged, text);
          });
    if (length <= width) break;
  }
  return candidates;
}

Candidate nucleus_candidate(const Program& program, const Machine& machine) {
  constexpr int threads = 256;
  constexpr int each = 8;
  const Dims& shape = program.call->operands[0].shape;
  const int cluster = shape[1] >= 16 * threads * each ? machine.max_cluster() : 1;
  const std::string configuration = join("clusters of ", cluster);
  const auto launches = [=] {
    GpuCode code;
    code.threads = threads;
    code.cluster = cluster;
    code.grids = {{static_cast<uint32>(shape[0]), 1, 1}};
    const std::vector<StridedArray>& operands = program.call->operands;
    const std::vector<std::string> views = {
        plain_view("weights", operands[0], code.parameters),
        plain_view("scores", operands[1], code.parameters),
        plain_view("limits", operands[2], code.parameters),
        plain_view("chosen", program.outputs[0].array, code.parameters)};
    code.define("tilery_nucleus", "#include <tilery/kernels/nucleus.hpp>\n",
                join("  tilery::kernels::Nucleus<", threads * each * cluster,
                     ">{}(start<GpuContext<GpuThreadGroup<", threads, ", ", cluster, ", 4>>>(), ",
                     comma_separated(views), ");\n"));
    return std::vector{launch_of(std::move(code), program, "nucleus", configuration)};
  };
  return {"nucleus", configuration, launches};
}

}  // namespace tilery::detail::emitter
