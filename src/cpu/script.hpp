// Script: a program as lists of instructions, for one tiling.
#pragma once

#include <string>
#include <vector>

#include "cpu/instruction.hpp"
#include "cpu/routines.hpp"
#include "cpu/tiling.hpp"
#include "plan/program.hpp"

namespace tilery::detail::evaluator {

using Instructions = std::vector<Instruction>;

/// One traversal along some rows.
struct Pass {
  Instructions before;  ///< Computes the values, one a row, that the last pass made known.
  Instructions reset;   ///< Starts this pass's states.
  Instructions body;    ///< Runs on each tile.
  Instructions merge;   ///< Takes in the states of another part of the same rows.
};

struct Script {
  Instructions prologue;  ///< Computes what is the same for every tile, once a thread.
  std::vector<Pass> passes;
  Instructions epilogue;  ///< Stores the outputs that have one value a row.
  /// A split scan's second pass starts from the merged states of the parts before its own.
  bool scans = false;
  int64 state_bytes = 0;  ///< States come first in the scratch.
  int64 scratch_bytes = 0;
  std::vector<std::vector<int64>> tables;  ///< What the instructions' strides point to.
};

/// Where an operand's element at index zero is.
struct Origin {
  int buffer = 0;
  int64 offset = 0;  ///< In bytes.
};

/// In the order of TileState::bases.
std::vector<Origin> origins_of(const Program& program);

/// If `listing` is given, the script is also written there for people to read.
Script write_script(const Program& program, const Tiling& tiling, const Routines& routines,
                    std::string* listing = nullptr);

}  // namespace tilery::detail::evaluator
