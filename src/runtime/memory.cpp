#include "runtime/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "runtime/bad_index.hpp"
#include "runtime/driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"
#include "runtime/once_map.hpp"
#include "runtime/strides.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view advice = "; free some tensors, or work on smaller ones";
constexpr std::size_t huge_page = std::size_t{2} << 20;

std::shared_ptr<void> allocate_host(std::size_t bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, bytes >= 2 * huge_page ? huge_page : 64, bytes > 0 ? bytes : 1) != 0) {
    throw_error(Error::Kind::memory, "out of host memory: could not allocate ", bytes, " bytes",
                advice);
  }
  advise_huge_pages(data, bytes);
  return {data, std::free};
}

void check_allocation(cu::Result result, std::size_t bytes, Device device) {
  if (result == cu::out_of_memory) {
    throw_error(Error::Kind::memory, "out of memory on ", device, ": could not allocate ", bytes,
                " bytes", advice);
  }
  check(result, "allocating GPU memory");
}

void* to_pointer(cu::Address address) { return reinterpret_cast<void*>(address); }
cu::Address to_address(const void* data) { return reinterpret_cast<cu::Address>(data); }

/// A pool of our own, since the default one gives its memory back at every synchronisation, and its
/// settings belong to the application.
cu::Pool scratch_pool(const Gpu& owner) {
  static auto& pools = *new OnceMap<int, cu::Pool>;
  return pools.get(owner.index, [&] {
    int supported = 0;
    check(driver().DeviceGetAttribute(&supported, cu::has_memory_pools, owner.handle),
          "making a memory pool");
    if (supported == 0) {
      throw_error(Error::Kind::runtime,
                  "tilery needs a GPU with memory pools (cudaMallocAsync), but ",
                  Device::cuda(owner.index), " has none; on a virtual GPU, enable unified memory");
    }
    const cu::PoolProperties properties = {.device = owner.index};
    std::uint64_t kept_bytes = std::uint64_t{256} << 20;
    cu::Pool pool = nullptr;
    check(driver().MemPoolCreate(&pool, &properties), "making a memory pool");
    check(driver().MemPoolSetAttribute(pool, cu::pool_release_threshold, &kept_bytes),
          "making a memory pool");
    return pool;
  });
}

/// Pool memory whose tensors are gone. Any stream may still be using it, and the stream that took
/// it may be gone too, so it goes back only after a wait for the whole GPU. Many share each wait.
class Retired {
 public:
  static Retired& on(const Gpu& owner) {
    static auto& lists = *new OnceMap<int, std::unique_ptr<Retired>>;
    return *lists.get(owner.index, [] { return std::make_unique<Retired>(); });
  }

  void add(const Gpu& owner, cu::Address address, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    addresses_.push_back(address);
    bytes_ += bytes;
    if (bytes_ < most_bytes && addresses_.size() < most_count) return;
    const ContextScope scope(owner, ContextScope::primary);
    const RelaxedCapture relaxed;
    // Freeing ordinary memory waits for every stream. Synchronising would also end any capture.
    cu::Address ordinary = 0;
    if (driver().MemAlloc(&ordinary, 1) != cu::success) return;
    driver().MemFree(ordinary);
    for (const cu::Address each : addresses_) driver().MemFree(each);
    addresses_.clear();
    bytes_ = 0;
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{64} << 20;
  static constexpr std::size_t most_count = 1024;

  std::mutex mutex_;
  std::vector<cu::Address> addresses_;
  std::size_t bytes_ = 0;
};

cu::Address take_from_pool(std::size_t bytes, const Gpu& owner, Stream stream) {
  const ContextScope scope(owner);
  const RelaxedCapture relaxed;
  cu::Address address = 0;
  check_allocation(driver().MemAllocFromPoolAsync(&address, bytes, scratch_pool(owner), stream),
                   bytes, Device::cuda(owner.index));
  return address;
}

}  // namespace

