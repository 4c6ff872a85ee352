// Term: the integer on which the layout algebra computes. It is known, or it stands for a value
// that will exist only at run time.
//
// Arithmetic on known terms is done at once. Anything else is recorded as a step of a trace. So one
// piece of code is the whole algebra for static layouts and for Python, and for mixed layouts
// leaves just the steps that need the run-time values. Dividing M:ld by the static tile 128:1
// gives (128,s2):(ld,s3), where
//
//   s0 = M - 1     s1 = s0 / 128     s2 = s1 + 1     s3 = 128 * ld
//
// The algebra therefore never branches on a term that is not known: it uses `choose`.
#pragma once

#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/layout/value/refusal.hpp>

namespace tilery::detail::algebra {

enum class TermOp : uint8 { input, add, multiply, divide, remainder, less, equal, choose, check };

/// Every operation is defined for all operands, since `choose` evaluates both of its choices.
TILERY_KERNEL constexpr int64 evaluate(TermOp op, int64 a, int64 b, int64 c) {
  switch (op) {
    case TermOp::add:
      return checked_add(a, b);
    case TermOp::multiply:
      return checked_multiply(a, b);
    case TermOp::divide:
      return b > 0 ? a / b : 0;
    case TermOp::remainder:
      return b > 0 ? a % b : 0;
    case TermOp::less:
      return a < b ? 1 : 0;
    case TermOp::equal:
      return a == b ? 1 : 0;
    case TermOp::choose:
      return a != 0 ? b : c;
    default:
      require(a != 0, rule_of(Refusal(b)));
      return 0;
  }
}

/// A known value, or else the index of the step that computes it.
struct TermOperand {
  int64 value;
  bool known;
};

struct TermStep {
  TermOp op;
  TermOperand a, b, c;
};

struct Trace;

struct Term {
  int64 value = 0;
  Trace* trace = nullptr;

  TILERY_KERNEL constexpr Term(int64 known = 0) : value(known) {}

  TILERY_KERNEL constexpr bool known() const { return trace == nullptr; }
  /// Whether it is known to be n.
  TILERY_KERNEL constexpr bool is(int64 n) const { return known() && value == n; }
  TILERY_KERNEL constexpr bool same_as(Term other) const {
    return value == other.value && known() == other.known();
  }
  TILERY_KERNEL constexpr TermOperand operand() const { return {value, known()}; }
};

struct Trace {
  TermStep* steps = nullptr;
  int capacity = 0;
  int count = 0;
  /// The first rule that known terms broke. The result then means nothing.
  Refusal refusal = Refusal::none;

  TILERY_KERNEL constexpr Term record(TermOp op, Term a = 0, Term b = 0, Term c = 0) {
    require(count < capacity, "these layouts have too many run-time modes for one operation");
    steps[count] = {op, a.operand(), b.operand(), c.operand()};
    Term result = count++;
    result.trace = this;
    return result;
  }

  TILERY_KERNEL constexpr void check(Term holds, Refusal otherwise) {
    if (!holds.known()) record(TermOp::check, holds, int64(otherwise));
    if (holds.is(0) && refusal == Refusal::none) refusal = otherwise;
  }
};

TILERY_KERNEL constexpr Term compute(TermOp op, Term a, Term b) {
  if (a.known() && b.known()) return evaluate(op, a.value, b.value, 0);
  return (a.known() ? b : a).trace->record(op, a, b);
}

TILERY_KERNEL constexpr Term operator+(Term a, Term b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return compute(TermOp::add, a, b);
}
TILERY_KERNEL constexpr Term operator*(Term a, Term b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  return compute(TermOp::multiply, a, b);
}
TILERY_KERNEL constexpr Term operator-(Term a, int64 b) { return a + -b; }
TILERY_KERNEL constexpr Term operator/(Term a, Term b) {
  return a.is(0) || b.is(1) ? a : compute(TermOp::divide, a, b);
}
TILERY_KERNEL constexpr Term operator%(Term a, Term b) {
  return a.is(0) || b.is(1) || a.same_as(b) ? Term(0) : compute(TermOp::remainder, a, b);
}

// Truths are the terms 0 and 1.
TILERY_KERNEL constexpr Term is_less(Term a, Term b) { return compute(TermOp::less, a, b); }
TILERY_KERNEL constexpr Term is_equal(Term a, Term b) {
  return a.same_as(b) ? Term(1) : compute(TermOp::equal, a, b);
}
TILERY_KERNEL constexpr Term choose(Term truth, Term then, Term otherwise) {
  if (truth.known() || then.same_as(otherwise)) return truth.is(0) ? otherwise : then;
  return truth.trace->record(TermOp::choose, truth, then, otherwise);
}
TILERY_KERNEL constexpr Term operator|(Term a, Term b) { return choose(a, 1, b); }
TILERY_KERNEL constexpr Term operator&(Term a, Term b) { return choose(a, b, 0); }

TILERY_KERNEL constexpr Term lesser(Term a, Term b) { return choose(is_less(b, a), b, a); }

/// a / b rounded up, for positive a and b.
TILERY_KERNEL constexpr Term quotient_up(Term a, Term b) { return b.is(1) ? a : (a - 1) / b + 1; }

}  // namespace tilery::detail::algebra
