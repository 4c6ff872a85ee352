// Access: the statements that bring an operand's tile in, and take one out. Memory that already
// looks like a tile is used where it lies.
#pragma once

#include <vector>

#include "cpu/assembler.hpp"

namespace tilery::detail::evaluator {

class Access {
 public:
  Access(const Program& program, const Tiling& tiling, const Routines& routines,
         Assembler& assembler, Script& script)
      : operands_(operands_of(program)),
        tiling_(tiling),
        routines_(routines),
        assembler_(assembler),
        script_(script) {}

  /// These give a register of the operand's own dtype.
  int load(int list, int operand);
  int look_up(int list, const Step& step, int indices);

  /// With `at_source`, the statement that computed `value` may write it to memory itself.
  void store(int list, int operand, int value, bool at_source);

  /// Converts, and spreads over at least `form`. Does nothing if there is no need.
  int convert(int list, int value, DType dtype, Form form = uniform);
  int copy(int list, int value, DType dtype, Form form);

 private:
  enum class Path : uint8 { direct, transposed, irregular };

  struct Route {
    Path path = Path::irregular;
    Instruction strides;
    int memory = -1;  ///< The operand as a register.
  };

  Stride stride(const Side& side, int operand);
  Route route(int operand, Form form);
  [[nodiscard]] Routine transpose_routine(DType dtype) const;

  std::vector<const Operand*> operands_;
  const Tiling& tiling_;
  const Routines& routines_;
  Assembler& assembler_;
  Script& script_;
};

}  // namespace tilery::detail::evaluator
