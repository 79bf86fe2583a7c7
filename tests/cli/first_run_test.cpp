// What a first run on a TPU or GPU meets: long compiles, the card's memory, other workers and hosts.

#include <csignal>

#include "check/report.hpp"
#include "cli/accelerator_support.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "support/trace.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class FirstRun : public Accelerators {
 protected:
  std::string weights(const std::string& run) const {
    return read_file(machine / run / "model/model.safetensors");
  }

  std::string with_plugin(const std::string& fault) const {
    return " --pjrt-plugin " + machine.faulty_plugin(fault).filename().string();
  }
};

TEST_F(FirstRun, ASecondRunCompilesNothingAndWritesTheSameBytes) {
  const auto compiled = [&](const std::string& flags) {
    return result_of(pretrain("--accelerator xla-cpu --devices 2 --output " + flags)).get<int>("compiled");
  };
  const int programs = compiled("first");
  EXPECT_GT(programs, 0);
  EXPECT_EQ(compiled("second"), 0);
  EXPECT_EQ(weights("second"), weights("first"));

  const auto entries = levin::entries(machine / "home/.cache/levin/compiled");
  ASSERT_EQ(entries.size(), programs);
  resize_file(entries[0], file_size(entries[0]) / 2);
  std::filesystem::rename(machine / "home/.cache/levin/compiled", machine / "moved");
  EXPECT_EQ(compiled("third --compile-cache moved"), 1);
  EXPECT_EQ(weights("third"), weights("first"));
  EXPECT_THAT(failure({}, "--accelerator xla-cpu --compile-cache corpus.txt", 2), HasSubstr("corpus.txt"));
}

TEST_F(FirstRun, ASignalDuringTheFirstCompileLeavesACheckpointAtOnce) {
  const std::string run = "pretrain --input corpus.txt --seq-length 16 --steps 2 --output run";
  Process process = start(run + with_plugin("stalls-1"));
  ASSERT_TRUE(process.wait_until([&] { return exists(machine / "stalls-1.stalled"); })) << process.err();
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().status, 128 + SIGTERM);
  EXPECT_THAT(levin(run).err, HasSubstr("resuming from step 0"));
}

TEST_F(FirstRun, TheHostReadsAStepOnlyOnceTheNextIsQueued) {
  result_of(pretrain("--output run --precision 32 --validation-fraction 0" + with_plugin("traces")));
  result_of(pretrain("--output native --accelerator cpu --precision 32 --validation-fraction 0"));
  EXPECT_THAT(losses("run"), ::testing::Pointwise(::testing::DoubleNear(1e-3), losses("native")));
  std::int64_t queued = 0;
  std::string leads;  // For each run that is read, how many are queued after it.
  std::int64_t last_read = 0;
  for (const TracedCall& call : read_trace(machine.faulty_plugin("traces"))) {
    EXPECT_NE(call.event, "drop") << call.run;
    if (call.event == "queue") queued = call.run;
    if (call.event == "read" && std::exchange(last_read, call.run) != call.run)
      leads += std::to_string(queued - call.run);
  }
  // Before the 20 steps and after them, the model is scored.
  EXPECT_THAT(leads, ::testing::MatchesRegex("0*1{19}0+"));
}

TEST_F(FirstRun, ARefusalByCudnnIsSaidEachTimeAndThePlainProgramIsKept) {
  const std::string run =
      "pretrain --recipe modern --input corpus.txt --seq-length 16 --batch-size 2 --steps 1 "
      "--optimizer adamw --precision bf16-mixed --output run --start-over --json" +
      with_plugin("xla_cuda_plugin");
  EXPECT_THAT(levin(run).err, HasSubstr("warning: attention does without cuDNN"));
  const Outcome again = levin(run);
  EXPECT_THAT(again.err, HasSubstr("warning: attention does without cuDNN"));
  EXPECT_EQ(result_of(again).get<int>("compiled"), 0);
}

TEST_F(FirstRun, AGpusMemoryIsTakenInOnePieceUnlessTheUserObjects) {
  machine.add_gpus(1);
  machine.install("usr/local", "jax_plugins/xla_cuda13/xla_cuda_plugin.so",
                  machine.faulty_plugin("xla_cuda_plugin"));
  const std::string plan = "plan --model-size tiny --vocab-size 100 --seq-length 8 --batch-size 1";
  EXPECT_THAT(levin(plan).err, HasSubstr("preallocate=true"));
  EXPECT_THAT(levin(plan, {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}}).err, HasSubstr("preallocate=false"));
}

