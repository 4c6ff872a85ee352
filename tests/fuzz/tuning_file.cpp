// The bytes as a tuning file, and as the text of a result that is added to it.
#include <algorithm>
#include <cassert>
#include <string>

#include "fuzzer.hpp"
#include "runtime/tuning_text.hpp"

using namespace tilery::detail;

void fuzz(std::string_view bytes) {
  const TuningKey stored = {"NVIDIA H100 80GB HBM3", "tilery_softmax", 255};
  const std::vector<std::string> before = find_winners(bytes, stored);
  if (!is_known_tuning_format(bytes)) {
    assert(before.empty());
    return;
  }
  const std::string text(bytes.substr(bytes.size() / 2));
  const TuningKey added = {text, text, 1};
  const std::string extended = add_winner(bytes, added, text);
  assert(std::ranges::count(find_winners(extended, added), text) > 0);
  assert(find_winners(extended, stored) == before);
  assert(count_tuning_results(extended) <= count_tuning_results(bytes) + 1);
  assert(add_winner(extended, added, text) == extended);
}
