// Register allocation and encoding.

#include "cpu/assembler.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "cpu/prefetch.hpp"

namespace tilery::detail::evaluator {

int Assembler::add(const Register& added) {
  registers_.push_back(added);
  return static_cast<int>(registers_.size()) - 1;
}

int Assembler::temporary(DType dtype, Form form) {
  return add({.dtype = dtype, .form = form, .pitch = tiling_.width().length() * size_of(dtype)});
}

int Assembler::memory(int operand, DType dtype, Form form, int64 pitch) {
  return add({dtype, form, first_operand_base + operand, 0, pitch});
}

int Assembler::state(DType dtype, Form form) {
  const int id = temporary(dtype, form);
  registers_[id].offset = std::exchange(used_, used_ + bytes_of(registers_[id]));
  return id;
}

int Assembler::partial(int state) {
  Register theirs = registers_[state];
  theirs.base = partial_base;
  return add(theirs);
}

int Assembler::declare(std::string name, Instructions& code) {
  lists_.push_back({std::move(name), &code, {}});
  return static_cast<int>(lists_.size()) - 1;
}

int Assembler::emit(int list, Statement statement) {
  const int out = statement.out;
  if (out >= 0) {
    registers_[out].list = list;
    registers_[out].writer = static_cast<int>(lists_[list].statements.size());
  }
  lists_[list].statements.push_back(std::move(statement));
  return out;
}

Statement* Assembler::writer(int id, int list) {
  return registers_[id].list == list ? &lists_[list].statements[registers_[id].writer] : nullptr;
}

int64 Assembler::bytes_of(const Register& value) const {
  const int64 width = (value.form & by_width) != 0 ? tiling_.width().length() : 1;
  const int64 lines = (value.form & by_line) != 0 ? tiling_.lines().length() : 1;
  return round_up<int64>(width * lines * size_of(value.dtype), 64);
}

void Assembler::allocate() {
  // A register that another list reads must keep its value while lists repeat.
  std::vector<const Statement*> last_reader(registers_.size());
  std::vector<bool> lasting(registers_.size());
  for (int list = 0; list < std::ssize(lists_); ++list) {
    for (const Statement& statement : lists_[list].statements) {
      for (const int id : statement.in) {
        last_reader[id] = &statement;
        if (registers_[id].list != list || registers_[id].base != scratch_base) lasting[id] = true;
      }
    }
  }

  std::map<std::pair<int, Form>, std::vector<int64>> vacant;
  const auto pool = [&](int id) -> std::vector<int64>& {
    return vacant[{size_of(registers_[id].dtype), registers_[id].form}];
  };
  const auto release_inputs = [&](const Statement& statement) {
    for (const int id : statement.in) {
      if (lasting[id] || last_reader[id] != &statement) continue;
      pool(id).push_back(registers_[id].offset);
      lasting[id] = true;
    }
  };
  for (List& list : lists_) {
    for (Statement& statement : list.statements) {
      if (statement.elementwise) release_inputs(statement);
      if (const int id = statement.out; id >= 0 && registers_[id].offset < 0) {
        if (last_reader[id] == nullptr && statement.routine == statement.summing) {
          statement.out = -1;
        } else if (lasting[id] || pool(id).empty()) {
          registers_[id].offset = std::exchange(used_, used_ + bytes_of(registers_[id]));
        } else {
          registers_[id].offset = pool(id).back();
          pool(id).pop_back();
        }
      }
      release_inputs(statement);
    }
  }
}

Place Assembler::place_of(int id, Form loop) const {
  if (id < 0) return {};
  const Register& value = registers_[id];
  Place place{.base = value.base, .offset = value.offset};
  place.splat = loop != uniform && (value.form & (loop == by_line ? by_line : by_width)) == 0;
  if (loop == full && (value.form & by_line) != 0) {
    place.pitch = place.splat ? size_of(value.dtype) : value.pitch;
  }
  return place;
}

Instruction Assembler::encode(const Statement& statement) const {
  const Form loop = statement.form;
  Instruction instruction = statement.extras;
  instruction.routine = statement.routine;
  instruction.out = place_of(statement.out, loop);
  instruction.state = place_of(statement.state, loop);
  instruction.index = place_of(statement.index, loop);
  for (std::size_t k = 0; k < statement.in.size(); ++k)
    instruction.in[k] = place_of(statement.in[k], loop);
  instruction.lines = loop == full ? tile_lines : one;
  instruction.width = loop == uniform ? one : loop == by_line ? tile_lines : tile_width;
  if (statement.transposed) std::swap(instruction.lines, instruction.width);

  // Lines that follow one another without gaps in every operand are one long line.
  const auto is_seamless = [&](int id) {
    const Register& value = registers_[id];
    return value.form == uniform ||
           (value.form == full && value.pitch == tiling_.width().length() * size_of(value.dtype));
  };
  if (loop == full && statement.elementwise && statement.state < 0 && tiling_.width().is_even() &&
      !tiling_.ragged && is_seamless(statement.out) &&
      std::ranges::all_of(statement.in, is_seamless)) {
    instruction.lines = one;
    instruction.width = tile_size;
  }
  return instruction;
}

std::string Assembler::describe(const Statement& statement) const {
  const auto name = [&](int id) {
    constexpr const char* forms[] = {"", "[width]", "[lines]", "[lines, width]"};
    const Register& value = registers_[id];
    const std::string where =
        value.base >= first_operand_base
            ? "operand" + std::to_string(value.base - first_operand_base)
            : (value.base == partial_base ? "partial@" : "@") + std::to_string(value.offset);
    return where + forms[value.form];
  };
  std::string text = "  ";
  if (statement.out >= 0) {
    text +=
        std::string(name_of(registers_[statement.out].dtype)) + " " + name(statement.out) + " = ";
  }
  text += statement.name;
  for (const int id : statement.in) text += " " + name(id);
  if (statement.state >= 0) text += " into " + name(statement.state);
  return text + "\n";
}

void Assembler::finish(Script& script, std::string* listing) {
  script.state_bytes = used_;
  allocate();
  script.scratch_bytes = used_;
  for (List& list : lists_) {
    plan_prefetches(tiling_, registers_, list.statements);
    if (listing != nullptr && !list.statements.empty()) *listing += list.name + ":\n";
    for (const Statement& statement : list.statements) {
      list.code->push_back(encode(statement));
      if (listing != nullptr) *listing += describe(statement);
    }
  }
}

}  // namespace tilery::detail::evaluator
