#include "cuda/pipeline.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cuda/arithmetic.hpp"
#include "cuda/views.hpp"
#include "cuda/weights.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

bool has_contiguous_rows(const StridedArray& array) {
  const int last = array.shape.size() - 1;
  return array.strides[last] == 1 || array.shape[last] == 1;
}

/// The most bytes, up to 16, of which every row's address is a multiple.
std::int64_t row_alignment(const StridedArray& array) {
  std::int64_t bytes = array.start_alignment();
  for (int axis = 0; axis + 1 < array.shape.size(); ++axis) {
    if (array.shape[axis] > 1) bytes = std::gcd(bytes, array.strides[axis] * size_of(array.dtype));
  }
  return bytes;
}

}  // namespace

int stages_that_fit(const Machine& machine, int stage_bytes, bool warpgroups) {
  constexpr int scratch_bytes = 33 * 1024;
  const int room = machine.shared_bytes - (warpgroups ? 0 : scratch_bytes);
  return std::min((room - pipeline_overhead(machine.compute_capability == 90)) / stage_bytes,
                  max_stages);
}

bool suits_tma(const StridedArray& array) {
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    const bool too_long = array.shape[axis] > 1 << 30 || array.strides[axis] >= int64{1} << 36;
    if (array.shape[axis] > 1 && (too_long || array.strides[axis] <= 0)) return false;
  }
  return array.shape.size() <= 5 && has_contiguous_rows(array) && row_alignment(array) == 16;
}

bool is_copied_singly(const StridedArray& array) {
  const int size = size_of(array.dtype);
  return size < 4 &&
         (!has_contiguous_rows(array) ||
          std::gcd(row_alignment(array), array.shape.back() * size) < 4) &&
         !suits_tma(array);
}

std::string PipelineWriter::pointer(const std::string& name, const StridedArray& array,
                                    bool writable) {
  return parameters().pointer(name, (writable ? "" : "const ") + stored_type(array.dtype), array);
}

std::string PipelineWriter::view(const std::string& name, const std::string& data,
                                 const StridedArray& array,
                                 const std::vector<std::string>& extents) {
  const bool contiguous = has_contiguous_rows(array);
  std::vector<std::string> strides;
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    strides.push_back(axis + 1 == array.shape.size() && contiguous
                          ? "Int<1>{}"
                          : parameters().integer(join(name, "_stride", axis), array.strides[axis]));
  }
  const int vector = 16 / size_of(array.dtype);
  const bool aligned = contiguous && row_alignment(array) == 16;
  const bool divisible = aligned && array.shape[array.shape.size() - 1] % vector == 0;
  return join("promised<", aligned ? vector : 1, ", ", divisible ? vector : 1, ">(", data,
              ", make_layout(tilery::make_tuple(", comma_separated(extents),
              "), tilery::make_tuple(", comma_separated(strides), ")))");
}

std::string PipelineWriter::chained_view(const std::string& name, const std::string& data,
                                         const Side& rows, const Side& columns) {
  include("transform/as_matrix");
  return emitter::chained_view(name, data, rows, columns, parameters());
}

void PipelineWriter::include(const std::string& header) {
  const std::string line = join("#include <tilery/", header, ".hpp>\n");
  if (includes_.find(line) == std::string::npos) includes_ += line;
}

void PipelineWriter::add_argument(DType dtype, int rows, int columns, const std::string& view,
                                  const std::string& copier) {
  last_bytes_ = Panels{rows, columns * size_of(dtype)}.slot_bytes();
  kernel_.stage_bytes += last_bytes_;
  arguments_.push_back(join("pipelined_load<", rows, ", ", columns, ">(", view, ", ", copier, ")"));
}

void PipelineWriter::fix_stages(int stages) {
  kernel_.stage_bytes -= last_bytes_;
  kernel_.fixed_bytes += stages * last_bytes_;
  arguments_.back() = join("with_stages<", stages, ">(", arguments_.back(), ")");
}

