#include "cuda/batch.hpp"

#include <limits>

#include "cuda/emit.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

/// What every GPU and driver lets a kernel take.
constexpr std::size_t most_parameter_words = 512;
/// A larger member gains nothing, and this keeps a batch's blocks within a grid.
constexpr std::int64_t most_elements = std::int64_t{1} << 26;

std::size_t capacity_for(const Parameters& parameters) {
  return most_parameter_words / (parameters.words() + 1);
}

const GpuCode& code_of(const Launch& launch) { return dynamic_cast<const GpuCode&>(*launch.code); }

}  // namespace

std::optional<Launch> batch_member(const Program& program) {
  if (program.call || !program.is_pointwise() || program.shape.size() > 1 ||
      element_count(program.shape) > most_elements) {
    return std::nullopt;
  }
  const std::optional<Tiling> tiling = batched_tiling(program, matrix_of(program));
  return tiling ? std::optional(emit(program, *tiling)) : std::nullopt;
}

std::size_t batch_capacity(const Launch& member) {
  return capacity_for(code_of(member).parameters);
}

Launch batch_of(std::span<const Launch> members, std::span<const int> first_scalars) {
  GpuCode code = code_of(members.front());
  const std::size_t capacity = batch_capacity(members.front());
  code.parameters = {};
  Launch launch{"batch", join(members.size(), " updates, ", members.front().configuration),
                code.entry};
  std::int64_t blocks = 0;
  for (std::size_t i = 0; i < capacity; ++i) {
    const std::size_t own = std::min(i, members.size() - 1);
    code.parameters.integer(join("first", i),
                            i == own ? blocks : std::numeric_limits<std::int64_t>::max());
    code.parameters.append(code_of(members[own]).parameters, first_scalars[own]);
    if (i != own) continue;
    const auto& [reads, writes, bytes] = members[i].footprint;
    launch.footprint.reads.insert(launch.footprint.reads.end(), reads.begin(), reads.end());
    launch.footprint.writes.insert(launch.footprint.writes.end(), writes.begin(), writes.end());
    launch.footprint.bytes += bytes;
    blocks += members[i].grids[0][0];
  }
  launch.grids = code.grids = {{static_cast<std::uint32_t>(blocks), 1, 1}};
  launch.code = std::make_shared<const GpuCode>(std::move(code));
  return launch;
}

void define_batch(GpuCode& code, std::string name, std::string_view includes,
                  std::string_view body) {
  code.entry = std::move(name);
  code.source =
      join("#include <tilery/fusion/batch.hpp>\n", includes, kernel_namespaces,
           code.parameters.declaration(), "\nextern \"C\" __global__ void __launch_bounds__(",
           code.threads, ") ", code.entry, "(const __grid_constant__ Batch<Parameters, ",
           std::max<std::size_t>(capacity_for(code.parameters), 1),
           "> batch) {\n  const auto& member = batch.own();\n  const Parameters& p = "
           "member.parameters;\n",
           body, "}\n");
}

}  // namespace tilery::detail::emitter
