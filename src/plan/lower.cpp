// Turns uses into steps. Equal steps and operands are shared, and views leave only strides behind.
#include "plan/lower.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <map>
#include <numeric>

#include "graph/contractions.hpp"
#include "plan/axes.hpp"
#include "plan/box.hpp"

namespace tilery::detail {
namespace {

static_assert(graph::largest_head <= largest_head, "the back ends must take every head size");

using Kind = Operation::Kind;
using Key = std::vector<std::int64_t>;

Key key_of(auto... fields) { return {static_cast<std::int64_t>(fields)...}; }

/// The index of `item` in `items`, to which it is added if `key` is new.
template <class T>
int intern(std::map<Key, int>& known, Key key, std::vector<T>& items, const T& item) {
  const auto [entry, fresh] = known.try_emplace(std::move(key), items.size());
  if (fresh) items.push_back(item);
  return entry->second;
}

std::string identifier(std::string_view name) {
  constexpr std::size_t longest = 64;
  std::string text(name.substr(0, longest));
  std::ranges::replace_if(
      text, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  return text.empty() ? "unnamed" : text;
}

bool is_product(const FusionGroup& group, const FusionGroup::Use& use) {
  return use.computed && use.node == group.product;
}

class Lowering {
 public:
  Lowering(const LoweringContext& context, const FusionGroup& group)
      : context_(context), group_(group), steps_(group.uses.size(), -1) {}

  ProgramCall run(std::vector<FusionGroup::Store> stores) && {
    for (FusionGroup::Store& store : stores) store.use = without_final_cast(store);
    std::vector<int> needed = needed_by(stores);
    std::ranges::stable_partition(needed,
                                  [&](int use) { return is_product(group_, group_.uses[use]); });
    for (const int use : needed) steps_[use] = step_of(group_.uses[use]);
    for (const auto& [use, to, map, summed] : stores) {
      call_.program.outputs.push_back({operand_of(to, group_.domain[map]), steps_[use], summed});
    }
    call_.program.name = identifier(context_.name);
    return std::move(call_);
  }

 private:
  [[nodiscard]] const Graph::Vertex& vertex(int use) const {
    return context_.graph.nodes[group_.uses[use].node];
  }

  /// A store converts anyway.
  [[nodiscard]] int without_final_cast(const FusionGroup::Store& store) const {
    const Graph::Vertex& node = vertex(store.use);
    const bool repeats = !store.summed && group_.uses[store.use].computed &&
                         node.kind == Kind::cast && node.storage == store.to.dtype;
    return repeats ? group_.uses[store.use].operands[0] : store.use;
  }

  /// In the order of the graph.
  [[nodiscard]] std::vector<int> needed_by(std::span<const FusionGroup::Store> stores) const {
    std::vector<int> order(group_.uses.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int use) { return group_.uses[use].node; });
    std::vector<bool> needed(order.size());
    for (const FusionGroup::Store& store : stores) needed[store.use] = true;
    for (auto use = order.rbegin(); use != order.rend(); ++use) {
      for (const int operand : group_.uses[*use].operands) {
        if (operand >= 0 && needed[*use]) needed[operand] = true;
      }
    }
    std::erase_if(order, [&](int use) { return !needed[use]; });
    return order;
  }

  /// With all of the domain's axes as kept ones, until `arrange_axes` sorts them out.
  [[nodiscard]] Operand operand_of(const Placement& place, const IndexMap& map) const {
    const Dims strides = map.strides(place.strides);
    const std::int64_t offset = place.offset + map.offset(place.strides);
    const auto alignment =
        std::gcd(context_.alignments[place.buffer], offset * size_of(place.dtype));
    return {place.dtype,
            place.buffer,
            offset,
            static_cast<int>(alignment),
            {strides.begin(), strides.end()},
            {}};
  }

  int input_of(int node, const IndexMap& map, bool table) {
    const Operand operand = operand_of(context_.homes[node].value(), map);
    Key key = key_of(operand.buffer, operand.offset, table);
    key.insert(key.end(), operand.kept.begin(), operand.kept.end());
    return intern(inputs_, std::move(key), call_.program.inputs, operand);
  }

  int add(const Step& step) {
    return intern(distinct_,
                  key_of(step.kind, step.type, step.args[0], step.args[1], step.args[2], step.slot,
                         step.pointwise, step.reduction, step.through,
                         std::bit_cast<std::int64_t>(step.constant), step.extent, step.stride),
                  call_.program.steps, step);
  }

  [[nodiscard]] Factor factor_of(int node) const {
    const NodeFacts& facts = context_.facts[node];
    const Placement& home = context_.homes[facts.base].value();
    const Dims& shape = context_.graph.nodes[node].shape;
    const Operand operand =
        operand_of({home.buffer, home.dtype, facts.strides, home.offset + facts.offset},
                   IndexMap::identity(shape));
    return {operand.dtype, operand.buffer, operand.offset, operand.alignment, shape, operand.kept};
  }

  Contraction contraction_of(const Graph::Vertex& node) {
    const auto factor = [&](int index) { return factor_of(node.operands[index]); };
    const auto& [stride, padding, dilation, tf32, causal] = node.options;
    if (node.kind == Kind::matmul) return Matmul{factor(0), factor(1), tf32};
    if (node.kind == Kind::scatter_add) return ScatterAdd{factor(1), factor(0)};
    if (node.kind == Kind::convolution) {
      return Convolution{factor(0), factor(1), stride, padding, dilation, tf32};
    }
    const auto lengths = node.operands.size() > 4 ? std::optional(factor(4)) : std::nullopt;
    const int scale = slot_of(context_.graph.nodes[node.operands[3]]);
    return Attention{factor(0), factor(1), factor(2), lengths, scale, causal};
  }

  int slot_of(const Graph::Vertex& node) {
    return intern(scalars_, key_of(node.slot, node.value.kind(), bits_of(node.value), node.type),
                  call_.scalars, {node.slot, node.value, node.type});
  }

  int step_of(const FusionGroup::Use& use) {
    const Graph::Vertex& node = context_.graph.nodes[use.node];
    const Domain& domain = group_.domain;
    Step step{.type = node.type};
    if (!use.computed) {
      step.slot = input_of(use.node, domain[use.map], false);
      return add(step);
    }
    for (std::size_t i = 0; i < step.args.size() && use.operands[i] >= 0; ++i) {
      step.args[i] = steps_[use.operands[i]];
    }
    switch (node.kind) {
      case Kind::length:
        if (group_.reduces && domain.size(domain.swept()) == node.value.integer()) {
          step.kind = Step::Kind::length;
          break;
        }
        [[fallthrough]];
      case Kind::scalar:
        step.kind = Step::Kind::scalar;
        step.slot = slot_of(node);
        break;
      case Kind::matmul:
      case Kind::convolution:
      case Kind::attention:
      case Kind::scatter_add:
        step.kind = Step::Kind::product;
        call_.program.contraction = contraction_of(node);
        break;
      case Kind::position:
        step.kind = Step::Kind::position;
        break;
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
      case Kind::reduce:
      case Kind::scan:
        step.kind = node.kind == Kind::scan ? Step::Kind::scan : Step::Kind::reduce;
        step.reduction = node.reduction;
        break;
      case Kind::lookup:
        step.kind = Step::Kind::lookup;
        step.slot = input_of(node.operands[0], domain[use.map].then(node.map), true);
        step.extent = context_.graph.nodes[node.operands[0]].shape[node.axis];
        step.stride = context_.homes[node.operands[0]].value().strides[node.axis];
        break;
      default:
        return step.args[0];
    }
    return add(step);
  }

  const LoweringContext& context_;
  const FusionGroup& group_;
  std::vector<int> steps_;  ///< Of each use.
  std::map<Key, int> distinct_;
  std::map<Key, int> inputs_;
  std::map<Key, int> scalars_;
  ProgramCall call_;
};

}  // namespace

std::optional<std::vector<ProgramCall>> lower(const LoweringContext& context,
                                              const FusionGroup& group) {
  const Domain& domain = group.domain;
  const bool sweeps = group.reduces || group.ordered;
  std::map<unsigned long, std::vector<FusionGroup::Store>> by_idle_axes;
  for (const FusionGroup::Store& store : group.stores) {
    by_idle_axes[sweeps ? 0 : domain.idle(store.map).to_ulong()].push_back(store);
  }
  std::vector<ProgramCall> calls;
  for (auto& [idle, stores] : by_idle_axes) {
    calls.push_back(Lowering(context, group).run(std::move(stores)));
    if (Program& program = calls.back().program; program.contraction) {
      const auto product = std::ranges::find_if(
          group.uses, [&](const FusionGroup::Use& use) { return is_product(group, use); });
      if (!arrange_box(program, domain.extents(), domain[product->map])) return std::nullopt;
      continue;
    }
    Dims extents = domain.extents();
    for (int axis = 0; axis < extents.size(); ++axis) {
      if (Domain::AxisSet(idle)[axis]) extents[axis] = 1;
    }
    arrange_axes(calls.back().program, extents, sweeps ? domain.swept() : 0, group.ordered);
  }
  return calls;
}

ExternalCall lower_external(const LoweringContext& context, int node) {
  ExternalCall call{std::string(context.graph.nodes[node].application->name), {}};
  std::vector<int> operands = context.graph.nodes[node].operands;
  operands.push_back(node);
  for (const int operand : operands) {
    const Graph::Vertex& vertex = context.graph.nodes[operand];
    if (vertex.kind == Kind::scalar) {
      call.operands.emplace_back(ScalarSource{vertex.slot, vertex.value, vertex.type});
    } else {
      call.operands.emplace_back(ExternalCall::Array{vertex.shape, context.homes[operand].value()});
    }
  }
  return call;
}

}  // namespace tilery::detail
