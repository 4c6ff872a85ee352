// Side: a group of axes, cut into the pieces that form one side of a tile.
//
// A piece is a run of one axis, times the whole of any faster axes that are too short to fill a
// vector. All pieces therefore have the same pattern of offsets, and differ only in where they
// start.
#pragma once

#include <optional>
#include <vector>

#include <tilery/core/config.hpp>

namespace tilery::detail::evaluator {

struct Axis {
  int64 extent = 1;
  std::vector<int64> strides;  ///< In bytes, for each input and then each output.
};

/// The fastest is last.
using Axes = std::vector<Axis>;

int64 elements_in(const Axes& axes);

/// Pieces shorter than this waste most of a vector and of a routine's call.
inline constexpr int64 short_side = 16;

class Side {
 public:
  /// Aims for pieces of `target` elements. A target of all the elements gives one piece.
  Side(Axes axes, int64 target);

  struct Piece {
    int64 position = 0;  ///< Row-major, of the first element.
    int64 length = 1;
  };

  /// Also writes each operand's offset, unless there are no axes.
  Piece locate(int64 piece, int64* offsets) const;

  [[nodiscard]] int64 size() const { return elements_in(axes_); }
  [[nodiscard]] int64 pieces() const { return pieces_; }
  /// Of the longest piece.
  [[nodiscard]] int64 length() const { return run_ * inner_; }
  /// Whether all pieces have that length.
  [[nodiscard]] bool is_even() const { return axes_.empty() || axes_[cut_].extent % run_ == 0; }

  [[nodiscard]] bool moves(int operand) const;
  /// The distance between a piece's elements, if it is constant.
  [[nodiscard]] std::optional<int64> step(int operand) const;
  /// The offsets of a piece's elements.
  [[nodiscard]] std::vector<int64> table(int operand) const;

 private:
  Axes axes_;
  int cut_ = 0;  ///< The axis that is cut into runs.
  int64 run_ = 1;
  int64 runs_ = 1;
  int64 inner_ = 1;  ///< The size of the axes after it.
  int64 pieces_ = 1;
};

}  // namespace tilery::detail::evaluator
