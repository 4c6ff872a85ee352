// The emulated wgmma. Each thread works out its own sums, through the operands' descriptors.
#include "support/emulator_hopper.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "support/emulator_machine.hpp"

namespace emulator {
namespace {

using tilery::detail::require;

constexpr uint32 poison = 0xffffffff;

/// The 32 bytes of K that one instruction takes from a row of a, or from a column of b.
using Line = std::array<uint8, 32>;

Line read_line(const WarpgroupProduct& product, int operand, uint32 outer) {
  const uint64 descriptor = product.descriptors[operand];
  const auto field = [&](int shift) {
    return static_cast<uint32>(descriptor >> shift & 0x3fff) * 16;
  };
  require(descriptor >> 62 != 0, "wgmma: only swizzled operands are emulated");
  const uint32 width = 256 >> (descriptor >> 62);
  const uint32 size = product.element_bytes;
  Line line{};
  for (uint32 k = 0; k < 32 / size; ++k) {
    const uint32 row = product.across[operand] ? k : outer;
    const uint32 byte = (product.across[operand] ? outer : k) * size;
    const uint32 address =
        field(0) + row / 8 * field(32) + row % 8 * width + byte / width * field(16) + byte % width;
    std::memcpy(&line[uint64{k} * size], own_block().shared + swizzled(address, width), size);
  }
  return line;
}

/// This lane's two rows, from the registers of its quad.
std::array<Line, 2> gather_rows(const uint32* registers) {
  const int quad = machine->current->thread % 32 / 4 * 4;
  std::array<Line, 2> rows{};
  for (int r = 0; r < 4; ++r) {
    const auto& words = across_warp(registers[r]);
    for (int t = 0; t < 4; ++t) std::memcpy(&rows[r % 2][r / 2 * 16 + t * 4], &words[quad + t], 4);
  }
  return rows;
}

void multiply(const WarpgroupProduct& product, std::array<Line, 2> rows,
              std::vector<uint32>& sums) {
  const int thread = machine->current->thread % 128;
  const auto values = [&](const Line& line) {
    std::array<double, 32> numbers{};
    for (int at = 0; at < 32; at += product.element_bytes)
      numbers[at] = product.value_of(&line[at]);
    return numbers;
  };
  for (int i = 0; i < 2 && product.registers == nullptr; ++i) {
    rows[i] = read_line(product, 0, thread / 32 * 16 + thread % 32 / 4 + 8 * i);
  }
  const std::array left = {values(rows[0]), values(rows[1])};
  for (int j = 0; j < product.columns / 4; ++j) {
    const auto right = values(read_line(product, 1, j / 2 * 8 + thread % 4 * 2 + j % 2));
    for (int i = 0; i < 2; ++i) {
      double total = 0;
      for (int at = 0; at < 32; at += product.element_bytes) total += left[i][at] * right[at];
      uint32& sum = sums[j / 2 * 4 + 2 * i + j % 2];
      if (!product.add) sum = 0;
      sum = product.integer
                ? sum + static_cast<int>(total)
                : std::bit_cast<uint32>(static_cast<float>(std::bit_cast<float>(sum) + total));
    }
  }
}

}  // namespace

void start_product(const WarpgroupProduct& product) {
  Thread& thread = *machine->current;
  const auto rows =
      product.registers != nullptr ? gather_rows(product.registers) : std::array<Line, 2>{};
  const std::size_t bytes = sizeof(uint32) * product.columns / 2;
  auto sums = thread.accumulators[product.sums].lock();
  if (sums == nullptr) {
    thread.accumulators[product.sums] = sums =
        std::make_shared<std::vector<uint32>>(bytes / 4, poison);
    std::swap_ranges(static_cast<uint8*>(product.sums), static_cast<uint8*>(product.sums) + bytes,
                     reinterpret_cast<uint8*>(sums->data()));
  }
  thread.products.open.emplace_back([=]() mutable {
    multiply(product, rows, *sums);
    if (const auto last = std::move(sums); last.use_count() == 1) {
      require(std::memcmp(product.sums, std::vector(bytes / 4, poison).data(), bytes) == 0,
              "wgmma: an accumulator was written while a product ran on it");
      std::memcpy(product.sums, last->data(), bytes);
    }
  });
}

void commit_products() { machine->current->products.commit(); }

void finish_products(int later) {
  machine->current->products.finish_all_but(later);
  tilery::detail::gpu::warp_barrier();
}

}  // namespace emulator

namespace tilery::detail::gpu::inline hopper {

void await_turn(uint32 turn) { emulator::meet(emulator::own_block().named[2 + turn], 256); }
void give_turn(uint32 turn) { emulator::arrive(emulator::own_block().named[2 + turn], 256); }

}  // namespace tilery::detail::gpu::inline hopper
