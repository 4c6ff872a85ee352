// Checks that code throws ty::Error, and what the error says.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include <tilery/core/error.hpp>

namespace tilery::test {

/// EXPECT_TRUE(throws([&] { ... }, "words in the message"));
testing::AssertionResult throws(const auto& action, std::string_view words,
                                Error::Kind kind = Error::Kind::value) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != words.npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "threw kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "threw nothing";
}

}  // namespace tilery::test
