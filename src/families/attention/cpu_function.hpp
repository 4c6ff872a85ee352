// Runs a score function on a CPU, as the epilogue of a tile of products.
#pragma once

#include "cpu/epilogue.hpp"
#include "families/attention/attention.hpp"

namespace tilery::detail::evaluator {

template <class T>
class TileFunction {
 public:
  /// A tile has at most this many queries, and as many keys.
  static constexpr int64 side = 128;

  struct Tile {
    int64 batch;
    int64 head;
    Span queries;
    Span keys;
    Strided<T> products;  ///< As (query, key). They become the logits.
    T* slopes = nullptr;  ///< If the function has them, they go here, and lie alike.
  };

  TileFunction(const Attention& work, const Routines& routines)
      : captures_(work.steps.inputs),
        shape_(work.scores_shape()),
        epilogue_(program_of(work.steps), routines, {side, side, 1, side}) {}

  [[nodiscard]] int64 scratch_bytes() const { return 3 * tile_bytes + epilogue_.scratch_bytes(); }

  void run(const Bindings& bindings, std::byte* scratch, const Tile& tile, T scale) const {
    T* own = reinterpret_cast<T*>(scratch);
    const auto each = [&](const auto& f) {
      for (int64 key = 0; key < tile.keys.size(); ++key) {
        for (int64 i = 0; i < tile.queries.size(); ++i)
          f(tile.products.at(i, key) - tile.products.data, key * side + i);
      }
    };
    each([&](int64 there, int64 here) { own[here] = tile.products.data[there] * scale; });
    std::vector<void*> buffers;
    for (const StridedArray& x : captures_) buffers.push_back(bindings.address_of(x));
    // An output's origin is where the first query and key would lie, which is outside its memory.
    const int64 skipped = (tile.queries.begin + tile.keys.begin * side) * int64{sizeof(T)};
    for (const int64 output : {1, 2}) buffers.push_back(scratch + (output * tile_bytes - skipped));
    const int64 first = (tile.batch * shape_[1] + tile.head) * shape_[2];
    epilogue_.run({buffers.data(), bindings.scalars}, scratch + 3 * tile_bytes, own,
                  tile.queries.moved(first), tile.keys);
    each([&](int64 there, int64 here) { tile.products.data[there] = own[side * side + here]; });
    if (tile.slopes != nullptr)
      each([&](int64 there, int64 here) { tile.slopes[there] = own[2 * side * side + here]; });
  }

 private:
  static constexpr int64 tile_bytes = side * side * sizeof(T);

  /// Each of its arrays has a buffer to itself, in the order in which `run` binds them.
  [[nodiscard]] Program program_of(const Region& function) const {
    Program program{function, "score function", shape_, 4};
    for (Output& output : program.outputs) output.array = {dtype_of<T>, shape_, {0, 0, 1, side}};
    int buffer = 0;
    for (StridedArray* array : arrays_of(program)) {
      array->alignment = std::min<int>(array->start_alignment(), size_of(array->dtype));
      array->offset = 0;
      array->buffer = buffer++;
    }
    return program;
  }

  std::vector<StridedArray> captures_;
  Dims shape_;
  Epilogue epilogue_;
};

}  // namespace tilery::detail::evaluator
