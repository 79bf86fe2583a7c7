#include <algorithm>

#include "cli/accelerator_support.hpp"
#include "core/files.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

class XlaDevices : public Accelerators, public ::testing::WithParamInterface<int> {};

TEST_P(XlaDevices, GiveTheNativeLossesWithDropout) {
  const JsonObject result = result_of(
      pretrain("--output xla --accelerator xla-cpu --precision 32 --devices " + std::to_string(GetParam())));
  EXPECT_EQ(result.get<std::string>("platform"), "cpu");
  EXPECT_EQ(result.get<int>("devices"), GetParam());
  EXPECT_THAT(losses("xla"), Pointwise(DoubleNear(1e-3), native_losses()));
}

INSTANTIATE_TEST_SUITE_P(Accelerators, XlaDevices, ::testing::Values(1, 2, 4));

TEST_F(Accelerators, AShardedRunGivesTheSameLossesOnAnyNumberOfDevices) {
  const std::string run = "--output sharded --precision 32 ";
  const std::string sharded = "--accelerator xla-cpu --strategy sharded ";
  EXPECT_THAT(pretrain(run + "--max-time 0.001s --accelerator cpu").err, HasSubstr("out of time at step 1;"));
  EXPECT_THAT(pretrain(run + sharded + "--max-time 0.001s --devices 3").err, HasSubstr("; sharded;"));
  result_of(pretrain(run + sharded + "--devices 2"));
  EXPECT_THAT(losses("sharded"), Pointwise(DoubleNear(1e-3), native_losses()));
}

TEST_F(Accelerators, AFullyShardedRunThatRecomputesGivesThemToo) {
  const std::string run =
      "--output divided --precision 32 --accelerator xla-cpu --strategy fully-sharded --recompute ";
  EXPECT_THAT(pretrain(run + "--max-time 0.001s --devices 3").err, HasSubstr("; fully-sharded;"));
  result_of(pretrain(run + "--devices 2 --accumulate 2"));
  EXPECT_THAT(losses("divided"), Pointwise(DoubleNear(1e-3), native_losses()));
}

TEST_F(Accelerators, APluginTrainsInF16) {
  result_of(pretrain("--output half --precision 16-mixed --accelerator xla-cpu"));
  EXPECT_THAT(losses("half"), Pointwise(DoubleNear(0.02), native_losses()));
}

TEST_F(Accelerators, WorkersServeAPluginsKeysAndAreRefusedIfItJoinsNoHosts) {
  const std::string plugin = machine.faulty_plugin("hosts").filename();
  EXPECT_THAT(failure({}, "--workers 2 --pjrt-plugin " + plugin, 2),
              AllOf(HasSubstr("0 got hello from 1 and no x"), HasSubstr("1 got hello from 0 and no x"),
                    HasSubstr("the cpu plugin joined 1 of the job's 2 workers")));
  machine.add_tpus(4);
  EXPECT_THAT(failure(stand_in, "--workers 2", 2), HasSubstr("start one worker for each host"));
}

TEST_F(Accelerators, ARunMovesBetweenBackEndsAndDeviceCounts) {
  const std::string run = "--output moved --precision 32 ";
  int step = 0;
  for (const char* hardware : {"--accelerator cpu", "--accelerator xla-cpu --devices 2 --accumulate 2"}) {
    const JsonObject result = result_of(pretrain(run + "--max-time 0.001s " + hardware));
    EXPECT_EQ(result.get<std::string>("status"), "time_limit");
    EXPECT_GT(result.get<int>("step"), step);
    step = result.get<int>("step");
  }
  result_of(pretrain(run + "--accelerator cpu"));
  EXPECT_THAT(losses("moved"), Pointwise(DoubleNear(1e-3), native_losses()));
}

