// The one backward pass that assigns nodes to kernels.
#include "plan/partition.hpp"

#include <algorithm>
#include <utility>

#include "plan/forwarding.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

/// How many of the latest kernels an unrelated result may join, and how many results each takes.
constexpr int joinable_groups = 8;
constexpr std::size_t joinable_stores = 8;

struct Site {
  int group = 0;
  int use = 0;
};

/// What the users of a node ask of it.
struct Demand {
  std::vector<Site> sites;
  std::vector<Placement> stores;
  int reader = -1;      ///< The latest-opened kernel that reads it from memory.
  bool pinned = false;  ///< It needs a home, whatever its sites do.
  bool viewed = false;  ///< Factors are views of that home, so it must have the node's own strides.
};

class Partitioner {
 public:
  Partitioner(const Graph& graph, std::span<const NodeFacts> facts, int first_temporary,
              bool sums_rows, const std::set<int>& alone)
      : graph_(graph),
        facts_(facts),
        first_temporary_(first_temporary),
        sums_rows_(sums_rows),
        alone_(alone),
        demands_(facts.size()) {
    for (const NodeFacts& known : facts) partition_.homes.push_back(known.memory);
  }

  GraphPartition run(std::span<const Placement> outputs) && {
    for (std::size_t i = 0; i < outputs.size(); ++i) request(graph_.outputs[i], outputs[i], -1);
    for (int node = static_cast<int>(facts_.size()) - 1; node >= 0; --node) visit(node);
    std::ranges::reverse(partition_.groups);
    return std::move(partition_);
  }

 private:
  void request(int node, const Placement& to, int reader) {
    if (element_count(graph_.nodes[node].shape) == 0) return;
    demands_[node].stores.push_back(to);
    demands_[node].reader = std::max(demands_[node].reader, reader);
  }

  void pin(int node, int reader) {
    demands_[node].pinned = true;
    demands_[node].reader = std::max(demands_[node].reader, reader);
  }

  Site site(int group, int node, int map) {
    const auto [use, fresh] = partition_.groups[group].use(node, map);
    if (fresh) demands_[node].sites.push_back({group, use});
    if (fresh && (facts_[node].memory || graph_.nodes[node].kind == Kind::scalar)) {
      ++partition_.groups[group].parameters;
    }
    return {group, use};
  }

  FusionGroup::Use& at(Site site) { return partition_.groups[site.group].uses[site.use]; }

  void load_at(Site site) {
    pin(at(site).node, site.group);
    ++partition_.groups[site.group].parameters;
  }

  bool covers(Site site) {
    const FusionGroup::Use& use = at(site);
    return partition_.groups[site.group].covers(use.node, use.map, facts_[use.node].row_length);
  }

  /// Records that the kernel computes the node, given the map onto its operands.
  void expand(Site user, int map) {
    if (std::exchange(at(user).computed, true)) return;
    const Graph::Vertex& node = graph_.nodes[at(user).node];
    std::span<const int> operands = node.operands;
    if (node.is_contraction()) {
      for (const int factor : operands) {
        if (node.kind == Kind::attention && factor == operands[3]) continue;
        pin(facts_[factor].base, user.group);
        demands_[facts_[factor].base].viewed = true;
      }
      return;
    }
    if (node.kind == Kind::lookup) {
      pin(operands[0], user.group);
      operands = operands.subspan(1);
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const int use = site(user.group, operands[i], map).use;
      at(user).operands[i] = use;
    }
  }

  bool compute(Site site) {
    const std::optional<int> map = partition_.groups[site.group].admit(at(site).node, at(site).map);
    if (map) expand(site, *map);
    return map.has_value();
  }

  /// A site for a node that no suitable kernel uses. With `computed`, it computes the node there.
  Site open(int node, bool computed) {
    const int count = static_cast<int>(partition_.groups.size());
    const int first = std::max(demands_[node].reader + 1, count - joinable_groups);
    for (int index = count - 1; index >= first; --index) {
      FusionGroup& group = partition_.groups[index];
      // An external kernel has no stores.
      if (group.stores.empty() || group.stores.size() >= joinable_stores) continue;
      // Work that has nothing to do with a contraction would only keep it from its epilogue.
      if (facts_[group.root].contraction != facts_[node].contraction) continue;
      const std::optional<int> map = group.align(graph_.nodes[node].shape);
      if (!map || group.is_full() || !group.covers(node, *map, facts_[node].row_length)) continue;
      if (computed && alone_.contains(node)) continue;
      const std::optional<int> inner = computed ? group.admit(node, *map) : map;
      if (!inner) continue;
      const Site joined = site(index, node, *map);
      if (computed) expand(joined, *inner);
      return joined;
    }
    partition_.groups.emplace_back(graph_, node);
    const Site root = site(count, node, 0);
    if (computed) compute(root);
    return root;
  }

  void store_at(Site site) {
    for (const Placement& to : std::exchange(demands_[at(site).node].stores, {})) {
      partition_.groups[site.group].stores.push_back({site.use, to, at(site).map});
    }
  }

