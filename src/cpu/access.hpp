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
      : operands_(arrays_of(program)),
        tiling_(tiling),
        routines_(routines),
        assembler_(assembler),
        script_(script) {}

  /// These give a register of the operand's own dtype.
  int load(int list, int operand);
  int load_bounded(int list, const Step& step);
  int look_up(int list, const Step& step, int indices);
  /// This gives one of the step's type.
  int coordinates(int list, const Step& step);

  /// With `at_source`, the statement that computed `value` may write it to memory itself.
  void store(int list, int operand, int value, bool at_source);

  /// Converts, and spreads over at least `form`. Does nothing if there is no need.
  int convert(int list, int value, DType dtype, Form form = uniform);
  int copy(int list, int value, DType dtype, Form form);
  /// The same bits, as another dtype of that size.
  int reinterpret(int list, int value, DType dtype);
  /// Rounds to a dtype. The register is of that, or still float32 where one routine does both
  /// steps.
  int round(int list, int value, DType through);

 private:
  enum class Path : uint8 { direct, transposed, irregular };

  struct Route {
    Path path = Path::irregular;
    Instruction strides;
    int memory = -1;  ///< The operand as a register.
  };

  Stride stride(const Side& side, int operand);
  Route route(int operand, Form form);
  int fetch(int list, std::string_view name, Routine routine, DType dtype, const Route& from);
  [[nodiscard]] const MoveRoutines::ForSize& moves_of(DType dtype) const;

  std::vector<const StridedArray*> operands_;
  const Tiling& tiling_;
  const Routines& routines_;
  Assembler& assembler_;
  Script& script_;
};

}  // namespace tilery::detail::evaluator
