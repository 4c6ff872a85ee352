// A reshape in an epilogue may have split the product's axes. They are merged again wherever all
// operands allow, and what stays split of a matmul's rows or columns becomes batch axes.
#include "plan/box.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tilery::detail {
namespace {

/// Rows or columns that fill the narrowest tile of the tensor cores.
constexpr std::int64_t full_tile = 64;

struct Axis {
  int along = -1;  ///< The axis of the product.
  std::int64_t extent = 1;
  std::vector<std::int64_t> strides = {};  ///< Of the operands, and then of a matmul's factors.

  [[nodiscard]] std::int64_t left() const { return strides[strides.size() - 2]; }
  [[nodiscard]] std::int64_t right() const { return strides.back(); }
};

using Axes = std::vector<Axis>;

class Box {
 public:
  Box(Program& program, const Dims& extents, const IndexMap& map)
      : program_(program), extents_(extents), map_(map) {
    for (Operand& input : program.inputs) operands_.push_back(&input);
    for (Output& output : program.outputs) operands_.push_back(&output.operand);
  }

  bool operator()(Matmul& matmul) {
    const int row = matmul.left.shape.size() - 2;
    const int column = row + 1;
    Dims left = matmul.left.strides;
    Dims right = matmul.right.strides;
    left[column] = right[row] = 0;
    Axes axes = merged({left, right}, [&](int outer, int inner) {
      return (outer == column) == (inner == column);
    });
    Axis n = take_last(axes, column, 2);
    Axis m = take_last(axes, row, 2);
    for (const Axis& rest : axes) {
      if (rest.along >= row && (rest.along == row ? m : n).extent < full_tile) return false;
    }
    if (axes.size() + 2 > max_rank) return false;
    // A batch axis along which one factor stands still can serve as the other's rows or columns.
    const bool few_rows = m.extent == 1 || (m.extent < full_tile && std::abs(m.left()) != 1);
    if (few_rows) trade(m, axes, &Axis::right);
    if (n.extent == 1) trade(n, axes, &Axis::left);

    const std::int64_t depth = matmul.left.shape[column];
    reshape(matmul.left, axes, &Axis::left, {m.extent, depth},
            {m.left(), matmul.left.strides[column]});
    reshape(matmul.right, axes, &Axis::right, {depth, n.extent},
            {matmul.right.strides[row], n.right()});
    axes.insert(axes.end(), {m, n});
    adopt(axes);
    return true;
  }

  bool operator()(const Convolution& /*convolution*/) { return keep_whole({0, 2, 3, 1}); }

  bool operator()(const Attention& /*attention*/) {
    return program_.steps.size() == 1 && program_.outputs.size() == 1 && keep_whole({0, 1, 2, 3});
  }

  bool operator()(const ScatterAdd& /*scatter*/) {
    return program_.steps.size() == 1 && program_.outputs.size() == 1 && keep_whole({0, 1});
  }

 private:
  /// In the product's row-major order. `factors` has strides along the product's axes.
  [[nodiscard]] Axes merged(const std::vector<Dims>& factors, const auto& may_merge) const {
    std::vector<int> order(extents_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int axis) {
      return std::pair(map_.moves[axis].axis, -map_.moves[axis].step);
    });
    Axes axes;
    for (const int axis : order) {
      Axis next{map_.moves[axis].axis, extents_[axis]};
      for (const Operand* operand : operands_) next.strides.push_back(operand->kept[axis]);
      for (const Dims& strides : factors) next.strides.push_back(map_.strides(strides)[axis]);
      const auto continues = [&](std::int64_t outer, std::int64_t inner) {
        return outer == inner * next.extent;
      };
      if (!axes.empty() && may_merge(axes.back().along, next.along) &&
          std::ranges::equal(axes.back().strides, next.strides, continues)) {
        next.extent *= axes.back().extent;
        axes.pop_back();
      }
      axes.push_back(std::move(next));
    }
    return axes;
  }

  /// The fastest part of one of the product's axes, which has extent 1 if there is none.
  Axis take_last(Axes& axes, int along, std::size_t factor_count) const {
    const auto last = std::ranges::find(axes.rbegin(), axes.rend(), along, &Axis::along);
    if (last == axes.rend())
      return {along, 1, std::vector<std::int64_t>(operands_.size() + factor_count)};
    Axis taken = std::move(*last);
    axes.erase(std::prev(last.base()));
    return taken;
  }

  static void trade(Axis& own, Axes& batch, std::int64_t (Axis::*other_factor)() const) {
    for (Axis& axis : batch) {
      if ((axis.*other_factor)() == 0 && axis.extent > own.extent) std::swap(own, axis);
    }
    std::erase_if(batch, [](const Axis& axis) { return axis.extent == 1; });
  }

  static void reshape(Factor& factor, const Axes& batch, std::int64_t (Axis::*stride)() const,
                      const Dims& shape, const Dims& strides) {
    factor.shape = factor.strides = {};
    for (const Axis& axis : batch) {
      factor.shape.push_back(axis.extent);
      factor.strides.push_back((axis.*stride)());
    }
    for (int axis = 0; axis < 2; ++axis) {
      factor.shape.push_back(shape[axis]);
      factor.strides.push_back(strides[axis]);
    }
  }

  bool keep_whole(std::initializer_list<int> order) {
    Axes axes = merged({}, std::equal_to());
    Axes box;
    for (const int along : order) box.push_back(take_last(axes, along, 0));
    adopt(box);
    return axes.empty();
  }

  void adopt(const Axes& box) {
    for (Operand* operand : operands_) operand->kept.clear();
    for (const Axis& axis : box) {
      program_.kept.push_back(axis.extent);
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        operands_[i]->kept.push_back(axis.strides[i]);
      }
    }
  }

  Program& program_;
  const Dims& extents_;
  const IndexMap& map_;
  std::vector<Operand*> operands_;
};

}  // namespace

bool arrange_box(Program& program, const Dims& extents, const IndexMap& map) {
  return std::visit(Box(program, extents, map), program.contraction.value());
}

}  // namespace tilery::detail
