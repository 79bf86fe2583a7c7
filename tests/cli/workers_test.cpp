#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "cli/results.hpp"
#include "core/files.hpp"
#include "devices/listing.hpp"
#include "formats/json.hpp"
#include "levin/error.hpp"
#include "support/bert_samples.hpp"
#include "support/process.hpp"
#include "workers/find_mpi.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

// Empty once the process has gone.
std::string about_process(pid_t id, const char* file) {
  std::ifstream stream(fs::path("/proc") / std::to_string(id) / file);
  std::string text;
  std::getline(stream, text, '\x01');
  return text;
}

class WorkersCommand : public ::testing::Test {
 protected:
  std::vector<std::string> command(const std::string& output, const std::string& flags) const {
    std::vector<std::string> words{"pretrain",     "--input",  corpus_,      "--model",
                                   bert_fixture(), "--output", dir_ / output};
    const std::string usual =
        "--accelerator cpu --precision 32 --threads 1 --seq-length 16 --batch-size 7 --steps 20 --lr 3e-3 "
        "--dropout 0.1 --log-every 1 --json ";
    std::ranges::copy(devices::split_list(usual + flags, ' '), std::back_inserter(words));
    return words;
  }

  JsonObject finish(const std::string& output, const std::string& flags) const {
    return json_of(run_levin(command(output, flags)));
  }

  static bool is_training(Process& process) {
    return process.wait_until([&] { return process.err().find("\nstep 5/") != std::string::npos; });
  }

  std::vector<double> losses(const std::string& output) const { return logged_losses(dir_ / output); }

  std::vector<pid_t> processes_of_job() const {
    std::vector<pid_t> ids;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
      if (about_process(id, "cmdline").find(corpus_) != std::string::npos) ids.push_back(id);
    }
    return ids;
  }

  pid_t worker(int rank) const {
    for (const pid_t id : processes_of_job()) {
      if (about_process(id, "environ").find("OMPI_COMM_WORLD_RANK=" + std::to_string(rank)) !=
              std::string::npos &&
          about_process(id, "maps").find("libmpi") != std::string::npos)
        return id;
    }
    throw Error("there is no such worker");
  }

  bool all_have_gone() const {
    for (int tries = 0; tries < 600 && !processes_of_job().empty(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return processes_of_job().empty();
  }

  void expect_one_checkpoint(const Outcome& outcome, int status) const {
    ASSERT_EQ(outcome.status, status) << outcome;
    const JsonObject result = JsonObject::parse(outcome.out, "the result");
    EXPECT_EQ(result.get<std::string>("status"), "interrupted");
    const std::vector<fs::path> saved(fs::directory_iterator(dir_ / "run/checkpoints"), {});
    ASSERT_EQ(saved.size(), 1);
    EXPECT_THAT(saved[0].string(), ::testing::EndsWith("0" + std::to_string(result.get<int>("step"))));
    EXPECT_TRUE(fs::exists(saved[0] / "manifest.json"));
  }

  static constexpr const char* kEndless = "--steps 1000000 --workers 2";

  TempDir dir_;
  std::string corpus_ = dir_.write("corpus.txt", letter_corpus());
};

TEST_F(WorkersCommand, AnyNumberGivesTheSameLossesAndOneLog) {
  EXPECT_EQ(finish("one", "").get<int>("workers"), 1);
  for (const char* strategy : {"replicated", "sharded"}) {
    for (const int count : {2, 3}) {
      const std::string name = strategy + std::to_string(count);
      const JsonObject result =
          finish(name, "--workers " + std::to_string(count) + " --strategy " + strategy);
      EXPECT_EQ(result.get<int>("workers"), count);
      EXPECT_THAT(losses(name), Pointwise(DoubleNear(1e-3), losses("one"))) << name;
    }
  }
}

TEST_F(WorkersCommand, ARunMovesBetweenNumbersOfWorkersAndStrategies) {
  finish("one", "");
  for (const char* flags : {"--workers 2 --strategy sharded", "--workers 3", "--workers 1"})
    EXPECT_EQ(finish("moved", std::string("--max-time 0.000001s ") + flags).get<std::string>("status"),
              "time_limit");
  finish("moved", "--workers 3 --strategy sharded");
  EXPECT_THAT(losses("moved"), Pointwise(DoubleNear(1e-3), losses("one")));
}

TEST_F(WorkersCommand, OneProcessLoadsNoMpi) {
  Process process(command("run", "--steps 1000000"));
  ASSERT_TRUE(is_training(process));
  ASSERT_EQ(processes_of_job().size(), 1);
  EXPECT_THAT(about_process(processes_of_job()[0], "maps"),
              AllOf(HasSubstr("libc"), Not(HasSubstr("libmpi"))));
}

TEST_F(WorkersCommand, TheLauncherRelaysCtrlC) {
  Process process(command("run", kEndless));
  ASSERT_TRUE(is_training(process));
  process.signal(SIGINT);
  expect_one_checkpoint(process.wait(), 130);
}

TEST_F(WorkersCommand, SigtermToJustOneStopsAll) {
  Process process(command("run", kEndless));
  ASSERT_TRUE(is_training(process));
  kill(worker(1), SIGTERM);
  expect_one_checkpoint(process.wait(), 143);
}

TEST_F(WorkersCommand, SigtermToEveryProcessStillSaves) {
  Process process(command("run", kEndless));
  ASSERT_TRUE(is_training(process));
  const pid_t slow = worker(0);
  kill(slow, SIGSTOP);
  for (const pid_t id : processes_of_job()) kill(id, SIGTERM);
  std::this_thread::sleep_for(
      std::chrono::seconds(3));  // by when an mpirun that had heard it would have killed
  kill(slow, SIGCONT);
  expect_one_checkpoint(process.wait(), 143);
}

TEST_F(WorkersCommand, UnderMpirunItJoinsWithNoFlagAndSigusr1Saves) {
  std::vector<std::string> words = devices::split_list(
      "-n 2 --host localhost:2 --oversubscribe --bind-to none --allow-run-as-root --mca pml ob1 --mca btl "
      "self,vader "
      "--mca oob_tcp_if_include lo",
      ' ');
  words.push_back(Launch().program);
  std::ranges::copy(command("run", "--steps 1000000"), std::back_inserter(words));
  Process process(words, {.program = workers::find_mpirun()});
  ASSERT_TRUE(is_training(process));
  EXPECT_THAT(process.err(), HasSubstr("2 such workers"));
  process.signal(SIGUSR1);
  Outcome outcome = process.wait();
  outcome.out.resize(outcome.out.find('\n'));  // mpirun remarks on the status
  expect_one_checkpoint(outcome, 138);
}

TEST_F(WorkersCommand, OneThatDiesIsNamedAndTheRerunHasTheUnbrokenBytes) {
  const std::string flags = "--steps 400 --workers 2 --strategy sharded --checkpoint-every 3";
  Process process(command("run", flags));
  ASSERT_TRUE(process.wait_until([&] { return process.err().find("\nstep 9/") != std::string::npos; }));
  kill(worker(1), SIGKILL);
  const Outcome outcome = process.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("worker 1 (process"), HasSubstr("died of signal 9")));
  EXPECT_TRUE(all_have_gone());

  EXPECT_THAT(run_levin(command("run", flags + " --checkpoint-every 1000")).err,
              HasSubstr("resuming from step"));
  finish("unbroken", flags + " --checkpoint-every 1000");
  EXPECT_TRUE(read_file(dir_ / "run/model/model.safetensors") ==
              read_file(dir_ / "unbroken/model/model.safetensors"));
}

