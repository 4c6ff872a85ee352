// Instantiates the routines of matrix kernels for the instruction set that this file is compiled
// for.

#include <tilery/core/floats.hpp>
#include <tilery/tile/cpu/simd_matmul.hpp>

#include "cpu/matrix_routines.hpp"
#include "cpu/routines/decode.hpp"
#include "cpu/routines/pack.hpp"
#include "cpu/routines/softmax.hpp"
#include "cpu/routines/thin.hpp"

namespace tilery::detail::evaluator {
namespace {

template <class T, class Stored>
constexpr typename MatrixRoutines<T>::Reader reader() {
  typename MatrixRoutines<T>::Reader routines;
  // Sums of int8 are exact in double.
  if constexpr (is_same<T, double> ? is_one_of<Stored, double, int8>
                                   : is_float<Stored> && !is_same<Stored, double>) {
    routines = {pack<T, Stored>, pack_panels<T, Stored>, multiply_by_dots<T, Stored>,
                multiply_streams<T, Stored>};
  }
  if constexpr (is_same<T, float> && sizeof(Stored) == 1 && !is_same<Stored, bool>)
    routines.decode = decode<Stored>;
  return routines;
}

template <class T>
constexpr MatrixRoutines<T> list_routines() {
  MatrixRoutines<T> routines{
      .lanes = simd::lanes<T>,
      .panel_width = simd::panel_width<T>,
      .multiply = simd::multiply_panels<T>,
      .attending = {{KeysInLanes<T>::weigh, KeysInLanes<T>::normalise},
                    {QueriesInLanes<T>::weigh, QueriesInLanes<T>::normalise}},
      .squash = squash<T>,
      .differentiate = differentiate<T>};
#define TILERY_ROW(enumerator, Stored, name) \
  routines.readers[static_cast<int>(DType::enumerator)] = reader<T, Stored>();
  TILERY_DETAIL_DTYPES(TILERY_ROW)
#undef TILERY_ROW
  return routines;
}

}  // namespace

extern constinit const MatrixRoutines<float> float32_matrices = list_routines<float>();
extern constinit const MatrixRoutines<double> float64_matrices = list_routines<double>();

}  // namespace tilery::detail::evaluator
