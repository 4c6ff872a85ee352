// The one backward pass that assigns nodes to kernels.
#include "plan/partition.hpp"

#include <algorithm>
#include <utility>

#include "graph/family.hpp"
#include "graph/memory_order.hpp"
#include "plan/forwarding.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;
using Repeat = NodeCost::Repeat;

/// How many of the latest kernels an unrelated result may join, and how many results each takes.
constexpr int joinable_groups = 8;
constexpr std::size_t joinable_stores = 8;

/// A slow function of a broadcast value, such as a rotary table, is stored if a kernel of this many
/// elements would otherwise compute it for each. That takes a GPU as long as another launch does.
constexpr std::int64_t least_hoisted_size = std::int64_t{1} << 22;

/// A slow function that more kernels than this use, as every layer does a rotary table, is stored.
constexpr int most_slow_repeats = 3;

/// On a CPU each step is a pass over a tile. Storing a value and reading it costs about this many.
constexpr int most_repeated_passes = 16;

/// A GPU holds columns up to this length in registers, and reads longer ones once for each pass.
constexpr std::int64_t longest_held_column = 4096;

/// Whether a kernel must be given an array or a number to compute such a node.
bool needs_parameter(Kind kind) {
  return kind == Kind::scalar || kind == Kind::position || kind == Kind::concat ||
         kind == Kind::lookup || kind == Kind::check;
}

/// One use of a node in one kernel.
struct Site {
  int group = 0;
  int use = 0;
};

/// A place that a node's value must be written to.
struct Request {
  StridedArray to;
  /// A call then changes it in place, so no other reader may rely on it.
  bool overwritten = false;
};

/// What the users of a node ask of it.
struct Demand {
  std::vector<Site> sites;
  std::vector<Request> stores;
  int reader = -1;      ///< The latest-opened kernel that reads it from memory.
  bool pinned = false;  ///< It needs a home, whatever its sites do.
  bool viewed = false;  ///< A call reads views of that home, so it must have the chosen strides.
};

class Partitioner {
 public:
  Partitioner(const PartitionInput& input, std::set<int>& refused)
      : input_(input),
        graph_(input.graph),
        costs_(input.costs),
        demands_(costs_.size()),
        refused_(refused) {
    for (const NodeLayout& layout : input.layouts) partition_.homes.push_back(layout.memory);
  }

  GraphPartition run() && {
    for (std::size_t i = 0; i < input_.outputs.size(); ++i) {
      request(graph_.outputs[i], {input_.outputs[i]}, -1);
    }
    for (int node = static_cast<int>(demands_.size()) - 1; node >= 0; --node) visit(node);
    refuse_lone_sums();
    std::ranges::reverse(partition_.groups);
    return std::move(partition_);
  }

 private:
  [[nodiscard]] int group_count() const { return static_cast<int>(partition_.groups.size()); }
  [[nodiscard]] bool is_in_memory(int node) const {
    return input_.layouts[node].memory.has_value();
  }

  void request(int node, const Request& store, int reader) {
    if (element_count(graph_.nodes[node].shape) == 0) return;
    demands_[node].stores.push_back(store);
    demands_[node].reader = std::max(demands_[node].reader, reader);
  }

  void pin(int node, int reader) {
    demands_[node].pinned = true;
    demands_[node].reader = std::max(demands_[node].reader, reader);
  }

