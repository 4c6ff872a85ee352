// Writes the lines of a kernel that declare its operands and load those that it holds, and knows
// what stands for each leaf from then on.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cuda/arithmetic.hpp"
#include "cuda/tiling.hpp"

namespace tilery::detail::emitter {

/// With more values than this, a thread keeps a held tile packed and widens it again for each pass.
inline constexpr int most_widened = 48;

/// The statements of a kernel.
struct Body {
  void line(const auto&... parts) { ((text += "  ") += ... += parts) += ";\n"; }

  std::string text;
};

class Operands {
 public:
  Operands(const Tiling& tiling, Parameters& parameters, Body& body)
      : tiling_(tiling), parameters_(parameters), body_(body) {}

  /// Outputs are called out0, out1 and so on.
  void declare(const Program& program, const Matrix& matrix, const Arithmetic& arithmetic);

  /// Full operands of a held tile are loaded at once, so that all their loads are in flight
  /// together. What is broadcast along the reduced axis is loaded once; the rest, by each pass.
  /// A split kernel waits for the first use, which may be in a later launch.
  void hold();
  /// At the top of a persistent block's loop: takes the tiles that it has, and asks for the next.
  void hold_next();

  [[nodiscard]] bool draws() const { return draws_; }

  /// The tiles or operands for a function's leaves, each after a comma.
  std::string arguments(const std::vector<Leaf>& leaves, int pass);

 private:
  void declare(const MatrixOperand& x, const Matrix& matrix, const std::string& name,
               const std::string& role, bool output, const std::string& more = "");
  void declare_input(const Step& step, const MatrixOperand& x, const Matrix& matrix,
                     const std::string& name);
  /// The tile that tells a check which of its lanes are real.
  void declare_inside(const Program& program, const Matrix& matrix, int step,
                      const std::string& leaf);

  const Tiling& tiling_;
  Parameters& parameters_;
  Body& body_;
  std::map<std::string, std::string> sources_;  // What is passed for each leaf that is not held.
  std::vector<std::string> held_;
  std::vector<std::string> packed_;
  bool draws_ = false;  ///< Whether the program draws random numbers.
};

}  // namespace tilery::detail::emitter
