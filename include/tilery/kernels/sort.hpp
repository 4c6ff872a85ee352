// The steps of sorting rows, and of finding their first k elements. Each step reads keys from a
// source and hands them to a sink, and a warp works on one row.
//
//   a short row        SortPieces: Elements -> Results
//   a long row         SortPieces: Elements -> Keys, then MergeRuns until one run is left
//   the first few      FirstFew:   Elements -> Results
//   the first k        SortPieces again and again, keeping k of each piece. If the row is far
//                      longer than k, this first finds the k groups with the best elements, and
//                      then looks only at their Members.
#pragma once

#include <tilery/kernels/sort_keys.hpp>
#include <tilery/tile.hpp>

namespace tilery::kernels {

struct Earlier {
  template <class Key>
  TILERY_KERNEL bool operator()(Key a, Key b) const {
    return a < b;
  }
};

template <class Key>
TILERY_KERNEL Key earlier_of(Key a, Key b) {
  if (b < a) a = b;
  return a;
}

/// The array that is sorted. As a source, a piece of W keys stands for `depth` * W elements: each
/// key is the earliest of a group whose elements lie W apart.
template <class Key, class View>
struct Elements {
  using T = typename View::value_type;
  using Position = typename Key::Position;

  View x;
  Ranking<T> ranking;
  int depth = 1;

  [[nodiscard]] TILERY_KERNEL Key key(T value, Position position) const {
    const bool exists = position < static_cast<Position>(x.extent(1));
    return exists ? Key::of(ranking.rank(value), position) : Key::last();
  }

  template <class S>
  TILERY_KERNEL auto piece(auto block, S lines, int64 row, int64 index) const {
    const auto at = [&](int64 tile) {
      const auto first = static_cast<Position>(tile * S::extent(1));
      const auto values = block.load(x, lines, row, tile, outside(T{}));
      return map([&](T value, int i) { return key(value, first + i); }, values,
                 iota(values, axis<1>));
    };
    auto best = at(index * depth);
    // The depth is 1 or a power of two from 4 on, and three or four loads are in flight together.
    const auto earliest = [](auto... keys) {
      Key first = Key::last();
      ((first = earlier_of(first, keys)), ...);
      return first;
    };
    if constexpr (S::extent(1) <= 512) {
      const int64 start = index * depth;
      if (depth > 1) best = map(earliest, best, at(start + 1), at(start + 2), at(start + 3));
      for (int64 i = start + 4; i < start + depth; i += 4)
        best = map(earliest, best, at(i), at(i + 1), at(i + 2), at(i + 3));
    }
    return best;
  }
};

template <class Key, class View>
TILERY_KERNEL Elements<Key, View> elements(const View& x, int64 flip, int64 depth) {
  using Rank = typename Ranking<typename View::value_type>::Rank;
  return {x, {static_cast<Rank>(flip)}, static_cast<int>(depth)};
}

/// The row of each line of a tile.
template <class X>
TILERY_KERNEL auto rows_of(const X& tile, int64 row) {
  return map([row](int i) { return row * X::extent(0) + i; }, iota(tile, axis<0>));
}

/// Keys between two steps, as a source and as a sink.
template <class Key, class Ranks, class Positions>
struct Keys {
  Ranks ranks;
  Positions positions;

  TILERY_KERNEL auto at(auto block, const auto& rows, const auto& places) const {
    return map([](auto rank, auto position) { return Key::of(rank, position); },
               block.gather(ranks, rows, places, outside(Key::last().rank())),
               block.gather(positions, rows, places, outside(Key::last().position())));
  }

  template <class S>
  TILERY_KERNEL auto piece(auto block, S lines, int64 row, int64 index) const {
    return map([](auto rank, auto position) { return Key::of(rank, position); },
               block.load(ranks, lines, row, index, outside(Key::last().rank())),
               block.load(positions, lines, row, index, outside(Key::last().position())));
  }