  Site site(int group, int node, int map) {
    const auto [use, fresh] = partition_.groups[group].use(node, map);
    if (fresh) demands_[node].sites.push_back({group, use});
    if (fresh && (is_in_memory(node) || needs_parameter(graph_.nodes[node].kind))) {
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
    return partition_.groups[site.group].covers(use.node, use.map, costs_[use.node].row_length);
  }

  /// Records that the kernel computes the node, given the map onto its operands.
  void expand(Site user, int map) {
    if (std::exchange(at(user).computed, true)) return;
    const int index = at(user).node;
    const Graph::Vertex& node = graph_.nodes[index];
    if (node.kind == Kind::call) {
      for (const int operand : array_operands(graph_, node)) {
        pin(input_.layouts[operand].base, user.group);
        demands_[input_.layouts[operand].base].viewed = true;
      }
      return;
    }
    if (node.kind == Kind::lookup) pin(node.operands[0], user.group);
    std::int64_t start = 0;
    for (const int operand : std::span(node.operands).subspan(node.kind == Kind::lookup ? 1 : 0)) {
      std::optional<int> own = map;
      if (node.kind == Kind::concat) {
        own = partition_.groups[user.group].part_map(index, map, operand, start);
        start += graph_.nodes[operand].shape[node.axis];
      }
      const Site next = own ? site(user.group, operand, *own) : Site{user.group, -1};
      at(user).operands.push_back(next.use);
      if (!own) continue;
      at(next).rounds =
          std::max(at(next).rounds, at(user).rounds + (node.kind == Kind::reduce ? 1 : 0));
      const bool grows = element_count(graph_.nodes[operand].shape) < element_count(node.shape);
      at(next).is_spread |= node.kind != Kind::reduce && (grows || at(user).is_spread);
    }
  }

  /// The call in whose kernel the node has to be computed, or -1.
  [[nodiscard]] int call_behind(int node) const {
    const int call = costs_[node].epilogue_of;
    if (call < 0 || input_.alone.contains(call)) return -1;
    const int rounded = costs_[call].rounded;
    return node > rounded && input_.alone.contains(rounded) ? -1 : call;
  }

  std::optional<int> admit(FusionGroup& group, const FusionGroup::Use& use) const {
    const bool draws = costs_[use.node].draws && !graph_.nodes[use.node].is_view();
    if (draws && group.call >= 0) return std::nullopt;
    const std::optional<int> map = group.admit(use, call_behind(use.node));
    group.indexes |= map && draws;
    return map;
  }

  bool compute(Site site) {
    // If a reduction will have to be stored, it had better be after it is rounded.
    const NodeCost& cost = costs_[at(site).node];
    if (cost.rounds >= 0 &&
        !partition_.groups[site.group].may_fold(cost.rounds, at(site).map, cost.row_length))
      return false;
    const std::optional<int> map = admit(partition_.groups[site.group], at(site));
    if (map) expand(site, *map);
    return map.has_value();
  }

  /// The latest kernels that may store the node, and have room to.
  [[nodiscard]] std::vector<int> joinable(int node) const {
    std::vector<int> found;
    const int first = std::max(demands_[node].reader + 1, group_count() - joinable_groups);
    for (int index = group_count() - 1; index >= first; --index) {
      const FusionGroup& group = partition_.groups[index];
      if (!group.closed && group.stores.size() < joinable_stores) found.push_back(index);
    }
    return found;
  }

  Site open_new(int node, bool computed) {
    partition_.groups.emplace_back(graph_, node);
    const Site root = site(group_count() - 1, node, 0);
    if (computed) compute(root);
    return root;
  }

  /// A site for a node that no suitable kernel uses. With `computed`, it computes the node there.
  Site open(int node, bool computed) {
    for (const int index : joinable(node)) {
      FusionGroup& group = partition_.groups[index];
      // Work that has nothing to do with a call would only keep it from its epilogue.
      if (costs_[group.root].latest_call != costs_[node].latest_call) continue;
      const std::optional<int> map = group.align(graph_.nodes[node].shape, costs_[node].row_length);
      if (!map || group.is_full() || !group.covers(node, *map, costs_[node].row_length)) continue;
      const std::optional<int> inner = computed ? admit(group, {node, *map}) : map;
      if (!inner) continue;
      const Site joined = site(index, node, *map);
      if (computed) expand(joined, *inner);
      return joined;
    }
    return open_new(node, computed);
  }

  void store_at(Site site) {
    for (const Request& store : std::exchange(demands_[at(site).node].stores, {})) {
      partition_.groups[site.group].stores.push_back({site.use, store.to, at(site).map});
      ++partition_.groups[site.group].parameters;
    }
  }

  /// If a node goes to more places than one kernel should write, gives all but one to kernels of
  /// their own. Otherwise a concatenation that repeats a part would multiply its stores at each
  /// level of nesting.
  void spread_stores(int node) {
    std::vector<Request>& stores = demands_[node].stores;
    if (stores.size() <= joinable_stores) return;
    const std::vector<Request> all = std::exchange(stores, {});
    for (const Request& store : std::span(all).subspan(1)) {
      stores.push_back(store);
      if (stores.size() == joinable_stores || &store == &all.back())
        store_at(open_new(node, false));
    }
    stores.push_back(all.front());
  }

  [[nodiscard]] bool only_squeezes(int node) const {
    const Graph::Vertex& vertex = graph_.nodes[node];
    if (vertex.kind != Kind::view) return false;
    const Dims& source = graph_.nodes[vertex.operands[0]].shape;
    return squeezed(vertex.shape) == squeezed(source) &&
           vertex.map.strides(row_major_strides(source)) ==
               IndexMap::identity(vertex.shape).strides(row_major_strides(vertex.shape));
  }

  /// The node, or the one that it rounds, if that is a sum which a kernel along rows might make.
  [[nodiscard]] std::optional<int> sum_behind(int node) const {
    const int sum = costs_[node].rounds >= 0 ? costs_[node].rounds : node;
    // A bias's gradient loses its axis of extent 1 before or after it is rounded.
    int source = sum == node ? sum : graph_.nodes[node].operands[0];
    while (source != sum && only_squeezes(source)) source = graph_.nodes[source].operands[0];
    const bool is_direct = source == sum;
    if (!input_.is_for_gpu || !is_direct || !is_sum_of_rows(graph_, sum)) return std::nullopt;
    return sum;
  }

  /// A parameter's gradient is often a rounded sum that is widened again. The store can do that.
  void forward_widened_sum(int node) {
    const Graph::Vertex& cast = graph_.nodes[node];
    Demand& demand = demands_[node];
    if (cast.kind != Kind::cast || cast.storage != graph_.nodes[cast.operands[0]].type) return;
    int rounded = cast.operands[0];
    while (graph_.nodes[rounded].is_view()) rounded = graph_.nodes[rounded].operands[0];
    if (demand.pinned || !demand.sites.empty() || !sum_behind(rounded)) return;
    for (const Request& store : std::exchange(demand.stores, {})) {
      request(cast.operands[0], store, demand.reader);
    }
  }

  bool add_sum_of_rows(int index, int node, int sum) {
    FusionGroup& group = partition_.groups[index];
    const auto maps = group.align_sum_of_rows(sum);
    if (!maps) return false;
    const int use = site(index, graph_.nodes[sum].operands[0], maps->first).use;
    const Dims& shape = graph_.nodes[sum].shape;
    for (Request& store : std::exchange(demands_[node].stores, {})) {
      store.to.strides = reshaped_strides(store.to.shape, store.to.strides, shape).value();
      store.to.shape = shape;
      group.stores.push_back({use, store.to, maps->second, true});
    }
    return true;
  }

  /// Lets a sum down the columns, such as a norm's weight gradient, join a kernel along the rows.
  /// If its terms come from a reduction of those rows, as the next bias's gradient does, it opens
  /// the kernel that is to make them.
  bool store_as_sum_of_rows(int node) {
    const std::optional<int> sum = sum_behind(node);
    if (!sum) return false;
    // A summed store rounds only to its array's dtype.
    const bool rounds_twice = std::ranges::any_of(demands_[node].stores, [&](const Request& store) {
      return *sum != node && store.to.dtype != graph_.nodes[node].storage;
    });
    for (const int index : rounds_twice ? std::vector<int>() : joinable(node)) {
      if (add_sum_of_rows(index, node, *sum)) return true;
    }
    const int terms = graph_.nodes[*sum].operands[0];
    const std::int64_t length = element_count(graph_.nodes[node].shape);
    if (costs_[terms].row_length != length || refused_.contains(node) ||
        !demands_[node].sites.empty()) {
      return false;
    }
    if (rounds_twice) serve_from_home(node);
    partition_.groups.emplace_back(graph_, terms).expect_rows(length);
    opened_for_sums_.emplace_back(group_count() - 1, node);
    return add_sum_of_rows(group_count() - 1, node, *sum);
  }

  /// Adds to `refused_` each sum whose kernel got no reduction of rows after all.
  void refuse_lone_sums() {
    for (const auto& [index, node] : opened_for_sums_) {
      const FusionGroup& group = partition_.groups[index];
      const bool folds = std::ranges::any_of(group.uses, [&](const FusionGroup::Use& use) {
        return use.computed && graph_.nodes[use.node].kind == Kind::reduce;
      });
      if (!folds) refused_.insert(node);
    }
  }

  void forward_stores(int node) {
    std::erase_if(demands_[node].stores, [&](const Request& store) {
      const std::vector<StridedArray> places = forwarded(graph_, node, store.to);
      for (std::size_t i = 0; i < places.size(); ++i) {
        request(graph_.nodes[node].operands[i], {places[i], store.overwritten},
                demands_[node].reader);
      }
      return !places.empty();
    });
  }

  /// Uses a place that the node is written to anyway, if that keeps its values exact.
  void find_home(int index) {
    const Graph::Vertex& node = graph_.nodes[index];
    const Demand& demand = demands_[index];
    const Dims& strides = input_.layouts[index].strides;
    const IndexMap whole = IndexMap::identity(node.shape);
    const bool shared = demand.pinned || demand.stores.size() > 1;
    const auto exact = std::ranges::find_if(demand.stores, [&](const Request& store) {
      return store.to.dtype == node.storage && !(store.overwritten && shared) &&
             (!demand.viewed || whole.strides(store.to.strides) == whole.strides(strides));
    });
    if (exact != demand.stores.end()) {
      partition_.homes[index] = exact->to;
      return;
    }
    StridedArray home{
        .dtype = node.storage,
        .shape = node.shape,
        .strides = node.is_view() ? compact_strides_like(node.shape, {&strides, 1}) : strides,
        .buffer = input_.first_temporary + static_cast<int>(partition_.temporaries.size())};
    if (node.kind == Kind::reshape) home.strides = row_major_strides(node.shape);
    const bool is_empty = element_count(node.shape) == 0;
    partition_.temporaries.push_back(
        is_empty ? 0 : reach_of(home.shape, home.strides).end * size_of(node.storage));
    partition_.homes[index] = home;
    request(index, {home}, -1);
  }

  /// Leaves the node one store, to its home. All its users and other stores then read that.
  void serve_from_home(int node) {
    Demand& demand = demands_[node];
    for (const Site& user : demand.sites) load_at(user);
    find_home(node);
    const StridedArray& home = partition_.homes[node].value();
    std::erase_if(demand.stores, [&](const Request& store) { return store.to == home; });
    if (!demand.stores.empty()) {
      const Site copy = open(node, false);
      load_at(copy);
      store_at(copy);
    }
    request(node, {home}, -1);
  }

  void visit_alone(int node) {
    const Demand& demand = demands_[node];
    if (demand.pinned || !demand.sites.empty() || demand.stores.size() > 1) serve_from_home(node);
    store_at(open_new(node, true));
  }

  /// Gives a call that takes no epilogue a kernel of its own.
  void visit_closed(int node) {
    serve_from_home(node);
    if (demands_[node].stores.empty()) return;
    store_at(open_new(node, true));
    partition_.groups.back().closed = true;
    if (!graph_.nodes[node].family->traits.updates_operand) return;
    request(graph_.nodes[node].operands[0], {partition_.homes[node].value(), true},
            group_count() - 1);
  }

  void visit_result(int node) {
    serve_from_home(node);
    const int call = graph_.nodes[node].operands[0];
    partition_.results[call].push_back(node);
    demands_[call].reader = std::max(demands_[call].reader, demands_[node].reader);
  }

  /// Whether the node is broadcast so widely here that computing it for each element would show.
  bool is_worth_hoisting(Site site) {
    const NodeCost& cost = costs_[at(site).node];
    if (!cost.is_slow || cost.row_length != 0) return false;
    const Domain& domain = partition_.groups[site.group].domain;
    const Domain::AxisSet idle = domain.idle(at(site).map);
    // What does not change along the last axis is computed only once by each thread.
    return element_count(domain.extents()) >= least_hoisted_size && domain.size(idle) >= 8 &&
           !idle[domain.extents().size() - 1];
  }

  /// Whether the node is a few statistics of a large array, such as a norm's for each channel,
  /// which this kernel gains nothing from making. It would work them out again for each element,
  /// or, if they are repeated by a reshape, have to split its axes.
  bool is_coefficient(Site site) {
    const Graph::Vertex& node = graph_.nodes[at(site).node];
    const NodeCost& cost = costs_[at(site).node];
    const Domain& domain = partition_.groups[site.group].domain;
    const std::int64_t repeats = domain.size(domain.idle(at(site).map));
    if (element_count(domain.extents()) < least_hoisted_size || repeats < 32) return false;
    if (node.kind == Kind::reshape) {
      const Graph::Vertex& source = graph_.nodes[node.operands[0]];
      return source.kind == Kind::view &&
             element_count(graph_.nodes[source.operands[0]].shape) < element_count(source.shape);
    }
    return at(site).is_spread && node.kind != Kind::view && cost.row_length != 0 &&
           element_count(node.shape) > 1 &&
           (cost.row_length != repeats || (cost.runs_across && repeats > longest_held_column));
  }

  /// The sites are in the order of their kernels.
  static int kernels_of(const Demand& demand) {
    int count = 0;
    for (int last = -1; const Site& site : demand.sites)
      count += std::exchange(last, site.group) != site.group ? 1 : 0;
    return count;
  }

  /// Computes the node at those of its sites where that is worth it. The others will load it.
  void serve_sites(int node) {
    Demand& demand = demands_[node];
    if (demand.sites.empty()) return;
    std::ranges::stable_sort(demand.sites, {}, &Site::group);
    const Graph::Vertex& vertex = graph_.nodes[node];
    const bool stored = demand.pinned || !demand.stores.empty();
    const NodeCost& cost = costs_[node];
    // If it is in memory anyway, or would be slow in many kernels, it is better read than repeated.
    const bool is_better_read = (cost.is_heavier && demand.pinned) ||
                                (cost.is_slow && kernels_of(demand) > most_slow_repeats);
    // Likewise if a CPU's kernel needs it at several offsets, as a stencil does.
    const auto offsets = std::ssize(demand.sites) - kernels_of(demand);
    const bool is_shifted = !input_.is_for_gpu && vertex.kind != Kind::concat &&
                            offsets * cost.work > most_repeated_passes;
    const Repeat rule = is_better_read || is_shifted ? Repeat::nowhere : cost.repeat;
    const bool repeat =
        rule == Repeat::anywhere ||
        (!stored && demand.sites.size() == 1 && demand.sites[0].group > demand.reader) ||
        (rule == Repeat::in_one_kernel && demand.sites[0].group == demand.sites.back().group);
    for (const Site& user : demand.sites) {
      const bool writes = &user == &demand.sites.back() && user.group > demand.reader;
      // A concatenation is stored part by part, and never by the kernel that reads it.
      const bool wanted = vertex.kind == Kind::concat
                              ? !stored && rule != Repeat::nowhere
                              : (repeat && !is_worth_hoisting(user)) || (writes && covers(user));
      if (is_coefficient(user) || !((vertex.is_view() || wanted) && compute(user))) load_at(user);
    }
  }

  void visit(int node) {
    const Graph::Vertex& vertex = graph_.nodes[node];
    Demand& demand = demands_[node];
    if (demand.sites.empty() && demand.stores.empty() && partition_.results.contains(node)) {
      demand.pinned = true;
    }
    if (demand.sites.empty() && demand.stores.empty() && !demand.pinned) return;
    spread_stores(node);
    if (vertex.kind == Kind::result) return visit_result(node);
    if (vertex.kind == Kind::call && !vertex.family->traits.takes_epilogue)
      return visit_closed(node);
    if (input_.alone.contains(node)) return visit_alone(node);
    // A concatenation waits, since one of its stores may serve as its home.
    if (vertex.kind != Kind::concat) forward_stores(node);
    // An input or a reshape may have to be loaded, so its store is a site like any other.
    if ((is_in_memory(node) || vertex.kind == Kind::reshape) && !demand.stores.empty()) {
      store_at(open(node, false));
    }
    if (is_in_memory(node)) return;

    forward_widened_sum(node);
    serve_sites(node);
    if (demand.pinned) find_home(node);
    forward_stores(node);
    if (demand.stores.empty()) return;
    const auto writer = std::ranges::find_if(demand.sites, [&](Site site) {
      return at(site).computed && site.group > demand.reader && covers(site);
    });
    if (writer != demand.sites.end()) return store_at(*writer);
    if (!store_as_sum_of_rows(node)) store_at(open(node, true));
  }

  const PartitionInput& input_;
  const Graph& graph_;
  std::span<const NodeCost> costs_;
  std::vector<Demand> demands_;
  std::set<int>& refused_;  ///< The sums that may not open a kernel along rows.
  std::vector<std::pair<int, int>> opened_for_sums_;  ///< Each such kernel, with its sum.
  GraphPartition partition_;
};

}  // namespace

GraphPartition partition_graph(const PartitionInput& input) {
  for (std::set<int> refused;;) {
    const std::size_t known = refused.size();
    GraphPartition partition = Partitioner(input, refused).run();
    if (refused.size() == known) return partition;
  }
}

}  // namespace tilery::detail
