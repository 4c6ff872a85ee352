// Lifts an operation on trees to layouts. The operation runs once, at compile time, on what the
// operands' types say. Known terms of its result become Int<N>; the steps that it leaves over are
// unrolled into straight-line code.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/value/refusal.hpp>
#include <tilery/layout/value/term.hpp>
#include <tilery/layout/value/tree.hpp>

namespace tilery::detail {

template <class T>
inline constexpr bool is_tiler = is_layout<T> || Integer<T> || is_same<T, Underscore>;
template <class... Ts>
inline constexpr bool is_tiler<Tuple<Ts...>> = (is_tiler<Ts> && ...);

/// A layout; an integer n, for n:1; `_`; or a tuple of tilers, which applies mode by mode.
template <class T>
concept Tiler = is_tiler<T>;

}  // namespace tilery::detail

namespace tilery::detail::algebra {

inline constexpr int max_trace_steps = 2048;

/// Shows a visitor the nodes of a shape and stride, in a tree's order.
template <int I = 0, class Visitor, class Shape, class Stride>
TILERY_KERNEL constexpr void visit_modes(Visitor& visitor, const Shape& shape,
                                         const Stride& stride) {
  if constexpr (!is_tuple<Shape>) {
    visitor.leaf(shape, stride);
  } else {
    if constexpr (I == 0) visitor.node(TreeNode::tuple, rank_of<Shape>);
    if constexpr (I < rank_of<Shape>) {
      visit_modes(visitor, get<I>(shape), get<I>(stride));
      visit_modes<I + 1>(visitor, shape, stride);
    }
  }
}

template <int I = 0, class Visitor, class T>
TILERY_KERNEL constexpr void visit_tiler(Visitor& visitor, const T& tiler) {
  if constexpr (is_layout<T>) {
    visit_modes(visitor, tiler.shape(), tiler.stride());
  } else if constexpr (Integer<T>) {
    visitor.leaf(tiler, _1{});
  } else if constexpr (!is_tuple<T>) {
    visitor.node(TreeNode::keep, 0);
  } else {
    if constexpr (I == 0) visitor.node(TreeNode::by_mode, rank_of<T>);
    if constexpr (I < rank_of<T>) {
      visit_tiler(visitor, get<I>(tiler));
      visit_tiler<I + 1>(visitor, tiler);
    }
  }
}

/// Builds a type's tree. Its run-time integers become the trace's first steps.
struct TreeBuilder {
  Trace& trace;
  Tree& tree;

  template <class T>
  TILERY_KERNEL constexpr Term term(T n) {
    return is_int<T> ? Term(int64(n)) : trace.record(TermOp::input);
  }
  template <class Extent, class Stride>
  TILERY_KERNEL constexpr void leaf(Extent extent, Stride stride) {
    const Term first = term(extent);
    tree.push({TreeNode::leaf, 0, {first, term(stride)}});
  }
  TILERY_KERNEL constexpr void node(TreeNode::Kind kind, int children) {
    tree.push({kind, children, {}});
  }
};

/// Gives those steps their values.
struct InputReader {
  int64* next;

  template <class Extent, class Stride>
  TILERY_KERNEL constexpr void leaf([[maybe_unused]] Extent extent,
                                    [[maybe_unused]] Stride stride) {
    if constexpr (!is_int<Extent>) *next++ = int64(extent);
    if constexpr (!is_int<Stride>) *next++ = int64(stride);
  }
  TILERY_KERNEL constexpr void node(TreeNode::Kind /*kind*/, int /*children*/) {}
};

/// What is left of an operation once everything known has been computed.
template <int Capacity>
struct Residue {
  struct Node {
    bool is_leaf;
    int children;
    TermOperand parts[2];
  };
  Node nodes[max_layout_modes];
  TermStep steps[Capacity];
  int step_count;
  Refusal refusal;
};

template <auto Operation, class... Operands, int... Is>
TILERY_KERNEL constexpr auto specialise(Sequence<Is...>) {
  constexpr int capacity = (is_static_v<Operands> && ...) ? 1 : max_trace_steps;
  Residue<capacity> residue{};
  Trace trace{residue.steps, capacity};
  Tree trees[sizeof...(Is)];
  TreeBuilder builders[] = {{trace, trees[Is]}...};
  (visit_tiler(builders[Is], Operands{}), ...);
  (trees[Is].check_extents(trace), ...);

  const Tree result = Operation(trace, trees[Is]...);
  for (int i = 0; i < result.count; ++i) {
    residue.nodes[i] = {result[i].kind == TreeNode::leaf,
                        result[i].children,
                        {result[i].mode.extent.operand(), result[i].mode.stride.operand()}};
  }
  residue.step_count = trace.count;
  residue.refusal = trace.refusal;
  return residue;
}

template <auto Operation, class... Operands>
struct Lifted {
  static constexpr auto residue =
      specialise<Operation, Operands...>(Indices<sizeof...(Operands)>{});

  template <bool Known, int64 Value>
  TILERY_KERNEL static constexpr auto read([[maybe_unused]] const int64* values) {
    if constexpr (Known) {
      return Int<Value>{};
    } else {
      return values[Value];
    }
  }

  template <int Begin, int End>
  TILERY_KERNEL static constexpr void run([[maybe_unused]] int64* values) {
    if constexpr (End - Begin > 1) {
      run<Begin, (Begin + End) / 2>(values);
      run<(Begin + End) / 2, End>(values);
    } else if constexpr (End > Begin) {
      constexpr TermStep step = residue.steps[Begin];
      if constexpr (step.op != TermOp::input) {
        values[Begin] = evaluate(step.op, read<step.a.known, step.a.value>(values),
                                 read<step.b.known, step.b.value>(values),
                                 read<step.c.known, step.c.value>(values));
      }
    }
  }

  /// The shape (Part 0) or the stride (Part 1) of the subtree at node At.
  template <int Part, int At>
  TILERY_KERNEL static constexpr auto build(const int64* values) {
    constexpr auto node = residue.nodes[At];
    if constexpr (node.is_leaf) {
      return read<node.parts[Part].known, node.parts[Part].value>(values);
    } else {
      return build_tuple<Part, At>(values, Indices<node.children>{});
    }
  }
  template <int Part, int At, int... Is>
  TILERY_KERNEL static constexpr auto build_tuple([[maybe_unused]] const int64* values,
                                                  Sequence<Is...>) {
    return tilery::make_tuple(build<Part, child_of(residue.nodes, At, Is)>(values)...);
  }
};

template <auto Operation, class... Operands>
TILERY_KERNEL constexpr auto lift([[maybe_unused]] const Operands&... operands) {
  using Code = Lifted<Operation, Operands...>;
  [[maybe_unused]] const StaticRefusal<Code::residue.refusal> accepted{};

  constexpr int steps = Code::residue.step_count;
  Array<int64, steps> values{};
  if constexpr (steps > 0) {
    InputReader reader{values.items};
    (visit_tiler(reader, operands), ...);
    Code::template run<0, steps>(values.items);
  }
  return make_layout(Code::template build<0, 0>(values.items),
                     Code::template build<1, 0>(values.items));
}

}  // namespace tilery::detail::algebra
