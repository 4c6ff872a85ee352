// Allocates, copies and measures raw memory on either kind of device.
#pragma once

#include <cstddef>
#include <memory>

#include <tilery/core/stream.hpp>
#include <tilery/device.hpp>
#include <tilery/tensor.hpp>

namespace tilery::detail {

/// Uninitialised, aligned to 64 bytes or more, and usable from any stream.
std::shared_ptr<void> allocate(std::size_t bytes, Device device);

/// Like `allocate`, for work on `stream` alone. It is taken and given back in the stream's order,
/// so it may be dropped as soon as that work is queued, and a CUDA graph can capture both.
std::shared_ptr<void> allocate_scratch(std::size_t bytes, Device device, Stream stream);

/// Like `allocate`, and as safe to drop, for a result that work on `stream` is about to write. It
/// is taken in that stream's order, which is much quicker.
std::shared_ptr<void> allocate_result(std::size_t bytes, Device device, Stream stream);

/// Asks for huge pages under host memory that is about to be written, if it is large enough to
/// gain: otherwise the page faults cost more than most operators' arithmetic.
void advise_huge_pages(void* data, std::size_t bytes) noexcept;

/// In the order of `stream`. Returns when the copy is done, unless both sides are GPUs.
void copy_bytes(void* to, Device to_device, const void* from, Device from_device, std::size_t bytes,
                Stream stream);

/// The bytes from a tensor's lowest element to the end of its highest; none if it is empty.
struct MemorySpan {
  std::byte* begin = nullptr;
  std::size_t bytes = 0;
};
MemorySpan memory_span(const Tensor& tensor);

/// `advise_huge_pages`, if the host tensor is large, has no gaps and looks never to have been
/// touched, as a fresh output does. Returns whether it was.
bool advise_huge_pages_if_fresh(const Tensor& tensor);

}  // namespace tilery::detail
