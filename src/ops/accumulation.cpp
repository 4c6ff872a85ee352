// The operators that join values at indices, in an order that the indices alone decide. Each sees
// its array as a table of rows, and is a scatter-add into that.
#include <array>

#include "families/scatter/scatter.hpp"
#include "graph/promotion.hpp"
#include "ops/indices.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

enum class Join : std::uint8_t { sum, prod, max, min, mean };

struct Joining {
  Join join = Join::sum;
  bool with_own = true;  ///< Whether an entry's old value counts too.
};

Joining joining_of(const OperatorCall& call) {
  return {static_cast<Join>(call.choice(4, {"sum", "prod", "amax", "amin", "mean"})),
          flag(call, 5)};
}

/// With its first `count` axes as the rows, and the others as the columns.
Term as_matrix(const Term& x, int count = 1) {
  const std::span<const std::int64_t> shape = x->shape;
  return reshape(x, {element_count(shape.first(count)), element_count(shape.subspan(count))});
}

Term counts_of(const Term& indices, std::int64_t entries) {
  return scatter_add(broadcast(constant(1, DType::int64), {indices->shape[0], 1}), indices,
                     entries);
}

/// `table` is (entries, columns), `rows` is (count, columns), and `indices` is (count).
Term joined(const Term& table, const Term& rows, const Term& indices, Joining how) {
  const std::int64_t entries = table->shape[0];
  const auto reduction = how.join == Join::mean ? Reduction::sum : static_cast<Reduction>(how.join);
  if (how.with_own && reduction != Reduction::sum) {
    // As one more row, the old value takes its share of the gradient at a tie or beside a zero.
    return scatter_add(concat(std::array{table, rows}, 0),
                       concat(std::array{positions(entries), indices}, 0), entries, reduction);
  }
  Term result = scatter_add(rows, indices, entries, reduction);
  const Term counts = counts_of(indices, entries);
  result = how.with_own ? table + result : select(less(0, counts), result, table);
  if (how.join != Join::mean) return result;
  const Term divisor = convert(how.with_own ? counts + 1 : maximum(counts, 1), result->type);
  return is_real(result->type) ? result / divisor : floor_divide(result, divisor);
}

Term at_elements(OperatorCall& call, Joining how) {
  const int axis = call.axis(3);
  if (element_count(call[1]->shape) == 0) return call[0];
  const Term x = with_an_axis(call[0]);
  const Term indices = element_indices(call, axis);
  const Term source = broadcast(call.stored(2), indices->shape);
  const int rank = x->shape.size();
  return reshape(joined(as_matrix(x, rank), as_matrix(source, rank),
                        reshape(flat_offsets(x->shape, indices, axis), {-1}), how),
                 call[0]->shape);
}

Term at_entries(OperatorCall& call, const Term& source, Joining how) {
  const int axis = call.axis(3);
  const Term entries = broadcast(source, entries_shape(call, axis));
  const int rank = entries->shape.size();
  const Term x = permute(with_an_axis(call[0]), order_moving(rank, axis, 0));
  const Term result = joined(as_matrix(x), as_matrix(permute(entries, order_moving(rank, axis, 0))),
                             with_an_axis(checked_indices(call, axis, false)), how);
  return reshape(permute(reshape(result, x->shape), order_moving(rank, 0, axis)), call[0]->shape);
}

