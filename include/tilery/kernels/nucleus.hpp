// Nucleus (top-p) sampling with no sort. The element with the best score is a sample of all those
// that were searched. If the elements that outweigh it reach the limit, it lies outside the
// nucleus, and so does every lighter one, so the search is repeated among the heavier ones. Each
// round is expected to halve their mass.
#pragma once

#include <tilery/tile.hpp>

namespace tilery::kernels {

/// A block serves one row, `Width` elements at a time.
template <int Width>
struct Nucleus {
  struct Choice {
    float score;
    float weight;
    int64 position;
  };

  TILERY_KERNEL static Choice better(Choice a, Choice b) {
    if (b.score > a.score || (b.score == a.score && b.position < a.position)) a = b;
    return a;
  }

  TILERY_KERNEL void operator()(auto block, auto weights, auto scores, auto limits,
                                auto chosen) const {
    const int64 row = block.id(0);
    const int64 tiles = (weights.extent(1) + Width - 1) / Width;
    const auto load = [&](const auto& view, int64 tile) {
      return block.load(view, shape<Width>, row, tile, outside(0.0F));
    };
    const auto place = block.iota(shape<Width>);
    const Choice none{-1, 0, 0};
    for (float floor = 0;;) {
      auto best = map([&](int /*i*/) { return none; }, place);
      // Several tiles' loads are in flight together.
      for (int64 tile = 0; tile < tiles; tile += 2) {
        const auto challenge = [&](Choice held, int i, float score, float weight, float next_score,
                                   float next_weight) {
          if (weight > floor && score > held.score) held = {score, weight, tile * Width + i};
          if (next_weight > floor && next_score > held.score)
            held = {next_score, next_weight, (tile + 1) * Width + i};
          return held;
        };
        best = map(challenge, best, place, load(scores, tile), load(weights, tile),
                   load(scores, tile + 1), load(weights, tile + 1));
      }
      const auto found =
          reduce(best, axis<0>, none, [](Choice a, Choice b) { return better(a, b); });
      const float weight = item(map([](Choice each) { return each.weight; }, found));
      auto heavier = block.full(shape<Width>, 0.0F);
      const auto mass_of = [weight](auto... each) { return ((each > weight ? each : 0.0F) + ...); };
      for (int64 tile = 0; tile < tiles; tile += 4) {
        heavier += map(mass_of, load(weights, tile), load(weights, tile + 1),
                       load(weights, tile + 2), load(weights, tile + 3));
      }
      const float mass = item(sum(heavier));
      // A row with NaN finds nothing above its floor, and must end too.
      if (mass == 0 || !(mass >= block.read(limits, row)) || weight <= floor) {
        return block.store(chosen, map([](Choice each) { return each.position; }, found), row);
      }
      floor = weight;
    }
  }
};

}  // namespace tilery::kernels