TEST_F(Accelerators, OnATpuMachineARunWithNoFlagReplicatesInBf16) {
  machine.add_tpus(4);
  const Outcome outcome = pretrain("--output run", stand_in);
  const JsonObject result = result_of(outcome);
  EXPECT_EQ(result.get<std::string>("accelerator"), "tpu");
  EXPECT_EQ(result.get<std::string>("platform"), "cpu");
  EXPECT_EQ(result.get<int>("devices"), 4);
  EXPECT_EQ(result.get<std::string>("precision"), "bf16-mixed");
  EXPECT_THAT(outcome.err, HasSubstr("tpu (4 x v5e, platform cpu) because this machine has a TPU"));
  EXPECT_THAT(losses("run"), Pointwise(DoubleNear(1e-2), native_losses("bf16-mixed")));
}

TEST_F(Accelerators, TheOldSwitchSelectsTrueBf16OnATpuAlone) {
  machine.add_tpus(2);
  Variables variables = stand_in;
  variables["XLA_USE_BF16"] = "1";
  const Outcome outcome = pretrain("--output run", variables);
  EXPECT_EQ(result_of(outcome).get<std::string>("precision"), "bf16-true");
  EXPECT_THAT(outcome.err, HasSubstr("bf16-true because XLA_USE_BF16 is 1"));
  EXPECT_THAT(losses("run"), Pointwise(DoubleNear(2e-2), native_losses("bf16-true")));
  EXPECT_THAT(pretrain("--output cpu --accelerator cpu", variables).err, Not(HasSubstr("bf16-true")));
}

TEST_F(Accelerators, OnAGpuMachineTheInstalledPluginIsUsed) {
  machine.add_gpus(2, "0x1eb8");  // a T4, which has no bf16
  machine.install("usr/local", "jax_plugins/xla_cuda12/xla_cuda_plugin.so", pjrt::cpu_plugin_of_build());
  const JsonObject result = result_of(pretrain("--output run --deterministic --max-time 0.001s"));
  EXPECT_EQ(result.get<std::string>("accelerator"), "gpu");
  EXPECT_EQ(result.get<int>("devices"), 2);
  EXPECT_EQ(result.get<std::string>("precision"), "32");
}

TEST_F(Accelerators, ALibraryWithoutATpuIsPassedOver) {
  const Outcome outcome = pretrain("--output auto", as_libtpu("aborts"));
  EXPECT_EQ(result_of(outcome).get<std::string>("platform"), "native");
  EXPECT_THAT(outcome.err, HasSubstr("no TPU (only its library is installed)"));
  EXPECT_THAT(failure(as_libtpu("aborts"), "--accelerator tpu", 2), HasSubstr("this machine has no TPU"));
}

TEST_F(Accelerators, AForcedCpuLoadsNoPlugin) {
  machine.add_tpus(4);
  Variables variables = as_libtpu("aborts");
  EXPECT_EQ(result_of(pretrain("--output flag --accelerator cpu", variables)).get<std::string>("platform"),
            "native");
  variables["LEVIN_ACCELERATOR"] = "cpu";
  EXPECT_EQ(result_of(pretrain("--output variable", variables)).get<std::string>("platform"), "native");
}

TEST_F(Accelerators, AnUnusableTpuIsAnErrorWithItsRemedy) {
  machine.add_tpus(4);
  const auto says = [](const char* what, const char* remedy) {
    return AllOf(HasSubstr(what), HasSubstr(remedy), HasSubstr("--accelerator cpu"));
  };
  EXPECT_THAT(failure({}), says("libtpu, is not installed", "pip install libtpu"));
  EXPECT_THAT(failure(as_libtpu("denied")), says("no permission", "chmod"));
  EXPECT_THAT(failure(as_libtpu("busy")), says("the TPU is busy", "stop that one"));
  EXPECT_THAT(failure(as_libtpu("hangs"), "--device-timeout 1s"),
              says("did not answer within 1 s", "restart the TPU"));
  machine.add_holder(4242, "/dev/vfio/3");
  EXPECT_THAT(failure(as_libtpu("aborts")), says("process 4242", "stop that one"));
}

TEST_F(Accelerators, ABuildWithoutTheHeaderKeepsTheCpuAndSaysWhatItLacks) {
  program = binary_dir() / "levin_without_pjrt";
  EXPECT_EQ(result_of(pretrain("--output cpu")).get<std::string>("platform"), "native");
  machine.add_tpus(4);
  EXPECT_THAT(failure(stand_in),
              AllOf(HasSubstr("without the PJRT header"), HasSubstr("scripts/fetch-pjrt")));
}