  /// Stores the first `count` of each line, from column `start` on.
  template <class X>
  TILERY_KERNEL void put(auto block, const X& keys, int64 row, int64 start, int count) const {
    const auto store = [&](const auto& view, const auto& tile) {
      block.store_at(view, crop(tile, axis<1>, 0, count), row * X::extent(0), start);
    };
    store(ranks, map([](Key key) { return key.rank(); }, keys));
    store(positions, map([](Key key) { return key.position(); }, keys));
  }
};

template <class Key, class Ranks, class Positions>
TILERY_KERNEL Keys<Key, Ranks, Positions> keys(const Ranks& ranks, const Positions& positions) {
  return {ranks, positions};
}

/// As a source: the elements of the groups that some keys stand for. The groups were made for
/// pieces of this same width.
template <class Key, class E, class K>
struct Members {
  E elements;
  K leaders;

  template <class S>
  TILERY_KERNEL auto piece(auto block, S lines, int64 row, int64 index) const {
    using Position = typename Key::Position;
    constexpr int width = S::extent(1);
    const int depth = elements.depth;
    const auto place = block.iota(lines) + static_cast<int>(index * width);
    const auto rows = rows_of(place, row);
    const auto member = [depth](Key leader, int i) {
      const Position first = leader.position() & ~Position{(depth - 1) * width};
      return leader.position() == Key::nowhere ? Key::nowhere : first + (i & (depth - 1)) * width;
    };
    const auto positions = map(member, leaders.at(block, rows, place / depth), place);
    return map([&](auto value, Position position) { return elements.key(value, position); },
               block.gather(elements.x, rows, positions, outside(typename E::T{})), positions);
  }
};

template <class Key, class E, class K>
TILERY_KERNEL Members<Key, E, K> members(const E& all, const K& leaders) {
  return {all, leaders};
}

/// As a sink: the values, and the positions that they came from unless that view is empty.
template <class Key, class E, class Values, class Indices>
struct Results {
  E elements;
  Values values;
  Indices indices;

  template <class X>
  TILERY_KERNEL void put(auto block, const X& keys, int64 row, int64 start, int /*count*/) const {
    const auto& ranking = elements.ranking;
    const auto positions = map([](Key key) { return key.position(); }, keys);
    block.store_at(indices, positions, row * X::extent(0), start);
    auto made = map([&](Key key) { return ranking.value(key.rank()); }, keys);
    if constexpr (Ranking<typename E::T>::is_real) {
      const auto is_exact = map(
          [&](Key key) { return key.position() == Key::nowhere || ranking.is_exact(key.rank()); },
          keys);
      if (!item(all(is_exact)))
        made = block.gather(elements.x, rows_of(keys, row), positions, outside(typename E::T{}));
    }
    block.store_at(values, made, row * X::extent(0), start);
  }
};

template <class Key, class E, class Values, class Indices>
TILERY_KERNEL Results<Key, E, Values, Indices> results(const E& all, const Values& values,
                                                       const Indices& indices) {
  return {all, values, indices};
}

/// A block sorts one piece of each of `Lines` rows, and keeps the first `kept` of each.
template <int Lines, int Width>
struct SortPieces {
  uint32 pieces;
  int kept;

  TILERY_KERNEL void operator()(auto block, const auto& source, const auto& sink) const {
    const int64 row = static_cast<uint32>(block.id(0)) / pieces;
    const int64 index = block.id(0) - row * pieces;
    const auto keys = source.piece(block, shape<Lines, Width>, row, index);
    sink.put(block, sort_by(keys, axis<1>, Earlier{}), row, index * kept, kept);
  }
};

/// Merges each two sorted runs of a row into one. A block makes one piece of the result. `Width`
/// divides `run`.
template <int Lines, int Width>
struct MergeRuns {
  uint32 pieces;
  int64 run;