// The deleters below ignore errors: at exit the driver may be gone, and the memory with it.

std::shared_ptr<void> allocate(std::size_t bytes, Device device) {
  if (device.is_cpu()) return allocate_host(bytes);
  const Gpu& owner = open_gpu(device.index());
  if (bytes == 0) return {};
  const ContextScope scope(owner, ContextScope::primary);
  const RelaxedCapture relaxed;
  cu::Address address = 0;
  check_allocation(driver().MemAlloc(&address, bytes), bytes, device);
  return {to_pointer(address), [&owner](void* data) {
            const ContextScope scope(owner, ContextScope::primary);
            const RelaxedCapture relaxed;
            driver().MemFree(to_address(data));
          }};
}

std::shared_ptr<void> allocate_scratch(std::size_t bytes, Device device, Stream stream) {
  if (device.is_cpu() || bytes == 0) return allocate(bytes, device);
  const Gpu& owner = open_gpu(device.index());
  return {to_pointer(take_from_pool(bytes, owner, stream)), [&owner, stream](void* data) {
            const ContextScope scope(owner);
            const RelaxedCapture relaxed;
            driver().MemFreeAsync(to_address(data), stream);
          }};
}

std::shared_ptr<void> allocate_result(std::size_t bytes, Device device, Stream stream) {
  // In a capture, the pool's memory would belong to the graph, and exist only once that has run.
  if (device.is_cpu() || bytes == 0 || is_capturing(device.index(), stream)) {
    return allocate(bytes, device);
  }
  const Gpu& owner = open_gpu(device.index());
  return {to_pointer(take_from_pool(bytes, owner, stream)),
          [&owner, bytes](void* data) { Retired::on(owner).add(owner, to_address(data), bytes); }};
}

void copy_bytes(void* to, Device to_device, const void* from, Device from_device, std::size_t bytes,
                Stream stream) {
  if (bytes == 0) return;
  if (to_device.is_cpu() && from_device.is_cpu()) {
    std::memcpy(to, from, bytes);
    return;
  }
  const ContextScope scope(open_gpu((to_device.is_cuda() ? to_device : from_device).index()));
  const RelaxedCapture relaxed;
  check(driver().MemcpyAsync(to_address(to), to_address(from), bytes, stream), "copying memory");
  if (to_device.is_cpu() || from_device.is_cpu()) {
    check(driver().StreamSynchronize(stream), "copying memory");
    report_bad_index((to_device.is_cuda() ? to_device : from_device).index(), stream);
  }
}

void advise_huge_pages(void* data, std::size_t bytes) noexcept {
  if (bytes < 2 * huge_page) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(data) % huge_page;
  // Only advice: where the kernel has no transparent huge pages it fails, and nothing is lost.
  madvise(static_cast<std::byte*>(data) + skipped, (bytes - skipped) / huge_page * huge_page,
          MADV_HUGEPAGE);
}

bool advise_huge_pages_if_fresh(const Tensor& tensor) {
  const auto [begin, bytes] = memory_span(tensor);
  if (bytes < 2 * huge_page || bytes != static_cast<std::size_t>(tensor.bytes())) return false;
  std::byte* middle = begin + bytes / 2;
  middle -= reinterpret_cast<std::uintptr_t>(middle) % static_cast<std::size_t>(getpagesize());
  unsigned char state = 0;
  if (mincore(middle, 1, &state) != 0 || (state & 1U) != 0) return false;
  advise_huge_pages(begin, bytes);
  return true;
}

MemorySpan memory_span(const Tensor& tensor) {
  auto* data = static_cast<std::byte*>(tensor.data());
  const auto [begin, end] = reach_of(tensor.shape(), tensor.strides());
  const std::int64_t element = size_of(tensor.dtype());
  return {data + (begin * element), static_cast<std::size_t>((end - begin) * element)};
}

}  // namespace tilery::detail
