// Chooses the tiles of attention's two backward kernels, and writes them.
#include <algorithm>

#include <tilery/tile/cuda/panels.hpp>

#include "cuda/arithmetic.hpp"
#include "families/attention/cuda_parts.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

/// Rows, columns and threads, from the most to the least work in a step.
constexpr AttentionTiling shapes[] = {{128, 128, 256}, {128, 64, 256}, {128, 32, 256},
                                      {64, 64, 256},   {64, 32, 256},  {32, 32, 128},
                                      {16, 16, 128},   {16, 8, 256}};

/// The tilings that fit, best guess first.
std::vector<AttentionTiling> tilings_for(const Attention& work, const Machine& machine,
                                         bool by_keys) {
  const bool warpgroups = machine.has_warpgroups_for(work.dtype());
  const int widths = padded(*work.keys) + padded(*work.values);
  const int row_bytes = widths * size_of(work.dtype());
  const int statistics_bytes = by_keys ? (work.residual ? 3 : 2) * panel_alignment : 0;
  // Each of these keeps one more tile of scores alive.
  const bool heavy = work.softcap || work.dropout || work.is_natural();
  std::vector<AttentionTiling> found;
  for (AttentionTiling tile : shapes) {
    const int sums = tile.rows * (by_keys ? widths : padded(*work.keys));
    const int scores = tile.rows * tile.keys * (heavy ? 5 : 4) / 2;
    // A thread holds a quarter of a row of statistics.
    const int own = (sums + scores) / tile.threads + (by_keys ? tile.keys / 4 : 0);
    const int words = own * (work.dtype() == DType::float64 ? 2 : 1);
    const bool in_place = warpgroups && tile.rows * 2 == tile.threads;
    if (words > (warpgroups ? 208 : tile.threads > 128 ? 90 : 150)) continue;
    // A second stage of held tiles lets the next assignment start at once.
    for (const int held : {2, 1}) {
      Machine rest = machine;
      rest.shared_bytes -= held * tile.rows * row_bytes;
      tile.held_stages = held;
      if (stages_that_fit(rest, tile.keys * row_bytes + statistics_bytes, in_place) >=
          (tile.rows > 32 || held > 1 ? 2 : 1))
        found.push_back(tile);
    }
  }
  if (found.empty()) {
    found.push_back(shapes[std::size(shapes) - 1]);
    found.back().held_stages = 1;
  }
  return found;
}

GpuCode emit_gradient(const Program& program, const AttentionTiling& tile, const Machine& machine,
                      bool by_keys) {
  const Attention work(program);
  AttentionWriter writer(work, tile, machine, by_keys);
  const auto pair = [&](bool keys) {
    writer.pipeline(keys ? "k" : "q", keys ? *work.keys : *work.queries, keys == by_keys);
    writer.pipeline(keys ? "v" : "dout", keys ? *work.values : *work.cotangent, keys == by_keys);
  };
  pair(by_keys);
  pair(!by_keys);
  const auto statistic = [&](const char* name, const std::optional<StridedArray>& array) {
    return by_keys ? writer.pipeline_row(name, array)
                   : writer.view(name, array ? with_unit_axis(*array, 3) : array);
  };
  std::vector<std::string> rest = {statistic("lse", work.lse), statistic("delta", work.delta),
                                   statistic("residual", work.residual)};
  const auto target = [&](const char* name, const std::optional<StridedArray>& array) {
    rest.push_back(array ? writer.target(name, *array) : "lib::Absent{}");
  };
  if (by_keys) {
    target("dk", work.results[0]);
    target("dv", work.results[1]);
  } else {
    target("dq", program.outputs[0].array);
  }
  const std::vector<std::string> parts = {writer.order(), writer.mask(), writer.scores(),
                                          writer.dropout()};
  std::string call = by_keys ? "lib::KeysGradient{" : "lib::QueriesGradient{";
  for (const std::string& part : parts) call += "\n        " + part + ",";
  call.back() = '}';
  return std::move(writer).finish(
      by_keys ? "tilery_attention_keys_gradient" : "tilery_attention_queries_gradient",
      "kernels/attention_backward",
      join(call, by_keys ? "(block, k, v, q, dout, " : "(block, q, dout, k, v, ",
           comma_separated(rest), ");"));
}

std::string described(const AttentionTiling& tile) {
  return join(tile.rows, "x", tile.keys, tile.held_stages > 1 ? " prefetched" : "");
}

}  // namespace

std::vector<Candidate> attention_gradient_candidates(const Program& program,
                                                     const Machine& machine) {
  constexpr std::size_t most = 4;
  const Attention work(program);
  const std::array both = {tilings_for(work, machine, false), tilings_for(work, machine, true)};
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < std::min(most, std::max(both[0].size(), both[1].size())); ++i) {
    const std::array tiles = {both[0][std::min(i, both[0].size() - 1)],
                              both[1][std::min(i, both[1].size() - 1)]};
    const std::string schedule = "attention gradient";
    const std::string configuration =
        join("queries ", described(tiles[0]), ", keys ", described(tiles[1]));
    const auto launches = [=, keys_wanted = work.results[0] || work.results[1]] {
      std::vector<Launch> all;
      for (int by_keys = 0; by_keys <= (keys_wanted ? 1 : 0); ++by_keys) {
        all.push_back(launch_of(emit_gradient(program, tiles.at(by_keys), machine, by_keys != 0),
                                program, schedule, configuration));
      }
      return all;
    };
    candidates.push_back({schedule, configuration, launches});
  }
  return candidates;
}

}  // namespace tilery::detail::emitter
