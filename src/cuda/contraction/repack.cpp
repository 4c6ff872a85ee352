#include "cuda/contraction/repack.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cuda/contraction/kernel.hpp"
#include "cuda/contraction/product.hpp"
#include "cuda/contraction/reductions.hpp"
#include "graph/index_map.hpp"

namespace tilery::detail::emitter {
namespace {

/// Less work than this, in FMAs, is over before another kernel has started.
constexpr double least_work = 1 << 24;

Factor permuted(Factor array, const Dims& order) {
  const Factor original = array;
  for (int place = 0; place < order.size(); ++place) {
    array.shape[place] = original.shape[static_cast<int>(order[place])];
    array.strides[place] = original.strides[static_cast<int>(order[place])];
  }
  return array;
}

/// Without the axes along which it is broadcast.
Factor distinct(Factor array) {
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    if (array.strides[axis] == 0) array.shape[axis] = 1;
  }
  return array;
}

/// Moves a factor to the workspace if there is room, with its axes in `order`. Rows, which are its
/// last `row_rank` axes in that order, start at multiples of 16 bytes. A broadcast stays one.
void relocate(Portion& portion, Factor& factor, const Dims& order, int row_rank, int64 room) {
  const int size = size_of(factor.dtype);
  const Factor source = distinct(factor);
  Factor copy{factor.dtype, in_workspace, portion.reserved / size,
              16,           source.shape, source.strides};
  int64 stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    if (source.shape[axis] > 1) copy.strides[axis] = stride;
    stride *= source.shape[axis];
    if (place == order.size() - row_rank) stride = round_up<int64>(stride, 16 / size);
  }
  if (stride * size > room) return;
  portion.copies.push_back(copy_of(portion.program.name, source, copy));
  portion.reserved += round_up<int64>(stride * size, 256);
  copy.shape = factor.shape;
  factor = copy;
}

/// The axes of a matrix in their order, but with the last two swapped if `m_major`.
Dims order_of(const Factor& factor, bool m_major) {
  const int last = factor.shape.size() - 1;
  Dims order = Dims::filled(last + 1, 0);
  std::iota(order.begin(), order.end(), 0);
  if (m_major) std::swap(order[last - 1], order[last]);
  return order;
}

/// Lays both factors along K, as wgmma needs them for TF32, if that can be done for both.
bool repack_along_depth(Portion& portion) {
  // A copy pays if each of its elements is then used this often.
  constexpr int64 least_uses = 256;
  Portion trial = portion;
  auto& matmul = std::get<Matmul>(trial.program.contraction.value());
  const auto lay = [&](Factor& factor, bool m_major, int64 uses) {
    const Dims order = order_of(factor, m_major);
    const auto suits = [&] { return suits_tma(permuted(distinct(factor), order)); };
    if (!suits() && uses >= least_uses)
      relocate(trial, factor, order, 1, spare_bytes - trial.reserved);
    return suits();
  };
  const int64 rows = matmul.left.shape[matmul.left.shape.size() - 2];
  if (!lay(matmul.left, false, matmul.right.shape.back()) || !lay(matmul.right, true, rows))
    return false;
  portion = std::move(trial);
  return true;
}

void repack_matrix(Portion& portion, Factor& factor) {
  const int last = factor.shape.size() - 1;
  if (factor.strides[last] == 0 || factor.strides[last - 1] == 0) return;
  const Dims order =
      order_of(factor, std::abs(factor.strides[last - 1]) < std::abs(factor.strides[last]));
  if (suits_tma(permuted(distinct(factor), order))) return;
  relocate(portion, factor, order, 1, spare_bytes - portion.reserved);
}

/// The images from `first`, of a convolution.
Program some_images(Program program, int64 first, int64 count) {
  const auto move = [&](auto& array, int64 stride) {
    array.offset += first * stride;
    array.alignment =
        static_cast<int>(std::gcd(array.alignment, first * stride * size_of(array.dtype)));
  };
  Factor& image = std::get<Convolution>(program.contraction.value()).image;
  move(image, image.strides[0]);
  for (Operand& input : program.inputs) move(input, input.kept[0]);
  for (Output& output : program.outputs) move(output.operand, output.operand.kept[0]);
  image.shape[0] = program.kept[0] = count;
  return program;
}

/// Both factors go channels-last, if a pixel's channels are then whole vectors.
std::vector<Portion> repack_convolution(Portion whole) {
  const Dims channels_last = {0, 2, 3, 1};
  auto& convolution = std::get<Convolution>(whole.program.contraction.value());
  const Factor filters = permuted(convolution.filters, channels_last);
  const Side window{{filters.shape.begin() + 1, filters.shape.end()},
                    {filters.strides.begin() + 1, filters.strides.end()}};
  if (!suits_tma(filters) || !without_ones(window).linear()) {
    relocate(whole, convolution.filters, channels_last, 3, spare_bytes * 3 / 4);
  }
  const Factor& image = convolution.image;
  const int64 images = image.shape[0];
  const int64 room = spare_bytes - whole.reserved;
  const int64 fit = room / (element_count(image.shape) / images * size_of(image.dtype));
  if (fit == 0 || image.shape[1] * size_of(image.dtype) % 16 != 0 ||
      suits_tma(permuted(distinct(image), channels_last))) {
    return {whole};
  }
  const int64 each = divide_up(images, divide_up(images, fit));
  std::vector<Portion> portions;
  for (int64 first = 0; first < images; first += each) {
    Portion& portion = portions.emplace_back(
        Portion{std::exchange(whole.copies, {}),
                some_images(whole.program, first, std::min(each, images - first)), whole.reserved});
    relocate(portion, std::get<Convolution>(portion.program.contraction.value()).image,
             channels_last, 1, room);
  }
  return portions;
}

}  // namespace

std::vector<Portion> repack(const Program& program, const Machine& machine) {
  Portion whole{{}, program};
  const auto results = static_cast<double>(element_count(program.kept));
  Contraction& contraction = whole.program.contraction.value();
  if (const auto* convolution = std::get_if<Convolution>(&contraction)) {
    const int64 depth = element_count(convolution->filters.shape) / program.kept[3];
    if (results * static_cast<double>(depth) >= least_work) return repack_convolution(whole);
  } else if (auto& matmul = std::get<Matmul>(contraction);
             results * static_cast<double>(matmul.left.shape.back()) >= least_work) {
    if (matmul.tf32 && machine.compute_capability == 90 && repack_along_depth(whole))
      return {whole};
    repack_matrix(whole, matmul.left);
    repack_matrix(whole, matmul.right);
  }
  return {whole};
}

}  // namespace tilery::detail::emitter
