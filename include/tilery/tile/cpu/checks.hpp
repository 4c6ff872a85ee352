// What `ty::cpu.checked()` remembers of a launch's memory operations, and the rules that it holds
// them to.
#pragma once

#include <string>
#include <unordered_map>

#include <tilery/tile/view.hpp>

namespace tilery::detail {

template <int Rank>
std::string text_of(const Coordinate<Rank>& coordinate) {
  std::string text = "(";
  for (int a = 0; a < Rank; ++a) text += std::to_string(coordinate[a]) + (a + 1 < Rank ? "," : ")");
  return text;
}

/// Blocks run one after another, so a clock that each block and each fence advances tells whose
/// access came on which side of which fence.
class Checks {
 public:
  void begin_block(const Coordinate<3>& ids, bool early) {
    early_ = early;
    ids_ = ids;
    started_ = ++clock_;
  }

  void wait_for_previous_kernel() { early_ = false; }

  void fence() { last_fence_[started_] = ++clock_; }

  /// A pipeline's producers read this element, at no fixed time.
  template <int Rank>
  void fetch(const void* element, const Coordinate<Rank>& coordinate) {
    History& history = elements_[element];
    history.fetched = true;
    if (history.changed) refuse("read at", coordinate, ahead);
  }

  template <int Rank>
  void change(const void* element, const Coordinate<Rank>& coordinate, bool atomic) {
    History& history = elements_[element];
    if (early_) refuse("store to", coordinate, "before wait_for_previous_kernel");
    if (history.fetched) refuse("store to", coordinate, ahead);
    if (history.output && (atomic ? history.stored != 0 : history.changed))
      refuse("store to", coordinate, once);
    history.changed = true;
    if (atomic) return;
    if (history.stored != 0 && history.started != started_ && !is_ordered_after(history)) {
      refuse("store to", coordinate, "which block " + text_of(history.ids) + " has also stored to");
    }
    history.ids = ids_;
    history.started = started_;
    history.stored = clock_;
  }

  void mark_output(const void* element) { elements_[element].output = true; }

 private:
  static constexpr const char* ahead =
      "which the kernel both writes and reads ahead, through a pipelined input or block.read";
  static constexpr const char* once = "which is in a pipelined output and has been written already";

  struct History {
    Coordinate<3> ids{};
    int64 started = 0;  ///< When the block that last stored to it started.
    int64 stored = 0;
    bool changed = false;
    bool fetched = false;
    bool output = false;
  };

  /// Whether the other block had a fence after its store, and this one has had one since.
  bool is_ordered_after(const History& history) {
    return last_fence_[history.started] > history.stored && clock_ > started_;
  }

  template <int Rank>
  [[noreturn]] static void refuse(const char* access, const Coordinate<Rank>& coordinate,
                                  const std::string& fault) {
    throw Error(Error::Kind::value, access + (" " + text_of(coordinate)) + ", " + fault);
  }

  std::unordered_map<const void*, History> elements_;
  std::unordered_map<int64, int64> last_fence_;  ///< For each block, by when it started.
  Coordinate<3> ids_{};
  int64 started_ = 0;
  int64 clock_ = 0;
  bool early_ = false;
};

}  // namespace tilery::detail
