#include "runtime/bad_index.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

/// A code has its label in the low bits, then whether `low` is negative, then `high`, which is at
/// most 2^56.
constexpr int label_bits = 5;

struct Record {
  std::atomic<std::int64_t> code = 0;
  std::atomic<std::int64_t> index = 0;
};

/// More GPUs than one machine has.
constexpr std::size_t most_devices = 256;
std::array<std::atomic<Record*>, most_devices> records = {};

std::mutex mutex;
using Names = std::pair<std::string_view, std::string_view>;
std::array<Names, 1 << label_bits> labels;  // The first is never used.

[[noreturn]] void refuse(const IndexRule& rule, std::int64_t index, std::string_view when) {
  const auto [function, parameter] = labels.at(rule.label);
  throw_error(Error::Kind::value, function, ": ", parameter, " must lie in [", rule.low, ", ",
              rule.high, "), got ", index, when);
}

}  // namespace

IndexRule IndexRule::of(std::string_view function, std::string_view parameter, std::int64_t extent,
                        bool counts_from_end) {
  const std::scoped_lock lock(mutex);
  const Names names(function, parameter);
  const auto serves = [&](const Names& known) { return known == names || known.first.empty(); };
  const auto label = std::find_if(labels.begin() + 1, labels.end(), serves) - labels.begin();
  if (labels.at(label) != names) labels.at(label) = names;
  return {label, counts_from_end ? -extent : 0, extent};
}

std::int64_t IndexRule::code() const {
  return (((2 * high) + (low < 0 ? 1 : 0)) << label_bits) + label;
}

void IndexRule::require(std::int64_t index) const {
  if (index < low || index >= high) refuse(*this, index, "");
}

void* bad_index_record(int device) {
  const std::scoped_lock lock(mutex);
  std::atomic<Record*>& record = records.at(device);
  if (record == nullptr) {
    const ContextScope scope(open_gpu(device), ContextScope::primary);
    const RelaxedCapture relaxed;
    void* memory = nullptr;
    check(driver().MemHostAlloc(&memory, sizeof(Record), cu::host_memory_mapped),
          "allocating the memory where kernels report a bad index");
    record = new (memory) Record;
  }
  return record;
}

void report_bad_index(int device, Stream stream) {
  Record* const record = records.at(device);
  if (record == nullptr || record->code == 0) return;
  // The kernel may still be running, and what else it finds is part of this same report.
  if (!is_capturing(device, stream)) {
    const ContextScope scope(open_gpu(device));
    check(driver().StreamSynchronize(stream), "waiting for a stream");
  }
  const std::int64_t index = record->index;
  const std::int64_t code = record->code.exchange(0);
  if (code == 0) return;
  const std::int64_t high = code >> (label_bits + 1);
  refuse({code % (1 << label_bits), (code >> label_bits) % 2 == 1 ? -high : 0, high}, index,
         join(" in an earlier call on ", Device::cuda(device)));
}

}  // namespace tilery::detail
