// The products of the dot units. This file is compiled for AVX-512, and the later instructions are
// inline assembly, so that the compiler uses none of them elsewhere.

#include "cpu/dot_units.hpp"

#include "cpu/routines/words.hpp"

namespace tilery::detail::evaluator {
namespace {

/// One block of a product, with strides in bytes.
struct WordBlock {
  int64 rows;
  int64 columns;
  int64 words;  ///< Of the depth, in whole lines.
  const std::byte* a;
  int64 a_pitch;
  const std::byte* b;
  int64 b_pitch;
  Strided<float> c;
  bool adds;

  [[nodiscard]] const std::byte* row_summary(int64 row) const {
    return a + row * a_pitch + words * 4;
  }
  [[nodiscard]] WordBlock part(int64 row, int64 most_rows, int64 column, int64 most_columns) const {
    return {std::min(rows - row, most_rows),
            std::min(columns - column, most_columns),
            words,
            a + row * a_pitch,
            a_pitch,
            b + column / words_in_line * b_pitch,
            b_pitch,
            c.from(row, column),
            adds};
  }
};

/// Fetches what is wanted next, a few lines for each line of the depth.
struct Fetching {
  simd::Upcoming upcoming;
  int64 pace;

  void operator()() { upcoming.fetch(pace); }
};

Line add_floats(Line x, Line y) {
  return _mm512_castps_si512(_mm512_add_ps(_mm512_castsi512_ps(x), _mm512_castsi512_ps(y)));
}

/// Adds a line of sums to their place in the block, or replaces what is there.
template <class Format>
void deliver(const WordBlock& block, int64 row, int64 column, Line sums) {
  const auto valid = static_cast<__mmask16>(first_bits(block.columns - column));
  float* const out = block.c.at(row, column);
  if (block.adds) {
    const Line earlier = _mm512_maskz_loadu_epi32(valid, out);
    sums = is_same<Format, Int8Words> ? _mm512_add_epi32(sums, earlier) : add_floats(sums, earlier);
  }
  if constexpr (is_same<Format, Int8Words>)
    sums = _mm512_add_epi32(sums, _mm512_load_si512(block.row_summary(row)));
  _mm512_mask_storeu_epi32(out, valid, sums);
}

// Each of these adds the dot products of the words of `a` and `b`.

struct Bfloat16Dots {
  using Format = Bfloat16Words;
  static void add(Line& sums, Line a, Line b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
  }
};

struct Int8Dots {
  using Format = Int8Words;
  static void add(Line& sums, Line a, Line b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
  }
};

/// Bfloat16Dots in plain arithmetic, which keeps subnormal numbers.
struct WidenedDots {
  using Format = Bfloat16Words;
  static void add(Line& sums, Line a, Line b) {
    const auto upper = [](Line x) {
      return _mm512_castsi512_ps(_mm512_and_si512(x, _mm512_set1_epi32(~0xffff)));
    };
    const auto lower = [](Line x) { return _mm512_castsi512_ps(_mm512_slli_epi32(x, 16)); };
    const __m512 first = _mm512_fmadd_ps(upper(a), upper(b), _mm512_castsi512_ps(sums));
    sums = _mm512_castps_si512(_mm512_fmadd_ps(lower(a), lower(b), first));
  }
};

template <class Dots, int Height, int Panels>
[[gnu::noinline]] TILERY_DETAIL_FLATTEN void multiply_in_registers(const WordBlock& block,
                                                                   Fetching& fetch) {
  constexpr int64 ahead = 8 * line_bytes;
  Line sums[Height * Panels];
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Height * Panels; ++i) {
    sums[i] = _mm512_setzero_si512();
    __builtin_prefetch(block.c.at(i / Panels, i % Panels * words_in_line), 1);
  }
  const std::byte* a = block.a;
  const std::byte* b = block.b;
  const int64 a_pitch = block.a_pitch;
  const int64 b_pitch = block.b_pitch;
  for (int64 left = block.words; left > 0; left -= words_in_line) {
    fetch();
    for (int64 w = 0; w < words_in_line; ++w, a += 4, b += line_bytes) {
      Line lines[Panels];
      TILERY_DETAIL_UNROLL
      for (int p = 0; p < Panels; ++p) {
        __builtin_prefetch(b + p * b_pitch + ahead);
        lines[p] = _mm512_load_si512(b + p * b_pitch);
      }
      TILERY_DETAIL_UNROLL
      for (int i = 0; i < Height; ++i) {
        int32 word = 0;
        std::memcpy(&word, a + i * a_pitch, sizeof word);
        TILERY_DETAIL_UNROLL
        for (int p = 0; p < Panels; ++p)
          Dots::add(sums[i * Panels + p], _mm512_set1_epi32(word), lines[p]);
      }
    }
  }
  const WordBlock own = block;
  TILERY_DETAIL_UNROLL
  for (int i = 0; i < Height * Panels; ++i) {
    if (i / Panels < own.rows)
      deliver<typename Dots::Format>(own, i / Panels, i % Panels * words_in_line, sums[i]);
  }
}

/// Any block, in pieces of one size. They may overhang its last row and its last panel.
template <class Dots, int Height, int Panels>
void multiply_in_pieces(const WordBlock& block, Fetching& fetch) {
  constexpr int64 width = Panels * words_in_line;
  for (int64 row = 0; row < block.rows; row += Height) {
    for (int64 column = 0; column < block.columns; column += width)
      multiply_in_registers<Dots, Height, Panels>(block.part(row, Height, column, width), fetch);
  }
}

template <class Dots>
struct Avx512 {
  using Format = typename Dots::Format;
  static constexpr int64 rows = 6;
  static constexpr int64 columns = 64;

