// Contents: what some objects refer to, remembered so that a later change to any of them shows.
#pragma once

#include <vector>

#include "bindings/bind.hpp"

namespace tilery::python {

class Contents {
 public:
  explicit Contents(const nb::list& containers);

  /// Whether each container still refers to the very same objects, in the same order.
  [[nodiscard]] bool unchanged() const;

  /// The containers, and all that they referred to. Its owner must keep this list: it stops any of
  /// those addresses from being reused, and the garbage collector can see through it.
  [[nodiscard]] nb::list objects() const;

 private:
  std::vector<PyObject*> containers_;
  std::vector<PyObject*> referents_;  ///< Those of each container, and then a null.
};

}  // namespace tilery::python