Term index_put(OperatorCall& call) {
  const Term& x = call[0];
  const Dims& given = call[1]->shape;
  require(!given.empty() && given[0] >= 1 && given[0] <= x->shape.size(), call, 0, 1,
          "indices must have an entry for each of some leading axes of x");
  const int count = static_cast<int>(given[0]);
  const Term lists = as_matrix(call[1]);
  Term offsets = zeros({lists->shape[1]}, DType::int64);
  for (int axis = 0; axis < count; ++axis) {
    const Term extent = length(x->shape[axis], DType::int64);
    Term along = reshape(slice(lists, 0, axis, axis + 1, 1), offsets->shape);
    along = checked(along, call.require_within(along, "indices", x->shape[axis], true));
    along = select(less(along, 0), along + extent, along);
    const Term is_good = bit_and(less_equal(0, minimum(offsets, along)), less(along, extent));
    offsets = select(is_good, offsets * extent + along, -1);
  }
  Dims shape = std::span(given.begin() + 1, given.end());
  for (int axis = count; axis < x->shape.size(); ++axis) shape.push_back(x->shape[axis]);
  const Term table = as_matrix(x, count);
  const Term rows = as_matrix(broadcast(call.stored(2), shape), given.size() - 1);
  return reshape(flag(call, 3) ? joined(table, rows, offsets, {})
                               : scatter(table, rows, offsets, 0, {0, 0, table->shape[0]}),
                 x->shape);
}

Term bincount(OperatorCall& call) {
  const std::int64_t bins = call.fixed(1).integer();
  if (bins < 0) throw_error(Error::Kind::value, "length must not be negative, got ", bins);
  const Dims& own = call[0]->shape;
  const Term given = reshape(convert(call[0], DType::int64), {element_count(own)});
  const Term indices = checked(given, call.require_within(given, "x", bins));
  call.dtype = call[2] ? call.dtype_of(2) : DType::int64;
  if (!call[2]) return reshape(counts_of(indices, bins), {bins});
  const std::span<const std::int64_t> whole = call[2]->shape;
  require(std::ssize(whole) >= own.size() && Dims(whole.first(own.size())) == own, call, 0, 2,
          "the shape of weights must start with that of x");
  return reshape(scatter_add(as_matrix(call[2], own.size()), indices, bins),
                 with_extent(with_new_axis(whole.subspan(own.size()), 0), 0, bins));
}

}  // namespace

Rows accumulation_rows() {
  const Parameter x{"x"};
  const Parameter indices{"indices", Role::indices};
  const Parameter source{"source", Role::filler, "", true};
  const Parameter axis{"axis", Role::axis, "0"};
  const Parameter reduce{"reduce", Role::choice};
  const Parameter include_self{"include_self", Role::flag, "True"};
  return {
      {"index_add",
       {x, indices, source, axis},
       typing::general,
       "index_add",
       1,
       "x with each of source's entries along the axis added at its index.",
       [](OperatorCall& call) { return at_entries(call, call.stored(2), {}); }},
      {"index_reduce",
       {x, indices, source, axis, reduce, include_self},
       typing::general,
       "index_reduce",
       1,
       "As index_add, but reduce is \"sum\", \"prod\", \"mean\", \"amax\" or \"amin\".",
       [](OperatorCall& call) { return at_entries(call, call.stored(2), joining_of(call)); }},
      {"scatter_add",
       {x, indices, source, axis},
       typing::general,
       "scatter_add",
       1,
       "x with each element of source added where gather would read it.",
       [](OperatorCall& call) { return at_elements(call, {}); }},
      {"scatter_reduce",
       {x, indices, source, axis, reduce, include_self},
       typing::general,
       "scatter_reduce",
       1,
       "As scatter_add, with index_reduce's reductions. An element that no index names is kept.",
       [](OperatorCall& call) { return at_elements(call, joining_of(call)); }},
      {"index_put",
       {x, indices, source, {"accumulate", Role::flag, "False"}},
       typing::general,
       "index_put",
       1,
       "x after x[tuple(indices)] = source, where the last of equal indices prevails or all are "
       "added.",
       index_put},
      {"bincount",
       {x, {"length", Role::axis}, {"weights", Role::own, "None"}},
       typing::integers,
       "bincount",
       1,
       "How often x holds each number below length, or the sum of the weights there. Those may "
       "have more axes.",
       bincount},
  };
}

}  // namespace tilery::detail::graph
