// error: a kernel can have at most 15 pipelined inputs
#include <tilery/tile.hpp>
#include <tilery/tile/cuda/entry.hpp>

namespace ty = tilery;

using Input = decltype(ty::detail::streamed(
    ty::pipelined(ty::partition(ty::view(static_cast<float*>(nullptr), 8, 8), ty::shape<8, 8>))));

template <int... Is>
constexpr int threads(ty::detail::Sequence<Is...> /*inputs*/) {
  return ty::detail::KernelEntry<int, 0, 0, ty::detail::If<Is >= 0, Input, void>...>::threads;
}

int main() { return threads(ty::detail::Indices<16>{}); }