  /// Lets a sum down the columns, such as a norm's weight gradient, join a kernel along the rows.
  bool store_as_sum_of_rows(int node) {
    const int count = static_cast<int>(partition_.groups.size());
    const int first = std::max(demands_[node].reader + 1, count - joinable_groups);
    for (int index = count - 1; index >= first; --index) {
      FusionGroup& group = partition_.groups[index];
      if (group.stores.size() >= joinable_stores) continue;
      const auto maps = group.align_sum_of_rows(node);
      if (!maps) continue;
      const int use = site(index, graph_.nodes[node].operands[0], maps->first).use;
      for (const Placement& to : std::exchange(demands_[node].stores, {})) {
        group.stores.push_back({use, to, maps->second, true});
      }
      return true;
    }
    return false;
  }

  void forward_stores(int node) {
    std::erase_if(demands_[node].stores, [&](const Placement& to) {
      const std::vector<Placement> places = forwarded(graph_, node, to);
      for (std::size_t i = 0; i < places.size(); ++i) {
        request(graph_.nodes[node].operands[i], places[i], demands_[node].reader);
      }
      return !places.empty();
    });
  }

  /// Uses a place that the node is written to anyway, if that keeps its values exact.
  void find_home(int index) {
    const Graph::Vertex& node = graph_.nodes[index];
    std::vector<Placement>& stores = demands_[index].stores;
    const IndexMap whole = IndexMap::identity(node.shape);
    const auto exact = std::ranges::find_if(stores, [&](const Placement& to) {
      return to.dtype == node.storage &&
             (!demands_[index].viewed ||
              whole.strides(to.strides) == whole.strides(facts_[index].strides));
    });
    if (exact != stores.end()) {
      partition_.homes[index] = *exact;
      return;
    }
    const Placement home{first_temporary_ + static_cast<int>(partition_.temporaries.size()),
                         node.storage,
                         node.kind == Kind::reshape ? row_major_strides(node.shape)
                                                    : natural_strides(node, facts_[index])};
    partition_.temporaries.push_back(element_count(node.shape) * size_of(node.storage));
    partition_.homes[index] = home;
    request(index, home, -1);
  }

  /// For a kernel that writes only to the node's home, from which its other stores are copied.
  void copy_from_home(int node) {
    Demand& demand = demands_[node];
    find_home(node);
    std::erase_if(demand.stores, [&](const Placement& to) {
      return to.buffer == partition_.homes[node]->buffer &&
             to.offset == partition_.homes[node]->offset;
    });
    if (!demand.stores.empty()) store_at(open(node, false));
  }

  void visit_alone(int node) {
    Demand& demand = demands_[node];
    for (const Site& user : demand.sites) load_at(user);
    if (demand.pinned || demand.stores.size() > 1) {
      copy_from_home(node);
      demand.stores = {*partition_.homes[node]};
    }
    store_at(open(node, true));
  }

  void visit_external(int node) {
    copy_from_home(node);
    for (const int operand : graph_.nodes[node].operands) {
      if (graph_.nodes[operand].kind == Kind::scalar) continue;
      pin(operand, static_cast<int>(partition_.groups.size()));
    }
    partition_.groups.emplace_back(graph_, node);
  }

  /// Computes the node at those of its sites where that is worth it. The others will load it.
  void serve_sites(int node) {
    Demand& demand = demands_[node];
    if (demand.sites.empty()) return;
    const Kind kind = graph_.nodes[node].kind;
    const bool sweeps = kind == Kind::reduce || kind == Kind::scan;
    const bool repeat = graph_.nodes[node].is_view() ||
                        (!sweeps && facts_[node].cost <= cheap_cost) ||
                        (demand.sites.size() == 1 && demand.stores.empty() && !demand.pinned);
    std::ranges::stable_sort(demand.sites, {}, &Site::group);
    for (const Site& user : demand.sites) {
      const bool writes = &user == &demand.sites.back() && user.group > demand.reader;
      const bool computes = (repeat || (writes && covers(user))) && compute(user);
      if (!computes) load_at(user);
    }
  }

  void visit(int node) {
    const Kind kind = graph_.nodes[node].kind;
    Demand& demand = demands_[node];
    if (demand.sites.empty() && demand.stores.empty() && !demand.pinned) return;
    if (kind == Kind::external) return visit_external(node);
    if (alone_.contains(node)) return visit_alone(node);
    forward_stores(node);
    // These may turn out to be loads, so the kernel that stores them must be a site like any other.
    const bool in_memory = facts_[node].memory.has_value();
    if ((in_memory || kind == Kind::reshape) && !demand.stores.empty()) store_at(open(node, false));
    if (in_memory) return;

    serve_sites(node);
    if (demand.pinned) {
      find_home(node);
      forward_stores(node);
    }
    if (demand.stores.empty()) return;
    const auto writer = std::ranges::find_if(demand.sites, [&](Site site) {
      return at(site).computed && site.group > demand.reader && covers(site);
    });
    if (writer != demand.sites.end()) return store_at(*writer);
    if (!sums_rows_ || !store_as_sum_of_rows(node)) store_at(open(node, true));
  }

  const Graph& graph_;
  std::span<const NodeFacts> facts_;
  int first_temporary_;
  bool sums_rows_;
  const std::set<int>& alone_;
  std::vector<Demand> demands_;
  GraphPartition partition_;
};

}  // namespace

GraphPartition partition_graph(const Graph& graph, std::span<const NodeFacts> facts,
                               std::span<const Placement> outputs, int first_temporary,
                               bool sums_rows, const std::set<int>& alone) {
  return Partitioner(graph, facts, first_temporary, sums_rows, alone).run(outputs);
}

}  // namespace tilery::detail
