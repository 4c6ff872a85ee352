// Instantiates every routine for the instruction set that this file is compiled for, and names the
// table TILERY_ROUTINES. Arithmetic exists for the five compute types; only conversions see the
// rest.

#include <tilery/core/floats.hpp>
#include <tilery/math/functions.hpp>

#include "cpu/matrix_routines.hpp"
#include "cpu/routines.hpp"
#include "cpu/routines/elementwise.hpp"
#include "cpu/routines/patterns.hpp"
#include "cpu/routines/product.hpp"
#include "cpu/routines/reduce.hpp"

namespace tilery::detail::evaluator {

// In moves.cpp and matrix.cpp, as compiled for the same set.
extern const MoveRoutines moves;
extern const MatrixRoutines<float> float32_matrices;
extern const MatrixRoutines<double> float64_matrices;

namespace {

template <class T>
constexpr int slot_of = static_cast<int>(dtype_of<T>);

template <class T>
constexpr bool computes = is_one_of<T, float, double, int32, int64, uint64>;

template <class From, class To>
constexpr Routine conversion() {
  if constexpr (computes<From> || computes<To> || is_same<From, To>) return convert_lines<To, From>;
  return nullptr;
}

template <class From>
constexpr void list_conversions(Routines& routines) {
#define TILERY_ROW(enumerator, To, name) \
  routines.convert[slot_of<From>][slot_of<To>] = conversion<From, To>();
  TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
}

/// A second operand that is a splat, as a number is, stays in a register.
template <class F, int... K>
constexpr Routine paced_lines(Sequence<K...> /*operands*/) {
  return pattern_lines < F, sizeof...(K) == 2 ? bits_of("b") : 0, K... > ;
}

template <class F, int Operands, bool Exists, class Out, class T>
constexpr Routine pointwise() {
  if constexpr (!Exists)
    return nullptr;
  else if constexpr (is_same<F, fn::Pow> && is_integral<T>)
    return raise_lines<T>;
  else if constexpr (is_same<Out, float> && simd::TakesBatches<F, float>)
    return paced_lines<F>(Indices<Operands>{});
  else if constexpr (Operands == 1)
    return map_lines<F, Out, T>;
  else if constexpr (Operands == 2)
    return map_lines<F, Out, T, T>;
  else
    return map_lines<F, Out, int32, T, T>;
}

template <class T>
constexpr void list_pointwise(Routines& routines) {
  constexpr bool any = true;
  constexpr bool floats = is_float<T>;
  constexpr bool integers = !floats;
  using same = T;
  using truth = int32;
#define TILERY_ROW(name, Function, operands, types, result)           \
  routines.pointwise[static_cast<int>(Pointwise::name)][slot_of<T>] = \
      pointwise<fn::Function, operands, types, result, T>();
  TILERY_POINTWISE_PRIMITIVES(TILERY_ROW)
#undef TILERY_ROW
}

template <class R>
constexpr ReductionRoutines reducing() {
  return {R::reset, R::merge, {R::along, R::down}};
}

template <class R>
constexpr ReductionRoutines scanning() {
  return {R::reset, R::merge, {R::along, R::down}, {R::scan_along, R::scan_down}};
}

template <class T>
constexpr void list_reductions(Routines& routines) {
  using Wide = If<is_same<T, float>, double, T>;
  const auto entry = [&](Reduction reduction) -> ReductionRoutines& {
    return routines.reductions[static_cast<int>(reduction)][slot_of<T>];
  };
  entry(Reduction::sum) = scanning<Folding<fn::Add, T, Wide>>();
  if constexpr (is_float<T>) {
    entry(Reduction::prod) = scanning<Multiplying<T>>();
    entry(Reduction::prod).finish = Multiplying<T>::finish;
  } else {
    entry(Reduction::prod) = scanning<Folding<fn::Mul, T, T>>();
  }
  entry(Reduction::max) = scanning<Folding<fn::Maximum, T, T>>();
  entry(Reduction::min) = scanning<Folding<fn::Minimum, T, T>>();
  entry(Reduction::argmax) = reducing<Finding<fn::Maximum, T>>();
  entry(Reduction::argmin) = reducing<Finding<fn::Minimum, T>>();
  entry(Reduction::nanargmax) = reducing<Finding<If<is_float<T>, SkipNan<true>, fn::Maximum>, T>>();
  entry(Reduction::nanargmin) =
      reducing<Finding<If<is_float<T>, SkipNan<false>, fn::Minimum>, T>>();
}

template <class T>
constexpr void list_type(Routines& routines) {
  list_conversions<T>(routines);
  if constexpr (computes<T>) {
    list_pointwise<T>(routines);
    list_reductions<T>(routines);
  }
}

constexpr Routines list_routines() {
  Routines routines{.moves = &moves,
                    .float32_matrices = &float32_matrices,
                    .float64_matrices = &float64_matrices};
#define TILERY_ROW(enumerator, type, name) list_type<type>(routines);
  TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
  routines.round[slot_of<half>] = round_lines<half>;
  routines.round[slot_of<bfloat16>] = round_lines<bfloat16>;
  list_patterns(routines);
  return routines;
}

}  // namespace

// Constant, so that no code of an instruction set runs before that set is chosen.
extern "C" constinit const Routines TILERY_ROUTINES = list_routines();

}  // namespace tilery::detail::evaluator
