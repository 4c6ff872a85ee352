// How a Side is cut, and where its pieces lie.

#include "cpu/side.hpp"

#include <algorithm>
#include <utility>

#include <tilery/core/arithmetic.hpp>

namespace tilery::detail::evaluator {

int64 elements_in(const Axes& axes) {
  int64 size = 1;
  for (const Axis& axis : axes) size *= axis.extent;
  return size;
}

Side::Side(Axes axes, int64 target) : axes_(std::move(axes)) {
  if (axes_.empty()) return;
  const int64 enough = target >= size() ? size() + 1 : std::min(target, short_side);
  cut_ = static_cast<int>(axes_.size()) - 1;
  while (cut_ > 0 && inner_ * axes_[cut_].extent < enough) inner_ *= axes_[cut_--].extent;

  const int64 extent = axes_[cut_].extent;
  run_ = divide_up(extent, divide_up(extent, std::max<int64>(target / inner_, 1)));
  if (run_ > short_side) run_ = std::min(round_up(run_, short_side), extent);
  runs_ = divide_up(extent, run_);
  pieces_ = size() / (inner_ * extent) * runs_;
}

Side::Piece Side::locate(int64 piece, int64* offsets) const {
  if (axes_.empty()) return {};
  const Axis& cut = axes_[cut_];
  const auto operands = static_cast<int>(cut.strides.size());
  int64 outer = cut_ == 0 ? 0 : piece / runs_;
  const int64 start = (piece - outer * runs_) * run_;
  const Piece found{(outer * cut.extent + start) * inner_,
                    std::min(run_, cut.extent - start) * inner_};
  for (int k = 0; k < operands; ++k) offsets[k] = start * cut.strides[k];
  for (int a = cut_ - 1; outer > 0; --a) {
    const int64 index = outer % axes_[a].extent;
    outer /= axes_[a].extent;
    for (int k = 0; k < operands; ++k) offsets[k] += index * axes_[a].strides[k];
  }
  return found;
}

bool Side::moves(int operand) const {
  return std::ranges::any_of(axes_, [&](const Axis& axis) { return axis.strides[operand] != 0; });
}

std::optional<int64> Side::step(int operand) const {
  if (axes_.empty()) return 0;
  for (int a = run_ == 1 ? cut_ + 1 : cut_; a + 1 < std::ssize(axes_); ++a) {
    const Axis& next = axes_[a + 1];
    if (axes_[a].strides[operand] != next.extent * next.strides[operand]) return std::nullopt;
  }
  return axes_.back().strides[operand];
}

std::vector<int64> Side::table(int operand) const {
  std::vector<int64> offsets{0};
  offsets.reserve(length());
  for (auto a = static_cast<int>(axes_.size()) - 1; a >= cut_; --a) {
    const std::size_t known = offsets.size();
    for (int64 i = 1; i < (a == cut_ ? run_ : axes_[a].extent); ++i) {
      for (std::size_t j = 0; j < known; ++j)
        offsets.push_back(offsets[j] + i * axes_[a].strides[operand]);
    }
  }
  return offsets;
}

}  // namespace tilery::detail::evaluator
