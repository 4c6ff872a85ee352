// A map whose values are slow to make: each is made once, however many threads ask for it.
#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace tilery::detail {

template <class Key, class Value>
class OnceMap {
 public:
  /// Threads that want other keys do not wait for `make`. If it throws, the next caller tries
  /// again. The reference lasts as long as the map.
  const Value& get(const Key& key, const auto& make) {
    std::unique_lock map_lock(mutex_);
    Slot& slot = slots_[key];
    map_lock.unlock();
    const std::lock_guard slot_lock(slot.mutex);
    if (!slot.value) slot.value = make();
    return *slot.value;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::mutex mutex_;
  std::map<Key, Slot> slots_;
};

}  // namespace tilery::detail