  template <class Key, class... Views>
  TILERY_KERNEL void operator()(auto block, const Keys<Key, Views...>& source,
                                const auto& sink) const {
    using Position = typename Key::Position;
    const int64 row = static_cast<uint32>(block.id(0)) / pieces;
    const int64 start = (block.id(0) - row * pieces) * Width;
    const auto left = static_cast<Position>(start & -(2 * run));
    const auto done = static_cast<Position>(start - left);
    const auto length = static_cast<Position>(run);
    const auto lane = block.iota(shape<Lines, 32>);
    const auto rows = rows_of(lane, row);

    // How many of the merged keys before the piece's start, and before its end, are the left run's.
    // Half of the lanes search for each. The left run wins a tie, so only ranks are read. Beyond
    // the row's end both runs read as the last key, so they are as good as full.
    const auto rank_at = [&](const auto& places) {
      return block.gather(source.ranks, rows, left + places, outside(Key::last().rank()));
    };
    const auto least_taken = [&](Position merged) {
      return full_like(rows, merged < length ? Position{0} : merged - length);
    };
    auto first = least_taken(done);
    auto last = least_taken(done + Width);
    const auto is_start = lane < 16;
    const auto merged = select(is_start, done, done + Width);
    Position stride = 1;
    while (stride * 16 < length) stride *= 16;
    for (; stride > 0; stride /= 16) {
      const auto tried = select(is_start, first, last) + (lane % 16 + 1) * stride - 1;
      const auto wins =
          tried < minimum(merged, length) && rank_at(tried) <= rank_at(length + merged - 1 - tried);
      const auto passed = reduce(select(wins, select(is_start, 1, 256), 0), axis<1>, 0,
                                 [](int a, int b) { return a + b; });
      first = first + passed % 256 * stride;
      last = last + passed / 256 * stride;
    }
    const auto count = last - first;

    // The left run's keys rise, and then the right run's fall.
    const auto i = block.iota(shape<Lines, Width>);
    const auto places =
        select(i < count, left + first + i, left + length + done - first + (Width - 1 - i));
    sink.put(block, merge_by(source.at(block, rows, places), axis<1>, Earlier{}), row, start,
             Width);
  }
};

/// K keys in order, which one thread holds. K is a power of two.
template <class Key, int K>
struct Few {
  Key keys[K];

  /// The steps of a bitonic network that make runs of `Length` and longer.
  template <int Length>
  TILERY_KERNEL void order_from() {
    if constexpr (Length <= K) {
      TILERY_UNROLL
      for (int step = 1; step < Length; step *= 2) {
        const int distance = Length / 2 / step;
        TILERY_UNROLL
        for (int i = 0; i < K; ++i) {
          if ((i & distance) != 0) continue;
          const Key a = keys[i];
          const Key b = keys[i | distance];
          if ((b < a) == ((i & Length) == 0)) {
            keys[i] = b;
            keys[i | distance] = a;
          }
        }
      }
      order_from<2 * Length>();
    }
  }

  /// The first K of both.
  TILERY_KERNEL static Few merged(Few a, const Few& b) {
    TILERY_UNROLL
    for (int i = 0; i < K; ++i) a.keys[i] = earlier_of(a.keys[i], b.keys[K - 1 - i]);
    a.template order_from<K>();
    return a;
  }
};

/// Each of a row's `Lanes` threads keeps the first K of its own elements, and they then merge them.
template <class Key, int Lines, int Lanes, int K>
struct FirstFew {
  using Best = Few<Key, K>;

  template <class E>
  TILERY_KERNEL void operator()(auto block, const E& source, const auto& sink) const {
    const int64 row = block.id(0);
    const auto lane = block.iota(shape<Lines, Lanes>);
    Best nothing;
    TILERY_UNROLL
    for (Key& key : nothing.keys) key = Key::last();
    const auto empty = map([&](int /*lane*/) { return nothing; }, lane);
    auto best = empty;
    for (int64 tile = 0; tile * Lanes < source.x.extent(1); tile += K) {
      auto next = empty;
      TILERY_UNROLL
      for (int i = 0; i < K; ++i) {
        const auto with = [&](Best few, typename E::T value, int own) {
          few.keys[i] = source.key(value, static_cast<int>(tile + i) * Lanes + own);
          return few;
        };
        next = map(with, next,
                   block.load(source.x, like(lane), row, tile + i, outside(typename E::T{})), lane);
      }
      const auto merge = [tile](const Best& old, Best fresh) {
        fresh.template order_from<2>();
        if (tile > 0) fresh = Best::merged(fresh, old);
        return fresh;
      };
      best = map(merge, best, next);
    }
    const auto whole =
        reduce(best, axis<1>, nothing, [](Best a, Best b) { return Best::merged(a, b); });
    TILERY_UNROLL
    for (int start = 0; start < K; start += Lanes) {
      const auto pick = [start](const Best& few, int own) {
        Key key = few.keys[start];
        TILERY_UNROLL
        for (int i = 1; i < Lanes && start + i < K; ++i) {
          if (own == i) key = few.keys[start + i];
        }
        return key;
      };
      sink.put(block, map(pick, whole, lane), row, start, Lanes);
    }
  }
};

}  // namespace tilery::kernels