TEST_F(WorkersCommand, OneThatStallsIsNamedAndNoneIsLeft) {
  Process process(command("run", std::string(kEndless) + " --worker-timeout 3s"));
  ASSERT_TRUE(is_training(process));
  kill(worker(0), SIGSTOP);
  const Outcome outcome = process.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("worker 0 has not answered for 3 s"));
  EXPECT_TRUE(all_have_gone());
}

TEST_F(WorkersCommand, NoneOutlivesALauncherThatIsKilled) {
  Process process(command("run", kEndless));
  ASSERT_TRUE(is_training(process));
  process.signal(SIGKILL);
  process.wait();
  EXPECT_TRUE(all_have_gone());
}

TEST_F(WorkersCommand, BadInputGivesOneMessageAndStatusTwo) {
  finish("run", "");
  for (const char* fault :
       {"--seed 5", "--validation absent.txt"}) {  // One finds the first, and all the second.
    const Outcome outcome = run_levin(command("run", std::string("--workers 3 ") + fault));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("levin: error:"));
    EXPECT_EQ(outcome.err.find("levin: error:"), outcome.err.rfind("levin: error:")) << outcome;
  }
}

TEST_F(WorkersCommand, AFinetuningSearchGivesTheResultOfOneProcess) {
  std::string table = "text,label\n";
  for (int row = 0; row < 40; ++row)
    table += std::string{static_cast<char>('a' + row % 2), ' ', static_cast<char>('c' + row / 2)} +
             (row % 2 == 0 ? ",yes\n" : ",no\n");
  const std::string train = dir_.write("table.csv", table);
  const auto metrics = [&](const std::string& count) {
    const Outcome outcome =
        run_levin({"finetune", "--model", bert_fixture(), "--train", train, "--output", dir_ / count,
                   "--workers", count, "--accelerator=cpu", "--precision=32", "--epochs=2", "--batch-size=5",
                   "--json", "--lr", "1e-3", "2e-3"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_TRUE(fs::exists(dir_ / count / "model/config.json"));
    return JsonObject::parse(outcome.out, "the result").get<JsonObject>("metrics");
  };
  const JsonObject one = metrics("1");
  const JsonObject two = metrics("2");
  for (const char* name : {"val_loss", "val_mcc", "val_f1"})
    EXPECT_NEAR(two.get<double>(name), one.get<double>(name), 1e-3);
}

}  // namespace
}  // namespace levin::testing
