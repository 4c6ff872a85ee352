// Assembler: turns statements on numbered registers into instructions on places in scratch.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cpu/script.hpp"

namespace tilery::detail::evaluator {

struct Register {
  DType dtype = DType::float32;
  Form form = uniform;
  int base = scratch_base;
  int64 offset = -1;  ///< Negative until it has room.
  int64 pitch = 0;
  int list = -1;    ///< Of the statement that writes it.
  int writer = -1;  ///< That statement's place in its list.
};

struct Statement {
  std::string_view name;
  Routine routine = nullptr;
  Form form = uniform;  ///< What it loops over.
  int out = -1;
  std::vector<int> in = {};
  int state = -1;
  int index = -1;
  /// Each result depends on the same element of the operands alone, so it may overwrite them.
  bool elementwise = false;
  bool transposed = false;    ///< It loops over the tile's width first.
  Routine summing = nullptr;  ///< See Pattern::sum.
  int effort = 0;             ///< Roughly its instructions a vector, if its routine can prefetch.
  Instruction extras = {};    ///< Strides, a lookup's bounds and the immediate.
};

class Assembler {
 public:
  explicit Assembler(const Tiling& tiling) : tiling_(tiling) {}

  Register& operator[](int id) { return registers_[id]; }

  int temporary(DType dtype, Form form);
  /// A register that is an operand's own memory.
  int memory(int operand, DType dtype, Form form, int64 pitch);
  /// One that lasts from tile to tile and can be handed to another thread.
  int state(DType dtype, Form form);
  /// The same state, as another part of the row left it.
  int partial(int state);

  /// Starts a list that `finish` will put in `code`. Lists are declared in the order they run in.
  int declare(std::string name, Instructions& code);
  /// Returns its `out`.
  int emit(int list, Statement statement);
  /// The statement that writes a register, if that is in `list`.
  Statement* writer(int id, int list);

  /// Gives every register room, reusing that of dead ones, and writes the instructions.
  void finish(Script& script, std::string* listing);

 private:
  struct List {
    std::string name;
    Instructions* code = nullptr;
    std::vector<Statement> statements;
  };

  int add(const Register& added);
  [[nodiscard]] int64 bytes_of(const Register& value) const;
  void allocate();
  [[nodiscard]] Place place_of(int id, Form loop) const;
  [[nodiscard]] Instruction encode(const Statement& statement) const;
  [[nodiscard]] std::string describe(const Statement& statement) const;

  const Tiling& tiling_;
  std::vector<Register> registers_;
  std::vector<List> lists_;
  int64 used_ = 0;
};

}  // namespace tilery::detail::evaluator
