// The tuning file: old ones open, newer ones are left alone, and nothing in it is lost.
#include "runtime/tuning_file.hpp"

#include <unistd.h>

#include <tilery/kernel.hpp>

#include "exec/tuner.hpp"
#include "families/matmul/matmul.hpp"
#include "plan/program_builder.hpp"
#include "processes.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/files.hpp"
#include "runtime/message.hpp"
#include "scratch_cache.hpp"

namespace tilery::detail {
namespace {

using Texts = std::vector<std::string>;

/// The cache folder holds a tuning file as the first release wrote it.
class TuningFile : public test::ScratchCache {
 protected:
  TuningFile() {
    std::string text = read_file(DATA_FOLDER "/tuning-1.tsv").value();
    const std::string stand_in = "This CPU";
    for (std::size_t at = 0; (at = text.find(stand_in)) != text.npos;) {
      text.replace(at, stand_in.size(), cpu);
    }
    make_folders(folder);
    write_file(path, text);
  }

  const std::string cpu = tuned_device_name(Device::cpu());
  const std::filesystem::path path = folder / "tuning.tsv";
};

std::optional<Timed> cannot_time() { return std::nullopt; }

TEST_F(TuningFile, OfTheFirstReleaseOpens) {
  const TuningKey key = {"NVIDIA H100 80GB HBM3", "tilery_softmax", 255};
  const std::string held = "rows held: 256 threads";
  const std::string streamed = "rows streamed: 512 threads";
  EXPECT_EQ(choose_winner(key, {"new", streamed, held}, cannot_time), 2U);
  EXPECT_EQ(choose_winner(key, {"new", streamed}, cannot_time), 1U);
  EXPECT_EQ(choose_winner(key, {"new", "newer"}, cannot_time), std::nullopt);
  EXPECT_EQ(find_winners(*read_file(path), {cpu, "a\tb\\n\n", 0x0123456789abcdef}),
            Texts{"one\ttwo"});
}

TEST_F(TuningFile, OfTheFirstReleaseStillKnowsAUsersKernel) {
  const auto trial = [](const char* entry) {
    return KernelTrial{Kernel("never compiled", entry), {.grid = {3}}, {Tensor::empty({5, 64}), 1}};
  };
  EXPECT_EQ(fastest(std::vector{trial("First"), trial("Second")}), 1U);
}

TEST_F(TuningFile, OfTheFirstReleaseStillKnowsAnOperator) {
  const StridedArray x{DType::bfloat16, {1000}, {1}};
  ProgramBuilder builder("tilery_exp", x.shape);
  builder.store({DType::float32, x.shape, x.strides, 16, 1},
                builder.apply(Pointwise::exp, builder.load(x)));
  Program program = std::move(builder).finish();
  // None can be built, so timing them would throw.
  const Candidate candidates[] = {
      {"test", "new", {}}, {"test", "stored", {}}, {"test", "with a matmul", {}}};
  EXPECT_EQ(tuned_choice(program, candidates, Device::cpu(), nullptr), 1U);
  program.call = {&matmul_family(),
                  {1},
                  {{DType::float16, {8, 64}, {64, 1}, 8}, {DType::float16, {64, 8}, {1, 64}, 8}}};
  EXPECT_EQ(tuned_choice(program, candidates, Device::cpu(), nullptr), 2U);
}

TEST_F(TuningFile, OutlastsEvictionAndClearing) {
  const std::string before = *read_file(path);
  setenv("TILERY_CACHE_MB", "1", 1);
  cache_write("cubin", "too large", std::string(1'100'000, 'x'));
  cache_clear();
  store_winner({"device", "name", 1}, "winner");
  EXPECT_EQ(read_file(path), before + "device\tname\t0000000000000001\twinner\n");
}

TEST_F(TuningFile, OfANewerReleaseIsLeftAlone) {
  const std::string newer = "tilery tuning 2\ndevice\tname\t0000000000000001\tsecond\n";
  write_file(path, newer);
  const auto run = [] {
    int timings = 0;
    const auto time = [&] { return ++timings, Timed{0}; };
    for (const std::uint64_t signature : {1, 2, 1}) {
      if (choose_winner({"device", "name", signature}, {"first", "second"}, time) != 0U) _exit(1);
    }
    _exit(timings);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(2), "^tilery: warning: [^\n]*newer release[^\n]*\n$");
  EXPECT_EQ(read_file(path), newer);
}

TEST_F(TuningFile, CutAnywhereLosesOnlyWhatFollows) {
  const std::string whole = *read_file(path);
  const TuningKey key = {"device", "name", 1};
  for (std::size_t length = 0; length < whole.size(); ++length) {
    const std::string cut = whole.substr(0, length);
    ASSERT_TRUE(is_known_tuning_format(cut)) << length;
    const std::string mended = add_winner(cut, key, "winner");
    EXPECT_TRUE(mended.starts_with(cut.substr(0, cut.rfind('\n') + 1))) << length;
    EXPECT_EQ(find_winners(mended, key), Texts{"winner"}) << length;
  }
}

TEST(TuningText, IsReadAsWindowsAndSpreadsheetsSaveIt) {
  const TuningKey key = {"device", "name", 1};
  for (const std::string heading :
       {"tilery tuning 1\r\n", "\xEF\xBB\xBFtilery tuning 1\n", "tilery tuning 1\t\t\t\r\n"}) {
    const std::string text = heading + "device\tname\t0000000000000001\twinner\r\n";
    ASSERT_TRUE(is_known_tuning_format(text));
    EXPECT_EQ(find_winners(text, key), Texts{"winner"});
    EXPECT_EQ(add_winner(text, key, "winner"), add_winner("", key, "winner"));
  }
  EXPECT_FALSE(is_known_tuning_format("tilery tuning 12\r\n"));
  EXPECT_EQ(find_winners(add_winner("", key, "winner\r"), key), Texts{"winner\r"});
}

TEST_F(TuningFile, TwelveProcessesLoseNoResult) {
  const std::size_t before = tuning_usage().results;
  test::in_processes(12, [](int process) {
    for (const std::uint64_t signature : {1, 2, 3}) {
      store_winner({"device", join(process), signature}, "winner");
    }
    return true;
  });
  EXPECT_EQ(tuning_usage().results, before + 36);
}

TEST(TuningText, DropsTheOldestWhenFull) {
  std::string text = add_winner("", {"device", "oldest"}, "winner");
  for (std::size_t i = 1; i < most_tuning_results; ++i) text += "another\n";
  text = add_winner(text, {"device", "newest"}, "winner");
  EXPECT_EQ(count_tuning_results(text), most_tuning_results);
  EXPECT_EQ(find_winners(text, {"device", "oldest"}), Texts{});
  EXPECT_EQ(find_winners(text, {"device", "newest"}), Texts{"winner"});
}

}  // namespace
}  // namespace tilery::detail
