// Writes an operand as the view that a schedule reads or writes it through.
#pragma once

#include <string>

#include "cuda/parameters.hpp"
#include "cuda/tiling.hpp"

namespace tilery::detail::emitter {

/// The template argument that says along which axes an operand varies: see fusion/frame.hpp.
std::string variation(bool rows, bool cols);
std::string variation(const MatrixOperand& x, const Matrix& matrix, bool output);

/// A layout if one stride describes each side, and otherwise merges over an embed. Its parameters'
/// names start with `name`.
std::string view_of(const MatrixOperand& x, const std::string& name, bool output,
                    const Matrix& matrix, const Tiling& tiling, Parameters& parameters);

/// A matrix at the address `data`, each of whose sides may have several axes. It needs the header
/// transform/as_matrix.hpp.
std::string chained_view(const std::string& name, const std::string& data, const Side& rows,
                         const Side& columns, Parameters& parameters);

}  // namespace tilery::detail::emitter
