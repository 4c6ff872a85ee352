// A fixture that runs each test on the CPU and on a GPU.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include <tilery/tilery.hpp>

#include "support/gpu.hpp"

namespace tilery::test {

using Values = std::vector<double>;

class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (device().is_cpu()) return;
    TILERY_NEEDS_GPU();
  }

  static Device device() { return Device::parse(GetParam()); }

  static Tensor tensor(const Values& values, DType dtype = DType::float32) {
    const Dims shape = {std::ssize(values)};
    return astype(Tensor::from_pointer(values.data(), shape), dtype).to(device());
  }

  static Values values(const Tensor& x) {
    Values result(x.size());
    copy(x.to(Device::cpu()), Tensor::from_pointer(result.data(), x.shape()));
    return result;
  }
};

}  // namespace tilery::test