void PipelineWriter::add_array(const std::string& name, const StridedArray& array,
                               const std::vector<std::string>& extents, int rows, int columns,
                               Traffic traffic, bool as_tf32, bool padded) {
  std::string copier = "ByThreads{}";
  if (suits_tma(array) &&
      tma_supports(machine_.compute_capability, size_of(array.dtype), array.shape.size(),
                   array.shape.data(), array.strides.data())) {
    const bool multicast = traffic == Traffic::multicast;
    const bool whole = padded || multicast;
    const auto box = static_cast<int>(whole ? rows : std::min<int64>(rows, array.shape.end()[-2]));
    const std::string map = add_map(array, {box, columns * size_of(array.dtype)}, traffic, as_tf32);
    copier = whole ? join("ByTma<true, ", multicast ? "true" : "false", ">{", map, "}")
                   : join("ByShortTma{{", map, "}, static_cast<int>(",
                          parameters().integer(name + "_box", box), ")}");
    if (multicast) kernel_.cluster = 2;
  }
  add_argument(array.dtype, rows, columns, view(name, pointer(name, array), array, extents),
               copier);
}

std::optional<std::string> PipelineWriter::tma_store(const std::string& name,
                                                     const StridedArray& array,
                                                     const std::vector<std::string>& extents,
                                                     int rows, int columns) {
  if (!machine_.has_warpgroups_for(array.dtype) || !suits_tma(array) ||
      array.shape.back() % 8 != 0 || kernel_.maps.size() == most_maps) {
    return std::nullopt;
  }
  return tma_output(name, array, extents, rows, columns);
}

std::string PipelineWriter::tma_output(const std::string& name, const StridedArray& array,
                                       const std::vector<std::string>& extents, int rows,
                                       int columns) {
  return join("tma_store<", rows, ", ", columns, ">(",
              view(name, pointer(name, array, true), array, extents), ", ",
              add_map(array, output_box, Traffic::store), ")");
}

std::string PipelineWriter::add_map(const StridedArray& array, Panels panels, Traffic traffic,
                                    bool as_tf32) {
  Dims strides = array.strides;
  strides[strides.size() - 1] = 1;
  return add_map({array, [=](const Encoders& encode, const void* data) {
                    return describe_tensor(encode.tiled, data, size_of(array.dtype),
                                           array.shape.size(), array.shape.data(), strides.data(),
                                           panels, traffic, as_tf32);
                  }});
}

std::string PipelineWriter::add_map(MapRecipe recipe) {
  kernel_.maps.push_back(std::move(recipe));
  return join("&maps[", kernel_.maps.size() - 1, "]");
}

void PipelineWriter::prefetch_weights(const Program& program, int64 tiles) {
  emitter::prefetch_weights(kernel_, program, std::min<int64>(tiles, machine_.multiprocessors));
}

GpuCode PipelineWriter::finish(const std::string& entry, const std::vector<std::string>& headers,
                               const std::string& body, int consumers, std::int64_t blocks) && {
  constexpr int producers = 128;
  if (blocks >= int64{1} << 31) {
    throw_error(Error::Kind::value, "the result has ", blocks,
                " tiles, but a GPU takes fewer than 2^31: split the batch");
  }
  for (const std::string& header : headers) include(header);
  const std::string maps =
      join(", const __grid_constant__ Array<TensorMap, ", kernel_.maps.size(), "> maps");
  std::string arguments;
  for (const std::string& argument : arguments_) arguments += ",\n    " + argument;
  kernel_.entry = entry;
  kernel_.threads = consumers + producers;
  kernel_.source =
      join(includes_, kernel_namespaces, parameters().declaration(),
           "\nextern \"C\" __global__ void __launch_bounds__(", kernel_.threads, ", 1) ",
           kernel_.entry, "(const __grid_constant__ Parameters p", kernel_.maps.empty() ? "" : maps,
           ") {\n", kernel_.opening, "  const auto body = ", body, ";\n  run_pipelined<", consumers,
           fenced_ ? ", true" : ", false", ">(body", arguments, ");\n}\n");
  const std::int64_t most = std::min<std::int64_t>(blocks, machine_.multiprocessors);
  kernel_.grids = {{static_cast<uint32>(std::max<std::int64_t>(most / kernel_.cluster, 1)), 1, 1}};
  return std::move(kernel_);
}

}  // namespace tilery::detail::emitter
