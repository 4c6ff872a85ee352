#include "families/attention/cuda_parts.hpp"

#include <numeric>

#include "cuda/arithmetic.hpp"
#include "graph/promotion.hpp"
#include "graph/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr const char* absent = "lib::Absent{}";

const char* spelt(bool truth) { return truth ? "true" : "false"; }

}  // namespace

StridedArray with_unit_axis(StridedArray array, int axis) {
  array.shape = graph::with_new_axis(array.shape, axis);
  array.strides = graph::with_extent(graph::with_new_axis(array.strides, axis), axis, 0);
  return array;
}

std::map<std::string, StridedArray> arrays_by_query(const Attention& work) {
  std::map<std::string, StridedArray> arrays;
  const auto add = [&](const char* name, const StridedArray& array, int64 width) {
    arrays[name] = spread_to(array, graph::with_extent(work.queries->shape, 3, width));
  };
  if (work.bias) add("bias", *work.bias, work.capacity());
  if (work.bits) add("bits", *work.bits, divide_up<int64>(work.capacity(), 32));
  if (work.sinks)
    add("sinks", with_unit_axis(with_unit_axis(with_unit_axis(*work.sinks, 0), 2), 3), 1);
  if (work.results[0]) add("lse", with_unit_axis(*work.results[0], 3), 1);
  if (work.results[1]) add("residual", with_unit_axis(*work.results[1], 3), 1);
  return arrays;
}

AttentionWriter::AttentionWriter(const Attention& work, const AttentionTiling& tile,
                                 const Machine& machine, bool by_keys)
    : work_(work), tile_(tile), machine_(machine), by_keys_(by_keys), writer_(machine) {
  if (rows() + columns() >= 1 << 30) {
    throw_error(Error::Kind::value,
                "attention on a GPU takes fewer than 2^30 queries and keys in all, got ",
                rows() + columns());
  }
}

int64 AttentionWriter::rows() const {
  return by_keys_ ? work_.capacity() : work_.queries->shape[2];
}
int64 AttentionWriter::columns() const {
  return by_keys_ ? work_.queries->shape[2] : work_.capacity();
}

std::string AttentionWriter::small(const std::string& name, int64 value) {
  return join("static_cast<int>(", parameters().integer(name, value), ")");
}

std::vector<std::string> AttentionWriter::extents(const std::string& name,
                                                  const StridedArray& array) {
  std::vector<std::string> all;
  for (const int64 extent : array.shape) {
    all.push_back(parameters().integer(join(name, "_extent", all.size()), extent));
  }
  return all;
}

void AttentionWriter::pipeline(const std::string& name, const StridedArray& whole, bool held) {
  const StridedArray array = held ? with_packed_heads(whole, tile_.packed_heads).value() : whole;
  const int height = held ? tile_.rows : tile_.keys;
  names_ += ", const auto& " + name;
  if (!held && work_.page_table) {
    writer_.add_argument(array.dtype, height, padded(array), view(name, array), "ByThreads{}");
  } else {
    writer_.add_array(name, array, extents(name, array), height, padded(array), Traffic::load);
  }
  if (held && tile_.held_stages > 0) writer_.fix_stages(tile_.held_stages);
}

std::string AttentionWriter::pipeline_row(const std::string& name,
                                          const std::optional<StridedArray>& array) {
  if (!array) return absent;
  const StridedArray row = with_unit_axis(*array, 2);
  names_ += ", const auto& " + name;
  writer_.add_array(name, row, extents(name, row), 1, tile_.keys, Traffic::load);
  return name;
}

std::string AttentionWriter::target(const std::string& name, const StridedArray& whole) {
  const StridedArray array = with_packed_heads(whole, tile_.packed_heads).value();
  if (array.dtype == DType::boolean) {
    // A pointer to bools is declared as one to bytes, and a store to those would truncate.
    const std::string bools =
        join("reinterpret_cast<bool*>(", writer_.pointer(name, array, true), ")");
    return writer_.view(name, bools, array, extents(name, array));
  }
  const auto by_tma =
      writer_.tma_store(name, array, extents(name, array), tile_.rows, padded(array));
  return by_tma ? *by_tma : view(name, array, true);
}

std::string AttentionWriter::view(const std::string& name, const std::optional<StridedArray>& array,
                                  bool writable) {
  if (!array) return absent;
  return writer_.view(name, writer_.pointer(name, *array, writable), *array, extents(name, *array));
}

std::string AttentionWriter::rows_view(const std::string& name,
                                       const std::optional<StridedArray>& array, bool writable) {
  return view(name, array ? with_packed_heads(*array, tile_.packed_heads) : array, writable);
}

std::string AttentionWriter::order() {
  const int64 heads = (by_keys_ ? work_.keys : work_.queries)->shape[1] / tile_.packed_heads;
  const int64 tiles = divide_up<int64>(rows() * tile_.packed_heads, tile_.rows);
  const int64 count = work_.queries->shape[0] * heads * tiles * tile_.parts;
  const bool paired = (work_.causal || work_.squares) && work_.window == 0 && tiles > 1 &&
                      count > machine_.multiprocessors;
  blocks_ = paired ? divide_up<int64>(count, 2) : count;
  const std::vector<std::string> members = {
      parameters().integer("count", count),
      parameters().divisor("heads", heads),
      parameters().divisor("tiles", tiles),
      parameters().divisor("parts", tile_.parts),
      parameters().divisor("group", work_.group() / tile_.packed_heads),
      parameters().integer("paired", paired ? 1 : 0)};
  return join("lib::AttentionOrder{", comma_separated(members), "}");
}

