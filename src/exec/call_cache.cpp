// A hit costs one pass over the arguments, one hash and one uncontended lock, and no allocation.
#include "exec/call_cache.hpp"

#include <pthread.h>

#include <cstring>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace tilery::detail {
namespace {

/// The most words that a tensor or a list of axes takes in a key.
constexpr std::size_t widest_entry = 1 + (2 * max_rank);

class KeyWriter {
 public:
  explicit KeyWriter(std::int64_t* start) : next(start) {}

  void operator()(const Tensor* tensor) {
    const Device device = tensor->device();
    const std::int64_t place = device.is_cuda() ? (2 * std::int64_t{device.index()}) + 1 : 0;
    const std::int64_t layout = (tensor->rank() << 16) | (alignment_of(tensor->data()) << 8) |
                                static_cast<int>(tensor->dtype());
    head(1, (place << 24) | layout);
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const std::int64_t extent = tensor->shape()[axis];
      *next++ = extent;
      *next++ = extent == 1 ? 0 : tensor->strides()[axis];
    }
  }
  void operator()(Scalar number) { head(2, static_cast<int>(number.kind())); }
  void operator()(Fixed fixed) {
    head(3, static_cast<int>(fixed.value.kind()));
    *next++ = bits_of(fixed.value);
  }
  void operator()(const Dims* axes) {
    head(4, axes->size());
    next = std::copy(axes->begin(), axes->end(), next);
  }
  /// Text that is cut short here is too long to be valid, so it is never in the cache.
  void operator()(std::string_view text) {
    head(5, std::ssize(text));
    constexpr std::size_t words = 4;
    std::fill_n(next, words, 0);
    text.copy(reinterpret_cast<char*>(next), words * sizeof(*next));
    next += words;
  }
  void operator()(const Expr* /*expression*/) { head(6, 0); }
  void operator()(std::monostate /*absent*/) { head(7, 0); }

  std::int64_t* next;

 private:
  void head(int tag, std::int64_t details) { *next++ = (details << 8) | tag; }
};

struct Cache {
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const CompiledCall>>>;

  std::mutex mutex;
  Entries entries;  ///< The most recently used first.
  std::unordered_map<std::string_view, Entries::iterator> index;
};

/// Never freed: at exit the driver may be gone before the kernels are.
Cache& cache() {
  static Cache* const instance = [] {
    const auto unlock = [] { cache().mutex.unlock(); };
    pthread_atfork([] { cache().mutex.lock(); }, unlock, unlock);
    return new Cache;
  }();
  return *instance;
}

}  // namespace

std::string_view call_key(std::int64_t owner, std::span<const Argument> arguments,
                          std::span<const Tensor> outs) {
  thread_local std::vector<std::int64_t> storage;
  std::vector<std::int64_t>& words = storage;
  const std::size_t most = 2 + ((arguments.size() + outs.size()) * widest_entry);
  if (words.size() < most) words.resize(most);
  words[0] = owner;
  words[1] = std::ssize(arguments);
  KeyWriter writer(&words[2]);
  for (const Argument& argument : arguments) std::visit(writer, argument);
  for (const Tensor& out : outs) std::visit(writer, to_argument(out));
  return {reinterpret_cast<const char*>(words.data()), reinterpret_cast<const char*>(writer.next)};
}

std::shared_ptr<const CompiledCall> find_call(std::string_view key) {
  Cache& calls = cache();
  const std::scoped_lock lock(calls.mutex);
  const auto found = calls.index.find(key);
  if (found == calls.index.end()) return nullptr;
  calls.entries.splice(calls.entries.begin(), calls.entries, found->second);
  return found->second->second;
}

void remember_call(std::string key, std::shared_ptr<const CompiledCall> compiled) {
  Cache::Entries dropped;  // Destroyed after the lock is released.
  Cache& calls = cache();
  const std::scoped_lock lock(calls.mutex);
  if (calls.index.contains(key)) return;
  calls.entries.emplace_front(std::move(key), std::move(compiled));
  calls.index.emplace(calls.entries.front().first, calls.entries.begin());
  if (calls.entries.size() > call_cache_capacity) {
    calls.index.erase(calls.entries.back().first);
    dropped.splice(dropped.end(), calls.entries, std::prev(calls.entries.end()));
  }
}

std::size_t cached_call_count() {
  const std::scoped_lock lock(cache().mutex);
  return cache().entries.size();
}

}  // namespace tilery::detail
