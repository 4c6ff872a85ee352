#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

std::shared_ptr<void> allocate_host(std::size_t bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, bytes >= 2 * huge_page ? huge_page : 64, bytes > 0 ? bytes : 1) != 0) {
    throw_error(Error::Kind::memory, "out of host memory: could not allocate ", bytes, " bytes");
  }
  advise_huge_pages(data, bytes);
  return {data, std::free};
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes, Device) { return allocate_host(bytes); }
std::shared_ptr<void> allocate_scratch(std::size_t bytes, Device, Stream) {
  return allocate_host(bytes);
}
void copy_bytes(void* to, Device, const void* from, Device, std::size_t bytes, Stream) {
  std::memcpy(to, from, bytes);
}

void advise_huge_pages(void* data, std::size_t bytes) noexcept {
  if (bytes < 2 * huge_page) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(data) % huge_page;
  // Only advice: where the kernel has no transparent huge pages it fails, and nothing is lost.
  madvise(static_cast<std::byte*>(data) + skipped, (bytes - skipped) / huge_page * huge_page,
          MADV_HUGEPAGE);
}

MemorySpan memory_span(const Tensor& tensor) {
  auto* data = static_cast<std::byte*>(tensor.data());
  if (tensor.size() == 0) return {data, 0};
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  const std::int64_t element = size_of(tensor.dtype());
  return {data + lowest * element, static_cast<std::size_t>((highest - lowest + 1) * element)};
}

}  // namespace tilery::detail
