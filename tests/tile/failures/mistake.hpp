// Launches a kernel on one matrix, so that each file here need hold only its mistake.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

inline const auto matrix = ty::view(static_cast<float*>(nullptr), 4, 8);

#define TILERY_TEST_KERNEL TILERY_TEST_KERNEL_OF(matrix)
#define TILERY_TEST_KERNEL_OF(...)                                          \
  struct Mistaken {                                                         \
    void operator()(auto block, auto x) const;                              \
  };                                                                        \
  int main() { ty::launch(ty::cpu, ty::grid(1), Mistaken{}, __VA_ARGS__); } \
  void Mistaken::operator()(auto block, auto x) const
