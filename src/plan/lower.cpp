// Turns uses into steps. Views leave only strides behind, and concatenations a choice by position.
#include "plan/lower.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "graph/family.hpp"
#include "graph/liveness.hpp"
#include "graph/views.hpp"
#include "plan/axes.hpp"
#include "plan/program_builder.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;
using Use = FusionGroup::Use;
using Stores = std::vector<FusionGroup::Store>;

/// Positions along the rows are a step of their own, which schedules for rows serve at any
/// alignment. A pointwise program that counts along its last axis alone, as the gradient of cross
/// entropy does, is given such rows.
void count_along_rows(Program& program) {
  // Random numbers need to know which positions are aligned, and only a coordinate says so.
  if (std::ranges::count(program.steps, Pointwise::philox, &Step::pointwise) != 0) return;
  const auto step = std::ranges::find(program.steps, Step::Kind::coordinate, &Step::kind);
  if (std::ranges::count(program.steps, Step::Kind::coordinate, &Step::kind) != 1 ||
      step->type != DType::int64 || program.has(Step::Kind::bounded_load) ||
      program.has(Step::Kind::lookup) || program.shape.empty()) {
    return;
  }
  const int parallel = program.is_pointwise() ? program.shape.size() - 1 : program.parallel_rank;
  Dims counting = row_major_strides(program.shape);
  std::fill_n(counting.begin(), parallel, 0);
  const int slot = step->slot;
  if (program.inputs[slot].offset != 0 || program.inputs[slot].strides != counting) return;
  program.parallel_rank = parallel;
  *step = {.kind = Step::Kind::position, .type = DType::int64};
  program.inputs.erase(program.inputs.begin() + slot);
  for (Step& other : program.steps) other.slot -= other.has_input() && other.slot > slot ? 1 : 0;
}

class Lowering {
 public:
  Lowering(const LoweringContext& context, const FusionGroup& group, const Dims& shape)
      : context_(context),
        group_(group),
        extents_(group.domain.extents()),
        builder_(context.name, shape),
        steps_(group.uses.size(), -1) {}

  std::optional<Stage> run(Stores stores) && {
    for (FusionGroup::Store& store : stores) store.use = without_final_cast(store);
    std::vector<int> needed = needed_by(stores);
    std::ranges::stable_partition(needed, [&](int use) { return is_call(use); });
    for (const int use : needed) steps_[use] = step_of(group_.uses[use]);
    for (const auto& [use, to, map, summed] : stores) {
      builder_.store(to.viewed(extents_, group_.domain[map]), steps_[use], summed);
    }
    if (!is_call(needed.front())) {
      const bool folds = group_.reduces || group_.ordered;
      stage_.program =
          std::move(builder_).finish(folds ? group_.domain.reduced() : 0, group_.ordered);
      count_along_rows(stage_.program);
      return std::move(stage_);
    }
    const Use& call = group_.uses[needed.front()];
    Program& program = stage_.program = std::move(builder_).unarranged();
    program.call = call_of(call.node);
    const IndexMap& map = group_.domain[call.map];
    std::optional<bool> fits = program.call->family->arrange(program, map);
    if (!fits) {
      const int rank = context_.graph.nodes[call.node].shape.size();
      fits = program.steps.size() == 1 && program.outputs.size() == 1 &&
             ResultAxes(program, map).keep_whole(graph::every_axis(rank));
    }
    return *fits ? std::optional(std::move(stage_)) : std::nullopt;
  }

 private:
  [[nodiscard]] const Graph::Vertex& vertex(int use) const {
    return context_.graph.nodes[group_.uses[use].node];
  }
  [[nodiscard]] bool is_call(int use) const {
    return group_.uses[use].computed && vertex(use).kind == Kind::call;
  }
  [[nodiscard]] const StridedArray& home_of(int node) const {
    return context_.partition.homes[node].value();
  }

  /// The use to write for a store. A last cast to the array's dtype is left to the store itself.
  [[nodiscard]] int without_final_cast(const FusionGroup::Store& store) const {
    const Graph::Vertex& node = vertex(store.use);
    const bool repeats = !store.summed && group_.uses[store.use].computed &&
                         node.kind == Kind::cast && node.storage == store.to.dtype;
    return repeats ? group_.uses[store.use].operands[0] : store.use;
  }

