// A convolution as a GEMM on a GPU, after copying what TMA could not read.
#include <algorithm>
#include <array>
#include <utility>

#include "families/convolution/convolution.hpp"
#include "families/convolution/windows.hpp"
#include "families/matmul/cuda/candidates.hpp"
#include "families/matmul/cuda/split_floats.hpp"

namespace tilery::detail::emitter {
namespace {

constexpr std::array<int64, 4> last_order = {0, 2, 3, 1};

/// Where each image's pixels are contiguous in the output, each image is a matrix of its own,
/// unless it would leave most of a tile empty.
bool goes_by_image(const Program& program) {
  const Dims& shape = program.shape;
  return shape.back() > 1 && program.outputs[0].array.strides.back() != 1 &&
         shape[1] * shape[2] >= 32;
}

/// If each window is its own pixel, a 16-bit image is a plain operand in either memory order. This
/// gives it if TMA can read it as it lies.
std::optional<GemmOperand> as_matrices(const Program& program) {
  const Convolution own(program);
  const StridedArray& image = own.image;
  const auto is_pixel = [&](int side) {
    return own.filters.shape[2 + side] == 1 && own.stride[side] == 1 && own.padding[side] == 0 &&
           own.surplus[side] == 0;
  };
  const bool by_image = goes_by_image(program);
  const Side batch = side_of(image, by_image ? std::vector{0} : std::vector<int>{});
  const GemmOperand x{image, batch.strides,
                      side_of(image, by_image ? std::vector{2, 3} : std::vector{0, 2, 3}),
                      side_of(image, {1})};
  const std::optional<StridedArray> array = x.strided(batch.extents);
  if (own.groups == 1 && is_pixel(0) && is_pixel(1) && array && suits_tma(*array) &&
      size_of(image.dtype) == 2)
    return x;
  return std::nullopt;
}

Gemm gemm_of(const Program& program, const Machine& machine) {
  const Convolution convolution(program);
  Gemm gemm;
  const Dims& shape = program.shape;
  const bool by_image = goes_by_image(program);
  const int last = shape.size() - 1;
  gemm.batch_axes = axes_between(0, by_image ? 1 : 0, shape);
  if (convolution.groups > 1) gemm.batch_axes.insert(gemm.batch_axes.begin(), 3);
  gemm.row_axes = axes_between(by_image ? 1 : 0, 3, shape);
  gemm.column_axes = axes_between(last, last + 1, shape);
  StridedArray filters = convolution.filters;
  filters.shape[0] = shape.back();
  const Numbers broadcast(gemm.batch_axes.size());
  gemm.left = as_matrices(program).value_or(
      GemmOperand{convolution.image, broadcast, {}, {}, windows_of(convolution, machine)});
  gemm.right = {filters, broadcast, side_of(filters, {0}), side_of(filters, {2, 3, 1})};
  if (convolution.groups > 1) gemm.right.batch[0] = filters.shape[0] * filters.strides[0];
  gemm.depth = length_of(gemm.right.depth);
  if (convolution.tf32) gemm.loop = Gemm::Loop::tf32;
  // TMA copies only steps that lie within one pixel. Threads copy those fastest too, but
  // Hopper's tensor cores gain more from long steps.
  const bool by_fmas = filters.dtype == DType::float32 && !convolution.tf32;
  const bool by_pixels =
      gemm.left.windows && (gemm.left.windows->by_tma || !machine.has_tma() || by_fmas);
  const int size = size_of(filters.dtype);
  for (const int bytes : {32, 64, 128}) {
    if (by_pixels && filters.shape[1] * size % bytes == 0 && bytes / size >= 8)
      gemm.step_bytes = bytes;
  }
  return oriented(program, gemm);
}

Program some_images(Program program, int64 first, int64 count) {
  std::vector<StridedArray*> arrays = arrays_of(program);
  arrays.push_back(program.call->operands.data());
  for (StridedArray* array : arrays) {
    array->offset += first * array->strides[0];
    array->shape[0] = count;
  }
  program.shape[0] = count;
  return program;
}

/// Both operands go channels-last, if a pixel's channels are then whole vectors. There is one
/// portion, unless the images are too many to copy at once under the machine's limit.
std::vector<Portion> repack(const Program& program, const Machine& machine) {
  const Dims channels_last(last_order);
  const Convolution convolution(program);
  const auto& [image, filters] = std::pair(convolution.image, convolution.filters);
  Portion whole{{}, program};
  const std::int64_t depth = element_count(filters.shape) / filters.shape[0];
  const double work = static_cast<double>(program.rows()) * static_cast<double>(depth);
  if (work < least_repacked_work) return {whole};
  // A 1x1 convolution's gradient has its filters transposed, which does no harm in 16 bits.
  const bool are_transposed = size_of(filters.dtype) == 2 && depth == filters.shape[1] &&
                              suits_tma(filters.permuted({2, 3, 1, 0}));
  if (!are_transposed &&
      (!suits_tma(filters.permuted(channels_last)) || !side_of(filters, {2, 3, 1}).linear())) {
    relocate(whole, 1, {channels_last, 3}, machine.scratch_limit / 4 * 3);
  }

  const int64 images = image.shape[0];
  const int64 room = machine.scratch_limit - whole.reserved;
  const int64 fit = (room - 256) / (element_count(image.shape) / images * size_of(image.dtype));
  if (fit <= 0 || image.shape[1] * size_of(image.dtype) % 16 != 0 ||
      suits_tma(image.distinct().permuted(channels_last)) || as_matrices(program)) {
    return {whole};
  }
  const int64 each = divide_up(images, divide_up(images, fit));
  std::vector<Portion> portions;
  for (int64 first = 0; first < images; first += each) {
    Portion& portion = portions.emplace_back(
        Portion{std::exchange(whole.copies, {}),
                some_images(whole.program, first, std::min(each, images - first)), whole.reserved});
    relocate(portion, 0, {channels_last}, room);
  }
  return portions;
}

std::optional<Portion> split(const Program& program, const Machine& machine) {
  const Convolution convolution(program);
  const auto& [image, filters] = std::pair(convolution.image, convolution.filters);
  // The planes are to follow one another as more images would, with no gaps.
  if (image.dtype != DType::float32 || convolution.tf32 || image.shape[1] % 8 != 0 ||
      image.distinct() != image || filters.distinct() != filters) {
    return std::nullopt;
  }
  return split_floats(program, element_count(filters.shape) / filters.shape[0],
                      {Arrangement{Dims(last_order)}, Arrangement{Dims(last_order), 3}}, machine);
}

/// If TMA can copy each group's windows, the groups are the batch of one GEMM. The program's shape
/// is then (images, height, width, groups, filters of a group).
std::optional<GemmWork> groups_as_batch(const Program& program, const Machine& machine) {
  const Convolution own(program);
  if (own.groups == 1 || (size_of(own.image.dtype) != 2 && !own.tf32)) return std::nullopt;
  std::vector<Portion> portions = repack(program, machine);
  for (Portion& portion : portions) {
    const Convolution copied(portion.program);
    if (!windows_of(copied, machine).by_tma || !side_of(copied.filters, {2, 3, 1}).linear())
      return std::nullopt;
    Dims& shape = portion.program.shape;
    shape.push_back(std::exchange(shape[3], own.groups) / own.groups);
    portion.program.parallel_rank = shape.size();
    for (StridedArray* array : arrays_of(portion.program)) {
      array->shape = shape;
      array->strides.push_back(std::exchange(array->strides[3], array->strides[3] * shape[4]));
    }
  }
  return GemmWork{"convolution", std::move(portions),
                  [machine](const Program& portion) { return gemm_of(portion, machine); }};
}

/// The windows are its K, so both operands lie across K.
Gemm gemm_of_gradient(const Program& program, const Machine& machine) {
  const auto [forward, cotangent] = FilterGradient(program);
  Gemm gemm;
  gemm.row_axes = axes_between(0, 3, program.shape);
  gemm.column_axes = axes_between(3, 4, program.shape);
  gemm.left = {forward.image, {}, {}, {}, windows_of(forward, machine)};
  gemm.left.windows->are_depth = true;
  gemm.right = gemm_operand(cotangent, {}, 1, 0);
  gemm.depth = cotangent.shape[0];
  if (forward.tf32) gemm.loop = Gemm::Loop::tf32;
  return oriented(program, gemm);
}

}  // namespace

std::vector<Candidate> filter_gradient_candidates(const Program& program, const Machine& machine) {
  Portion whole{{}, program};
  const StridedArray& image = program.call->operands[0];
  if (image.shape[1] * size_of(image.dtype) % 16 == 0 &&
      !suits_tma(image.distinct().permuted(Dims(last_order))))
    relocate(whole, 0, {Dims(last_order)}, machine.scratch_limit);
  const auto as_gemm = [machine](const Program& portion) {
    return gemm_of_gradient(portion, machine);
  };
  return GemmWork{"filter gradient", {whole}, as_gemm}.candidates(machine);
}

std::vector<Candidate> convolution_candidates(const Program& program, const Machine& machine) {
  const auto as_gemm = [machine](const Program& portion) { return gemm_of(portion, machine); };
  if (const auto work = groups_as_batch(program, machine)) return work->candidates(machine);
  return group_by_group(program, [&](const Program& own) {
    return GemmWork{"convolution", repack(own, machine), as_gemm}.candidates(split(own, machine),
                                                                             machine);
  });
}

}  // namespace tilery::detail::emitter
