// Programs that are a ScatterAdd.
#pragma once

#include "families/scatter/scatter.hpp"
#include "support/contraction_examples.hpp"

namespace tilery::test::examples {

struct ScatterShape {
  int64 entries, rows, columns;
  int64 distinct = entries + 2;  ///< The indices take this many values, from -1 up.
  DType dtype = DType::float32;
  bool turned = false;  ///< The rows and the table are column-major.
};

inline Example scatter_add(const ScatterShape& s) {
  Example e(called("scatter_add", s.dtype, s.rows), {s.entries, s.columns});
  const auto laid = [&](int64 rows) {
    return s.turned ? transposed({rows, s.columns}) : Extents{};
  };
  // With two values, all but the first few indices are equal.
  const auto index = [&](int64 /*row*/, int64 i) {
    return static_cast<double>(s.distinct == 2 ? (i < 3 ? -1 : 0)
                                               : i * i * 7 % 1009 % s.distinct - 1);
  };
  e.call({&detail::scatter_add_family(),
          {s.entries},
          {e.factor({s.rows}, {DType::int64}, index),
           e.factor({s.rows, s.columns}, {s.dtype, laid(s.rows), 1})}},
         s.dtype);
  e.output(0, {s.dtype, laid(s.entries)});
  return e;
}

/// Two kernels' worth, for where compiling is dear.
inline void few_scatter_adds(const Visit& visit) {
  visit(scatter_add({1, 1, 1, 2}));
  visit(scatter_add({1030, 70, 1}));
  visit(scatter_add({3, 290, 1, 2}));
  visit(scatter_add({.entries = 11, .rows = 64, .columns = 130, .dtype = DType::bfloat16}));
  visit(scatter_add({9, 100, 64, 4, DType::bfloat16, true}));
}

inline void scatter_adds(const Visit& visit) {
  few_scatter_adds(visit);
  visit(scatter_add({5000, 9000, 7, 5002, DType::float64, true}));
  visit(scatter_add({70, 4097, 33, 5, DType::float16}));
  visit(scatter_add({2, 70000, 3, 2}));
  visit(scatter_add({40, 513, 300}));
}

}  // namespace tilery::test::examples