  /// The uses that the stores depend on, in the order of the graph.
  [[nodiscard]] std::vector<int> needed_by(const Stores& stores) const {
    std::vector<int> order(group_.uses.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int use) { return group_.uses[use].node; });
    std::vector<int> places(order.size());
    for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
    const auto placed = [&](std::vector<int> uses) {
      for (int& use : uses) use = use < 0 ? use : places[use];
      return uses;
    };
    std::vector<int> roots;
    for (const FusionGroup::Store& store : stores) roots.push_back(store.use);
    const std::vector<bool> live = live_items(order.size(), placed(roots), [&](int place) {
      return placed(group_.uses[order[place]].operands);
    });
    std::erase_if(order, [&](int use) { return !live[places[use]]; });
    return order;
  }

  Call call_of(int index) {
    const Graph::Vertex& node = context_.graph.nodes[index];
    Call call{node.family, node.attributes};
    for (const int operand : array_operands(context_.graph, node)) {
      const NodeLayout& layout = context_.layouts[operand];
      const Dims& shape = context_.graph.nodes[operand].shape;
      StridedArray array = home_of(layout.base);
      array.strides = layout.strides;
      array.offset += layout.offset;
      call.operands.push_back(array.viewed(shape, IndexMap::identity(shape)));
    }
    for (const int operand : node.operands) {
      const Graph::Vertex& number = context_.graph.nodes[operand];
      if (number.kind == Kind::scalar)
        call.scalars.push_back(slot_of({number.slot, number.value, number.type}));
    }
    const auto read = context_.partition.results.find(index);
    if (read == context_.partition.results.end()) return call;
    for (const int result : read->second) {
      const auto number = static_cast<std::size_t>(context_.graph.nodes[result].axis);
      call.results.resize(std::max(call.results.size(), number));
      call.results[number - 1] = home_of(result);
    }
    return call;
  }

  int slot_of(const ScalarSource& source) {
    const auto [known, fresh] =
        slots_.try_emplace({source.slot, source.value.kind(), bits_of(source.value), source.type},
                           stage_.scalars.size());
    if (fresh) stage_.scalars.push_back(source);
    return known->second;
  }

  int scalar(const ScalarSource& source) {
    return builder_.add({.kind = Step::Kind::scalar, .type = source.type, .slot = slot_of(source)});
  }

  int load(const Use& use) {
    const Graph::Vertex& node = context_.graph.nodes[use.node];
    const StridedArray& home = home_of(use.node);
    const StridedArray array = home.viewed(extents_, group_.domain[use.map]);
    const auto offsets = [](const StridedArray& x) {
      const Reach reach = reach_of(x.shape, x.strides);
      return Reach{x.offset + reach.begin, x.offset + reach.end};
    };
    const Reach range = offsets(home);
    if (offsets(array).begin >= range.begin && offsets(array).end <= range.end) {
      return builder_.read({.type = node.type}, array);
    }
    return builder_.read({.kind = Step::Kind::bounded_load, .type = node.type, .range = range},
                         array);
  }

  /// The narrowest type that holds each coordinate of `map` along an axis, with room to spare for
  /// the lanes that lie past the edge of a tile.
  [[nodiscard]] DType coordinate_type(const IndexMap& map, int axis) const {
    constexpr std::int64_t limit = std::int64_t{1} << 30;
    const Reach reached = map.reach(extents_, axis);
    return reached.begin > -limit && reached.end < limit ? DType::int32 : DType::int64;
  }

  int coordinate(const IndexMap& map, int axis, DType type) {
    const Dims unit =
        graph::with_extent(Dims::filled(static_cast<int>(map.origin.size()), 0), axis, 1);
    const StridedArray counter{
        .dtype = coordinate_type(map, axis), .strides = unit, .buffer = no_memory};
    return builder_.read({.kind = Step::Kind::coordinate, .type = type},
                         counter.viewed(extents_, map));
  }

  int choose_part(const Use& use) {
    const Graph::Vertex& node = context_.graph.nodes[use.node];
    const IndexMap& map = group_.domain[use.map];
    const DType type = coordinate_type(map, node.axis);
    int chosen = -1;
    std::int64_t start = 0;
    for (std::size_t i = 0; i < use.operands.size(); ++i) {
      const int part = use.operands[i];
      if (part >= 0 && chosen >= 0) {
        const int place = coordinate(map, node.axis, type);
        const int earlier = builder_.apply(Pointwise::less, place, scalar({-1, start, type}));
        chosen = builder_.apply(Pointwise::select, earlier, chosen, steps_[part]);
      } else if (part >= 0) {
        chosen = steps_[part];
      }
      start += context_.graph.nodes[node.operands[i]].shape[node.axis];
    }
    // A concatenation in a part of another may be reached only where its value is discarded.
    return chosen >= 0 ? chosen : builder_.constant(0, node.type);
  }

  int step_of(const Use& use) {
    if (!use.computed) return load(use);
    const Graph::Vertex& node = context_.graph.nodes[use.node];
    const Domain& domain = group_.domain;
    if (node.kind == Kind::concat) return choose_part(use);
    Step step{.type = node.type};
    std::ranges::transform(use.operands, step.args.begin(),
                           [&](int operand) { return steps_[operand]; });
    switch (node.kind) {
      case Kind::length:
        if (group_.reduces && domain.size(domain.reduced()) == node.value.integer()) {
          step.kind = Step::Kind::length;
          break;
        }
        [[fallthrough]];
      case Kind::scalar:
        return scalar({node.slot, node.value, node.type});
      case Kind::call:
        step.kind = Step::Kind::result;
        break;
      case Kind::position:
        return coordinate(domain[use.map], 0, node.type);
      case Kind::constant:
        step.kind = Step::Kind::constant;
        step.constant = number_of(node.value, node.type);
        break;
      case Kind::pointwise:
        step.kind = Step::Kind::pointwise;
        step.pointwise = node.pointwise;
        break;
      case Kind::cast:
        if (node.storage == vertex(use.operands[0]).type) return step.args[0];
        step.kind = Step::Kind::cast;
        step.through = node.storage;
        break;
      case Kind::bitcast:
        step.kind = Step::Kind::bitcast;
        step.from = vertex(use.operands[0]).storage;
        step.through = node.storage;
        break;
      case Kind::check:
        step.kind = Step::Kind::check;
        step.slot = static_cast<int>(node.attributes[0]);
        step.range = {node.attributes[1], node.attributes[2]};
        break;
      case Kind::reduce:
      case Kind::scan:
        step.kind = node.kind == Kind::scan ? Step::Kind::scan : Step::Kind::reduce;
        step.reduction = node.reduction;
        break;
      case Kind::lookup: {
        const StridedArray& table = home_of(node.operands[0]);
        step.kind = Step::Kind::lookup;
        step.range = {0, table.shape[node.axis]};
        step.stride = table.strides[node.axis];
        return builder_.read(step, table.viewed(extents_, domain[use.map].then(node.map)));
      }
      default:
        return step.args[0];
    }
    return builder_.add(step);
  }

  const LoweringContext& context_;
  const FusionGroup& group_;
  const Dims& extents_;
  ProgramBuilder builder_;
  std::vector<int> steps_;  ///< Of each use.
  std::map<std::tuple<int, Scalar::Kind, std::int64_t, DType>, int> slots_;
  Stage stage_;
};

}  // namespace

std::optional<std::vector<Stage>> lower(const LoweringContext& context, const FusionGroup& group) {
  const bool folds = group.reduces || group.ordered;
  std::map<unsigned long, Stores> by_idle_axes;
  for (const FusionGroup::Store& store : group.stores) {
    by_idle_axes[folds ? 0 : group.domain.idle(store.map).to_ulong()].push_back(store);
  }
  std::vector<Stage> stages;
  for (auto& [idle, stores] : by_idle_axes) {
    Dims shape = group.domain.extents();
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (Domain::AxisSet(idle)[axis]) shape[axis] = 1;
    }
    std::optional<Stage> stage = Lowering(context, group, shape).run(std::move(stores));
    if (!stage) return std::nullopt;
    stages.push_back(std::move(*stage));
  }
  return stages;
}

}  // namespace tilery::detail