  static void multiply(const WordBlock& block, Fetching& fetch) {
    if (block.columns <= columns / 2) return multiply_in_pieces<Dots, rows, 2>(block, fetch);
    if (block.rows <= 2) return multiply_in_registers<Dots, 2, 4>(block, fetch);
    multiply_in_registers<Dots, rows, 4>(block, fetch);
  }
};

/// Tiles 0 to 3 are the sums, 4 and 5 the left operand, and 6 and 7 the right. An object of this
/// type gives the thread those tiles, each of 16 lines.
template <class Words>
struct Amx {
  using Format = Words;
  static constexpr int64 rows = 32;
  static constexpr int64 columns = 32;

  Amx() {
    alignas(line_bytes) static constexpr struct {
      uint8 palette[16] = {1};
      uint16 row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8 rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } configuration;
    asm volatile("ldtilecfg %0" : : "m"(configuration));
  }
  Amx(const Amx&) = delete;
  Amx& operator=(const Amx&) = delete;
  ~Amx() { asm volatile("tilerelease"); }

  template <int Sums>
  static void add() {
    constexpr int a = 4 + Sums / 2;
    constexpr int b = 6 + Sums % 2;
    if constexpr (is_same<Words, Int8Words>) {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(a), "n"(b));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(a), "n"(b));
    }
  }
  template <int Tile>
  static void load(const void* from, int64 pitch) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(pitch), "n"(Tile) : "memory");
  }
  /// A panel is read once for these rows, and must not push them out of the first-level cache.
  template <int Tile>
  static void stream(const void* from) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(from), "r"(line_bytes), "n"(Tile)
                 : "memory");
  }
  template <int Tile>
  static void store(void* to, int64 pitch) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(pitch), "n"(Tile) : "memory");
  }
  template <int Tile>
  static void clear() {
    asm volatile("tilezero %%tmm%c0" : : "n"(Tile));
  }

  /// Calls f(tile, its first element) for each tile of the sums.
  static void for_sums(Strided<float> c, const auto& f) {
    f(Int<0>{}, c.at(0, 0));
    f(Int<1>{}, c.at(0, 16));
    f(Int<2>{}, c.at(16, 0));
    f(Int<3>{}, c.at(16, 16));
  }

  static void multiply(const WordBlock& block, Fetching& fetch) {
    const bool in_place =
        block.rows == rows && block.columns == columns && is_same<Words, Bfloat16Words>;
    alignas(line_bytes) float apart[rows * columns];
    const Strided<float> c = in_place ? block.c : Strided<float>{apart, columns};
    for_sums(c, [&]<int64 Tile>(Int<Tile>, float* first) {
      in_place&& block.adds ? load<Tile>(first, c.pitch * 4) : clear<Tile>();
    });
    const bool is_tall = block.rows > 16;
    const bool is_wide = block.columns > 16;
    for (int64 word = 0; word < block.words; word += words_in_line) {
      load<4>(block.a + word * 4, block.a_pitch);
      stream<6>(block.b + word * line_bytes);
      add<0>();
      if (is_wide) {
        stream<7>(block.b + block.b_pitch + word * line_bytes);
        add<1>();
      }
      if (is_tall) {
        load<5>(block.a + 16 * block.a_pitch + word * 4, block.a_pitch);
        add<2>();
        if (is_wide) add<3>();
      }
      fetch();
    }
    for_sums(c, [&]<int64 Tile>(Int<Tile>, float* first) { store<Tile>(first, c.pitch * 4); });
    for (int64 row = 0; !in_place && row < block.rows; ++row) {
      for (int64 column = 0; column < block.columns; column += words_in_line)
        deliver<Words>(block, row, column, _mm512_load_si512(c.at(row, column)));
    }
  }
};