std::string AttentionWriter::limits() {
  if (const auto& intervals = by_keys_ ? work_.key_intervals : work_.query_intervals) {
    const std::string own =
        view("intervals", spread_to(with_unit_axis(with_unit_axis(*intervals, 0), 0),
                                    {1, work_.queries->shape[1], rows(), 2}));
    return join("lib::Intervals<decltype(", own, ")>{", own, "}");
  }
  const std::vector<std::string> members = {
      small("queries", work_.queries->shape[2]), small("keys", work_.capacity()),
      work_.before() ? small("before", *work_.before()) : "0",
      work_.after() && !work_.causal ? "static_cast<int>(p.before)" : "0",
      view("lengths", work_.key_lengths)};
  return join("lib::Band<", spelt(work_.before().has_value()), ", ",
              spelt(work_.after().has_value()), ", ", spelt(tile_.packed_heads > 1), ", decltype(",
              members.back(), ")>{", comma_separated(members), "}");
}

std::string AttentionWriter::mask() {
  const bool aligned = work_.needs_aligned_tiles() || by_keys_;
  std::string text = join("lib::mask_of<", spelt(aligned), ">(", limits());
  if (const auto& squares = by_keys_ ? work_.key_squares : work_.squares) {
    const Dims& heads = work_.queries->shape;
    const auto count = [](int64 extent) { return divide_up<int64>(extent, mask_square); };
    std::optional<StridedArray> bits = by_keys_ ? work_.key_bits : work_.bits;
    if (bits)
      bits = spread_to(*bits, {heads[0], heads[1], rows(), divide_up<int64>(columns(), 32)});
    text +=
        ", lib::StoredMask{" +
        view("squares", spread_to(*squares, {heads[0], heads[1], count(rows()), count(columns())}));
    text += ", " + rows_view("bits", bits) + "}";
  }
  return text + ")";
}

StridedArray AttentionWriter::as_scores_lie(const StridedArray& array) const {
  return by_keys_ ? array.permuted({0, 1, 3, 2}) : array;
}

std::string AttentionWriter::score_function() {
  const Program program{work_.steps};
  std::string loads;
  for (std::size_t slot = 0; slot < program.inputs.size(); ++slot) {
    const StridedArray x = as_scores_lie(program.inputs[slot]);
    loads += join("          const auto x", slot, " = lib::load_for_scores<",
                  spelt(x.strides[2] != 0), ", ", spelt(x.strides[3] != 0), ">(block, ",
                  view(join("x", slot), x), ", product, at, stop);\n");
  }
  const Arithmetic arithmetic(program, parameters(), "", "");
  std::vector<int> steps(program.steps.size());
  std::iota(steps.begin(), steps.end(), 0);
  const std::vector<Leaf> leaves = arithmetic.leaves(steps);
  std::string names;
  for (const Leaf& leaf : leaves) names += ", " + leaf.name;
  std::vector<std::string> functions;
  for (const Output& output : program.outputs) {
    functions.push_back(
        join("[&](const auto& block, const auto& product, const auto& at, auto stop) {\n", loads,
             "          return map(",
             arithmetic.function(leaves, steps, {Arithmetic::value(output.step)}), names,
             ");\n        }"));
  }
  functions.resize(2, absent);
  return join("lib::ScoreFunction{", comma_separated(functions), "}");
}

std::string AttentionWriter::scores() {
  const DType type = graph::compute_type(work_.dtype());
  std::vector<std::string> members = {parameters().scalar(*work_.scale, type), absent, absent};
  if (work_.softcap) {
    members[1] = join("lib::SoftCap<", type_name(type), ", ", spelt(size_of(work_.dtype()) == 2),
                      ">{", parameters().scalar(*work_.softcap, type), "}");
  }
  if (work_.function) members[1] = score_function();
  if (work_.bias)
    members[2] = rows_view("bias", as_scores_lie(spread_to(*work_.bias, work_.scores_shape())));
  return join("lib::Scores{", comma_separated(members), "}");
}

std::string AttentionWriter::dropout() {
  if (!work_.dropout) return absent;
  const DType type = graph::compute_type(work_.dtype());
  const std::vector<std::string> members = {
      parameters().scalar(*work_.dropout, type),
      work_.seed ? "*" + writer_.pointer("seed", *work_.seed)
                 : parameters().scalar(*work_.seed_number, DType::int64),
      parameters().scalar(*work_.offset, DType::int64),
      parameters().integer("all_heads", work_.queries->shape[1]),
      parameters().integer("queries", work_.queries->shape[2]),
      parameters().integer("keys", work_.capacity())};
  return join("lib::Dropout<", type_name(type), ">{", comma_separated(members), "}");
}

GpuCode AttentionWriter::finish(const std::string& entry, const std::string& header,
                                const std::string& call) && {
  writer_.keep_languages_rules();
  return std::move(writer_).finish(entry, {header},
                                   join("[&](auto block", names_, ") {\n    ", call, "\n  }"),
                                   tile_.threads, blocks_);
}

}  // namespace tilery::detail::emitter
