// One kernel for nine statistics of rows of any width. A statistic says how to summarise a tile
// that starts at column `first`, how to merge in the next summary, and how to finish.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <class Statistic, int Rows = 4, int Cols = 1024>
struct ReduceRows {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tiles = ty::partition(x, ty::shape<Rows, Cols>);
    auto summary = Statistic::of(block.load(tiles, block.id(0), 0), 0);
    for (ty::int64 k = 1; k < tiles.count(1); ++k) {
      Statistic::merge(summary, Statistic::of(block.load(tiles, block.id(0), k), k * Cols));
    }
    block.store(y, Statistic::finish(summary, x.extent(1)), block.id(0), 0);
  }
};

struct Sum {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 /*first*/) {
    return ty::sum(tile, ty::axis<1>);
  }
  TILERY_KERNEL static void merge(auto& total, const auto& next) { total += next; }
  TILERY_KERNEL static auto finish(const auto& total, ty::int64 /*width*/) { return total; }
};

struct Mean : Sum {
  TILERY_KERNEL static auto finish(const auto& total, ty::int64 width) { return total / width; }
};

struct Product : Sum {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 /*first*/) {
    return ty::prod(tile, ty::axis<1>);
  }
  TILERY_KERNEL static void merge(auto& product, const auto& next) { product *= next; }
};

struct Max : Sum {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 /*first*/) {
    return ty::max(tile, ty::axis<1>);
  }
  TILERY_KERNEL static void merge(auto& best, const auto& next) { best = ty::maximum(best, next); }
};

struct Min : Sum {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 /*first*/) {
    return ty::min(tile, ty::axis<1>);
  }
  TILERY_KERNEL static void merge(auto& best, const auto& next) { best = ty::minimum(best, next); }
};

/// Keeps squares about each part's own mean, so that no two large sums are ever subtracted.
struct Variance {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 /*first*/) {
    const auto count = static_cast<float>(ty::count(tile, ty::axis<1>));
    auto mean = ty::sum(tile, ty::axis<1>) / count;
    return ty::make_tuple(count, mean, ty::sum((tile - mean) * (tile - mean), ty::axis<1>));
  }
  TILERY_KERNEL static void merge(auto& summary, const auto& next) {
    auto& [count, mean, squares] = summary;
    const auto& [next_count, next_mean, next_squares] = next;
    const float share = next_count / (count + next_count);
    auto step = next_mean - mean;
    mean += step * share;
    squares += next_squares + step * step * (count * share);
    count += next_count;
  }
  TILERY_KERNEL static auto finish(const auto& summary, ty::int64 width) {
    return ty::get<2>(summary) / width;
  }
};

struct StandardDeviation : Variance {
  TILERY_KERNEL static auto finish(const auto& summary, ty::int64 width) {
    return ty::sqrt(Variance::finish(summary, width));
  }
};

/// The column of the first NaN, else of the first maximum.
struct Argmax {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 first) {
    return ty::make_tuple(ty::max(tile, ty::axis<1>), ty::argmax(tile, ty::axis<1>) + first);
  }
  TILERY_KERNEL static void merge(auto& summary, const auto& next) {
    auto& [best, column] = summary;
    const auto& [next_best, next_column] = next;
    column = ty::select(ty::isnan(best) || best >= next_best, column, next_column);
    best = ty::maximum(best, next_best);
  }
  TILERY_KERNEL static auto finish(const auto& summary, ty::int64 /*width*/) {
    return ty::get<1>(summary);
  }
};

struct Argmin : Argmax {
  TILERY_KERNEL static auto of(const auto& tile, ty::int64 first) {
    return Argmax::of(-tile, first);
  }
};