TEST_F(Accelerators, WrongRequestsAreRefused) {
  EXPECT_THAT(failure({}, "--devices 2", 2), HasSubstr("the CPU is one"));
  EXPECT_THAT(failure({}, "--pjrt-plugin absent.so", 2), HasSubstr("absent.so does not exist"));
  EXPECT_THAT(failure({}, "--pjrt-plugin corpus.txt", 2), HasSubstr("cannot load the PJRT plugin"));
  machine.add_tpus(4);
  EXPECT_THAT(failure(stand_in, "--devices 8", 2), HasSubstr("lower --devices"));
}

class PlanCommand : public Accelerators {
 protected:
  JsonObject plan(const std::string& flags, const Variables& variables = {}) const {
    return result_of(levin(
        "plan --model-size tiny --vocab-size 100 --seq-length 32 --threads 1 --json " + flags, variables));
  }

  static std::int64_t bytes(const JsonObject& plan, const char* kind) {
    return plan.get<JsonObject>("memory").get<std::int64_t>(kind);
  }
};

TEST_F(PlanCommand, TheLargestBatchFitsAndALargerOneDoesNot) {
  machine.write("proc/meminfo", "MemAvailable: 65536 kB\n");
  const JsonObject result = plan("--precision 32");
  EXPECT_EQ(bytes(result, "available"), 64 << 20);
  EXPECT_EQ(bytes(result, "weights"), 4 * result.get<std::int64_t>("parameters"));
  const int largest = result.get<int>("largest_batch");
  EXPECT_TRUE(plan("--precision 32 --batch-size " + std::to_string(largest)).get<bool>("fits"));
  EXPECT_FALSE(
      plan("--precision 32 --batch-size " + std::to_string(largest + largest / 16 + 1)).get<bool>("fits"));
  EXPECT_GT(plan("--precision 32 --accumulate 4").get<int>("largest_batch"), 2 * largest);
}

TEST_F(PlanCommand, OperationsAreNearSixForEachTokenAndWeightOfTheLayers) {
  machine.write("proc/meminfo", "MemAvailable: 1 kB\n");
  const JsonObject result = plan("--recipe classic --batch-size 8");
  const double rule_of_thumb = 6.0 * (8 * 32) * (2 * 12 * 128 * 128);
  EXPECT_NEAR(result.get<double>("operations") / rule_of_thumb, 0.9, 0.3);
  EXPECT_EQ(result.get<int>("largest_batch"), 0);
}

TEST_F(PlanCommand, OnATpuItCompilesOneReplicatedProgramThatUpdatesInPlace) {
  machine.add_tpus(2);
  const JsonObject result = plan("--batch-size 4 --emit-stablehlo step.mlir", stand_in);
  EXPECT_EQ(result.get<int>("devices"), 2);
  EXPECT_GT(bytes(result, "temporary"), 0);
  EXPECT_THAT(read_file(machine / "step.mlir"),
              AllOf(HasSubstr("stablehlo.all_reduce"), HasSubstr("tf.aliasing_output"), HasSubstr("xbf16>"),
                    Not(HasSubstr("precision HIGHEST")), Not(HasSubstr("// -----"))));
}

TEST_F(PlanCommand, ACompilerThatRunsOutOfMemoryMeansThatItDoesNotFit) {
  const JsonObject result = plan("--pjrt-plugin " + machine.faulty_plugin("full").filename().string());
  EXPECT_FALSE(result.get<bool>("fits"));
  EXPECT_THAT(result.get<std::string>("refusal"), HasSubstr("Used 17G of 16G"));
}

TEST_F(PlanCommand, ATargetNeedsItsVendorsPlugin) {
  const Outcome outcome = levin("plan --model-size tiny --target tpu:v5e:2x4");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("pip install libtpu"));
}

}  // namespace
}  // namespace levin::testing
