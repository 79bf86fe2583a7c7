#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <thread>

#include "core/files.hpp"
#include "core/random.hpp"
#include "support/bert_samples.hpp"
#include "support/process.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;

// A checkpoint after every step makes it likely that a kill finds one half written or half pruned.
class KilledPretraining : public ::testing::TestWithParam<std::string> {
 protected:
  Process start(const std::string& output) const {
    return Process({"pretrain",
                    "--input",
                    corpus_,
                    "--validation",
                    corpus_,
                    "--model",
                    bert_fixture(),
                    "--output",
                    dir_ / output,
                    "--precision=" + GetParam(),
                    "--accelerator=cpu",
                    "--threads=1",
                    "--steps=96",
                    "--batch-size=4",
                    "--seq-length=16",
                    "--dropout=0.1",
                    "--validate-every=16",
                    "--log-every=1",
                    "--checkpoint-every=1",
                    "--keep-checkpoints=2"});
  }

  // Every fourth kill comes while the process starts or resumes, and the others within a few steps.
  Outcome run_and_kill(int attempt) const {
    const std::uint64_t draw = random::draw64(attempt, 0);
    Process process = start("killed");
    const auto has_made_steps = [&] {
      // The third step starts only once the first one's checkpoint is whole, however slow the disk.
      const std::string printed = process.err();
      std::size_t place = 0;
      for (int step = 0; step < 3 && place != std::string::npos; ++step)
        place = printed.find("\nstep ", place + 1);
      return place != std::string::npos;
    };
    if (attempt % 4 != 0) process.wait_until(has_made_steps);
    std::this_thread::sleep_for(std::chrono::microseconds(draw % (attempt % 4 != 0 ? 10'000 : 60'000)));
    process.signal(SIGKILL);
    return process.wait();
  }

  // The step and the loss of each row.
  std::vector<std::string> log_of(const std::string& output) const {
    std::istringstream table(read_file(dir_ / output / "metrics.csv"));
    std::vector<std::string> rows;
    for (std::string row; std::getline(table, row);)
      rows.push_back(row.substr(0, row.find(',', row.find(',') + 1)));
    return rows;
  }

  std::string last_optimizer_state(const std::string& output) const {
    const std::vector<fs::path> folders(fs::directory_iterator(dir_ / output / "checkpoints"), {});
    return read_file(std::ranges::max(folders) / "optimizer.safetensors");
  }

  void expect_as_unbroken(const Outcome& outcome) const {
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_TRUE(read_file(dir_ / "killed/model/model.safetensors") ==
                read_file(dir_ / "unbroken/model/model.safetensors"));
    EXPECT_TRUE(last_optimizer_state("killed") == last_optimizer_state("unbroken"));
    EXPECT_EQ(log_of("killed"), log_of("unbroken"));
  }

  TempDir dir_;
  fs::path corpus_ = dir_.write("corpus.txt", letter_corpus());
};

TEST_P(KilledPretraining, EndsWithTheBytesOfAnUnbrokenRun) {
  const Outcome unbroken = start("unbroken").wait();
  ASSERT_EQ(unbroken.status, 0) << unbroken;

  int resumes = 0;
  for (int attempt = 0, kills = 0; kills < 20 && !HasFailure(); ++attempt) {
    ASSERT_LT(attempt, 200) << "the runs end before they can be killed";
    const Outcome outcome = run_and_kill(attempt);
    if (outcome.err.find("resuming from step") != std::string::npos) ++resumes;
    if (outcome.status == -SIGKILL) {
      ++kills;
    } else {
      // The run got to its end first. The remaining kills go to a fresh one.
      expect_as_unbroken(outcome);
      fs::remove_all(dir_ / "killed");
    }
  }
  expect_as_unbroken(start("killed").wait());
  EXPECT_GT(resumes, 0);
}

INSTANTIATE_TEST_SUITE_P(Precisions, KilledPretraining, ::testing::Values("32", "bf16-mixed", "bf16-true"));

}  // namespace
}  // namespace levin::testing
