// Loads and stores: every type, rank, stride and alignment, at any position.
#include "windows.hpp"

namespace {

using namespace support;
using ty::Shape;

TILERY_BACKEND_SUITE(Memory);

constexpr int outside = 1;

template <class S, bool Tiled, bool Filled>
struct Copy {
  template <class Block, class View>
  TILERY_KERNEL void operator()(Block block, View x, View y, Index from, Index to) const {
    const auto load = [&](auto... at) {
      if constexpr (Tiled) {
        return block.load(x, S{}, at...);
      } else {
        return block.load_at(x, S{}, at...);
      }
    };
    const auto tile = from.spell<S::rank>([&](auto... at) {
      if constexpr (Filled) {
        return load(at..., ty::outside(+outside));
      } else {
        return load(at...);
      }
    });
    to.spell<S::rank>([&](auto... at) {
      if constexpr (Tiled) {
        block.store(y, tile, at...);
      } else {
        block.store_at(y, tile, at...);
      }
    });
  }
};

struct Case {
  At extents, from, to;
  Placement source, target;
};

/// Random cases, a good share of which allow vectors.
std::vector<Case> cases(int rank, const At& tile, bool tiled, bool unit_stride) {
  std::mt19937 random(rank);
  const auto pick = [&](std::initializer_list<int64> choices) {
    return choices.begin()[random() % choices.size()];
  };
  std::vector<Case> all(60);
  for (Case& c : all) {
    for (int a = 0; a < rank; ++a) {
      const int64 n = tile[a];
      c.extents[a] = pick({n, n, n + 1, n + 16, 2 * n - 1, n / 2 + 1});
      for (At* at : {&c.from, &c.to}) {
        (*at)[a] = tiled ? pick({0, 0, 0, 0, 1, random() % 4 == 0 ? -1 : 0})
                         : pick({0, 0, 1, -1, n / 2, a == rank - 1 ? -16 : 0});
      }
    }
    for (Placement* place : {&c.source, &c.target}) {
      place->padding = pick({0, 3, -c.extents[rank - 1] & 15, -c.extents[rank - 1] & 15});
      place->shift = pick({0, 0, 0, 0, 1, 2, 3, 8});
      const int64 kind = pick({0, 0, 1, 2});
      if (kind == 0) continue;
      int64 pitch = 1;
      for (int i = 0; i < rank; ++i) {
        const int a = kind == 1 || unit_stride ? rank - 1 - i : i;
        const bool unit = unit_stride && i == 0;
        const int64 step = unit ? 1 : pick({1, -1, -1, 2, place == &c.source && i > 0 ? 0 : 1});
        place->strides[a] = pitch * step;
        pitch *= std::max<int64>(std::abs(step), 1) * c.extents[a];
      }
    }
  }
  return all;
}

enum Options { by_element = 0, by_tile = 1, filled = 2, any_stride = 4 };

template <class Backend, class T, class S, int With, int Threads = 0, int Cluster = 0>
void check_copies() {
  constexpr bool tiled = (With & by_tile) != 0;
  constexpr bool fills = (With & filled) != 0;
  const At tile = extents_of(S{});
  const double blank = std::is_same_v<T, bool> ? 1 : untouched;
  for (const Case& c : cases(S::rank, tile, tiled, (With & any_stride) == 0)) {
    Array<T, S::rank> x(c.extents, noise(0, 7), c.source);
    Array<T, S::rank> y(c.extents, constant(blank), c.target);
    const auto view = [](auto& array) {
      if constexpr ((With & any_stride) != 0) {
        return array.strided_view();
      } else {
        return array.view();
      }
    };
    Backend::template run<Threads, Cluster>(ty::grid(1), Copy<S, tiled, fills>{}, view(x), view(y),
                                            Index(c.from), Index(c.to));
    Window source{S::rank, c.extents, c.from};
    for (int a = 0; tiled && a < S::rank; ++a) source.origin[a] *= tile[a];
    const auto expected = [&](At point) -> double {
      for (int a = 0; a < S::rank; ++a) {
        point[a] -= c.to[a] * (tiled ? tile[a] : 1);
        if (point[a] < 0 || point[a] >= tile[a]) return blank;
      }
      return source.has(point) ? x(source.coordinate(point)) : fills ? outside : blank;
    };
    ASSERT_TRUE(y.holds(expected))
        << "from " << source << " with strides " << text(S::rank, c.source.strides) << ", padding "
        << c.source.padding << " and shift " << c.source.shift << " to " << text(S::rank, c.to);
  }
}

TYPED_TEST(Memory, Bool) { check_copies<TypeParam, bool, Shape<3, 40>, by_tile | filled, 32>(); }
TYPED_TEST(Memory, Int8) { check_copies<TypeParam, ty::int8, Shape<4, 64>, by_element, 32>(); }
TYPED_TEST(Memory, Uint8) { check_copies<TypeParam, ty::uint8, Shape<1000>, by_tile>(); }
TYPED_TEST(Memory, Int16) {
  check_copies<TypeParam, ty::int16, Shape<7, 6>, by_element | filled, 32>();
}
TYPED_TEST(Memory, Uint16) {
  check_copies<TypeParam, ty::uint16, Shape<2, 3, 4, 8>, by_tile, 96>();
}
TYPED_TEST(Memory, Int32) {
  check_copies<TypeParam, int, Shape<5, 3, 7>, by_element | any_stride, 96>();
}
TYPED_TEST(Memory, Uint32) {
  check_copies<TypeParam, unsigned, Shape<1>, by_tile | any_stride, 32>();
}
TYPED_TEST(Memory, Int64) {
  check_copies<TypeParam, int64, Shape<6, 10>, by_tile | any_stride | filled>();
}
TYPED_TEST(Memory, Uint64) { check_copies<TypeParam, ty::uint64, Shape<33>, by_element, 256>(); }
TYPED_TEST(Memory, E4m3) {
  check_copies<TypeParam, ty::float8_e4m3fn, Shape<5, 32>, by_tile | filled, 32>();
}
TYPED_TEST(Memory, E5m2) {
  check_copies<TypeParam, ty::float8_e5m2, Shape<2, 2, 12>, by_element, 32>();
}
TYPED_TEST(Memory, Half) {
  check_copies<TypeParam, ty::half, Shape<16, 32>, by_element | any_stride, 32>();
}
TYPED_TEST(Memory, Bfloat16) {
  check_copies<TypeParam, ty::bfloat16, Shape<24, 24>, by_tile, 32, 2>();
}
TYPED_TEST(Memory, Float) { check_copies<TypeParam, float, Shape<9, 64>, by_element | filled>(); }
TYPED_TEST(Memory, Double) {
  check_copies<TypeParam, double, Shape<3, 1, 2, 6>, by_element | any_stride, 32>();
}

}  // namespace
