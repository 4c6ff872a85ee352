// The layout algebra and the tile spreads, for tilery.layout.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tilery/layout/swizzle.hpp>
#include <tilery/layout/value/text.hpp>
#include <tilery/layout/value/tiling.hpp>
#include <tilery/tile/cuda/spread.hpp>

#include "bindings/bind.hpp"

namespace tilery::python {
namespace {

namespace algebra = detail::algebra;
using algebra::Tree;
using algebra::TreeNode;
using detail::require;

/// A Tree, None for `_`, or a tuple of these.
void push_tiler(Tree& tree, nb::handle tiler) {
  if (tiler.is_none()) return tree.push({TreeNode::keep, 0, {}});
  if (!nb::isinstance<nb::tuple>(tiler)) {
    for (const TreeNode& node : nb::cast<const Tree&>(tiler)) tree.push(node);
    return;
  }
  tree.push({TreeNode::by_mode, int(nb::len(tiler)), {}});
  for (const nb::handle entry : tiler) push_tiler(tree, entry);
}

template <auto Operation>
void bind_operation(nb::module_& module, const char* name) {
  module.def(name, [name](const Tree& a, const nb::args& tilers) {
    Tree b;
    for (const nb::handle tiler : tilers) push_tiler(b, tiler);
    try {
      algebra::Trace trace;
      Tree result;
      if constexpr (requires { Operation(trace, a); }) {
        result = Operation(trace, a);
      } else {
        require(b.count > 0, "the second operand is missing");
        result = Operation(trace, a, b);
      }
      require(trace.refusal == algebra::Refusal::none, algebra::rule_of(trace.refusal));
      // Reading it back holds a result to the limits of any other layout.
      return algebra::parse_layout(algebra::layout_text(result));
    } catch (const Error& error) {
      const std::string second = b.count > 0 ? ", " + algebra::layout_text(b) : "";
      throw Error(error.kind(), std::string(error.what()) + ", in " + name + "(" +
                                    algebra::layout_text(a) + second + ")");
    }
  });
}

/// As in C++, the last mode takes whatever the others leave of an index.
int64 offset_at(const Tree& tree, int64 index) {
  require(index >= 0, "a coordinate must not be negative");
  const algebra::Leaves leaves = tree.leaves();
  algebra::Term offset = 0;
  for (int i = 0; i < leaves.count; ++i) {
    const int64 extent = leaves[i].extent.value;
    offset = offset + leaves[i].stride * (i + 1 == leaves.count ? index : index % extent);
    index /= extent;
  }
  return offset.value;
}

/// Each digit's unit, extent, axis and stride.
auto spread_digits(const std::vector<int>& extents, int threads, int cluster, int vector,
                   bool accumulator) {
  detail::Ints ints;
  for (const int extent : extents) ints.push(extent);
  const detail::Geometry geometry{.threads = threads, .cluster = cluster, .vector = vector};
  std::vector<std::tuple<int, int, int, int>> digits;
  for (const auto& digit : accumulator ? detail::matrix_spread(ints[0], ints[1], geometry)
                                       : detail::default_spread(ints, ints.count - 1, geometry)) {
    digits.emplace_back(int(digit.unit), digit.extent, digit.axis, digit.stride);
  }
  return digits;
}

}  // namespace

void bind_layout(nb::module_& parent) {
  using namespace algebra;
  nb::module_ module = parent.def_submodule("layout");
  module.attr("max_depth") = max_layout_depth;
  nb::class_<Tree>(module, "Tree")
      .def("text", [](const Tree& tree) { return layout_text(tree); })
      .def("size", [](const Tree& tree) { return tree.size().value; })
      .def("cosize", [](const Tree& tree) { return tree.cosize().value; })
      .def("at", offset_at);
  module.def("parse", parse_layout);

  bind_operation<coalesce_tree>(module, "coalesce");
  bind_operation<mode_by_mode<compose_trees>>(module, "composition");
  bind_operation<complement_tree>(module, "complement");
  bind_operation<right_inverse_tree>(module, "right_inverse");
  bind_operation<left_inverse_tree>(module, "left_inverse");
  bind_operation<mode_by_mode<divide_trees>>(module, "logical_divide");
  bind_operation<zipped_divide_tree>(module, "zipped_divide");
  bind_operation<tiled_divide_tree>(module, "tiled_divide");
  bind_operation<mode_by_mode<multiply_trees>>(module, "logical_product");
  bind_operation<zipped_product_tree<true>>(module, "blocked_product");
  bind_operation<zipped_product_tree<false>>(module, "raked_product");

  module.def("swizzle", [](int64 bits, int64 base, int64 shift, int64 offset) {
    require(detail::is_swizzle(bits, base, shift),
            "a swizzle's two fields must not overlap, and must lie within 62 bits");
    return detail::swizzle(int(bits), int(base), int(shift), offset);
  });
  module.def("spread_digits", spread_digits);
}

}  // namespace tilery::python