TEST_F(FirstRun, WorkersOnOneHostEachGetGpusOfTheirOwn) {
  machine.add_gpus(4);
  machine.install("usr/local", "jax_plugins/xla_cuda13/xla_cuda_plugin.so",
                  machine.faulty_plugin("xla_cuda_plugin"));
  // The plugin in its place joins no workers, so the run goes no further.
  EXPECT_THAT(failure({{"CUDA_VISIBLE_DEVICES", "1,3"}}, "--workers 2", 2),
              AllOf(HasSubstr("node_id=0 num_nodes=2 preallocate=true visible_devices=0, "),
                    HasSubstr("node_id=1 num_nodes=2 preallocate=true visible_devices=1, ")));
  EXPECT_THAT(failure({{"CUDA_VISIBLE_DEVICES", "2"}}, "--workers 2", 2), HasSubstr("see the same 1 GPU"));
}

TEST_F(FirstRun, APodWithoutMpiSaysWhichHostItWaitedFor) {
  machine.add_tpus(3);
  const auto expect_blame = [&](const std::string& fault, const std::string& blame) {
    const auto host = [&](const char* number) {
      Variables variables = as_libtpu(fault);
      variables.insert({{"TPU_WORKER_ID", number}, {"TPU_WORKER_HOSTNAMES", "a,b,c"}});
      return start(kPretrain + ("--worker-timeout 1s --device-timeout 3s --output " + fault), variables);
    };
    Process first = host("0");
    Process last = host("2");
    for (const Outcome& outcome : {first.wait(), last.wait()}) {
      EXPECT_EQ(outcome.status, 1);
      EXPECT_THAT(outcome.err, HasSubstr(blame));
    }
  };
  expect_blame("hangs", "It waited for b:");
  expect_blame("pod", "s for host 1, so the job ends. --worker-timeout");
}

TEST_F(FirstRun, CheckPassesOnTheCpuAndWritesAReport) {
  const Outcome outcome = levin("check");
  EXPECT_EQ(outcome.status, 0) << outcome;
  const JsonObject report = JsonObject::read(machine / "levin-check.json");
  EXPECT_TRUE(report.get<bool>("passed"));
  const auto checks = report.get<std::vector<JsonObject>>("checks");
  EXPECT_GE(checks.size(), 19);
  EXPECT_THAT(checks.back().get<std::string>("detail"), HasSubstr("tokens a second"));
}

TEST_F(FirstRun, CheckReportsAFailureOrACrashAndNothingPrivate) {
  machine.add_tpus(1);
  const auto report_for = [&](const Variables& variables) {
    EXPECT_NE(levin("check --output report.json", variables).status, 0);
    return read_file(machine / "report.json");
  };
  EXPECT_THAT(report_for(as_libtpu("aborts")), HasSubstr(R"("unfinished": "start")"));
  EXPECT_THAT(report_for(as_libtpu("full")),
              AllOf(HasSubstr(R"("passed": false)"), HasSubstr("Used 17G of 16G")));
  EXPECT_THAT(
      report_for({{"TPU_LIBRARY_PATH", machine / "absent.so"}}),
      AllOf(HasSubstr("the plugin <path> does not exist"), Not(HasSubstr(machine.path().filename()))));
}

TEST(CheckReport, KeepsTheCauseAndDropsWhatNamesAUser) {
  EXPECT_EQ(check::without_private_words("open(/dev/vfio/0) by '/home/x/v.so' on " + host_name() +
                                             " at 10.1.2.3:8471, GPU-0a1b2c3d-4e5f in xla/a.cc:7: 3/4 bad",
                                         {}),
            "open(/dev/vfio/0) by '<path>' on <name> at <address>:8471, <device> in xla/a.cc:7: 3/4 bad");
  EXPECT_EQ(check::without_private_words("/a/Acme Corp/b c/x.so and /a/Acme Corp/y lack alice/z.so",
                                         {"/a/Acme Corp/b c/x.so"}),
            "<path> and <path> lack <path>");
}

}  // namespace
}  // namespace levin::testing