/// The blocks start at multiples of the unit's own, as the tasks do. So which of them are done in
/// plain arithmetic does not depend on the number of threads.
template <class Unit>
void multiply(const Product<float>& product) {
  using Format = typename Unit::Format;
  const int64 bytes = product.depth * int64{sizeof(typename Format::Bits)};
  const WordBlock all{product.rows,
                      product.columns,
                      round_up(bytes, line_bytes) / 4,
                      reinterpret_cast<const std::byte*>(product.a.data),
                      product.a.pitch * 4,
                      static_cast<const std::byte*>(product.b),
                      panel_bytes(bytes),
                      product.c,
                      product.adds};
  const int64 pauses = divide_up(all.rows, Unit::rows) * divide_up(all.columns, Unit::columns) *
                       all.words / words_in_line;
  Fetching fetch{product.upcoming, divide_up(product.upcoming.lines(), pauses)};
  const Unit unit;
  for (int64 row = 0; row < all.rows; row += Unit::rows) {
    const WordBlock band = all.part(row, Unit::rows, 0, all.columns);
    [[maybe_unused]] int left = 0;
    if constexpr (is_same<Format, Bfloat16Words>)
      left = Format::least_exponent(band.row_summary(0), band.rows, band.a_pitch);
    for (int64 column = 0; column < all.columns; column += Unit::columns) {
      const WordBlock block = band.part(0, Unit::rows, column, Unit::columns);
      if constexpr (is_same<Format, Bfloat16Words>) {
        const int right = Format::least_exponent(
            block.b + all.words * line_bytes, divide_up(block.columns, words_in_line), all.b_pitch);
        if (!Format::is_safe(left, right)) {
          multiply_in_pieces<WidenedDots, Unit::rows % 6 == 0 ? 6 : 8, 2>(block, fetch);
          continue;
        }
      }
      unit.multiply(block, fetch);
    }
  }
}

template <class Unit>
constexpr DotUnit unit_of(int64 depth_bytes, double rate) {
  using Format = typename Unit::Format;
  return {Unit::rows,
          Unit::columns,
          depth_bytes,
          rate,
          copy_rows<Format>,
          seal_rows<Format>,
          pack_word_panels<Format>,
          multiply<Unit>};
}

}  // namespace

// Two of AVX-512's dot products start each cycle. AMX's rates are what loads from the second-level
// cache leave of its 512 and 1024.
extern "C" constinit const DotUnits TILERY_ROUTINES = {
    unit_of<Avx512<Bfloat16Dots>>(2048, 64), unit_of<Avx512<Int8Dots>>(2048, 128),
    unit_of<Amx<Bfloat16Words>>(1024, 350), unit_of<Amx<Int8Words>>(1024, 700)};

}  // namespace tilery::detail::evaluator
