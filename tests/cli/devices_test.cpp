#include <gmock/gmock.h>

#include "formats/json.hpp"
#include "support/machines.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using ::testing::HasSubstr;
using ::testing::Not;
using Variables = decltype(Launch::environment);

constexpr const char* kLibtpu = "libtpu/libtpu.so";
constexpr const char* kCudaPlugin = "jax_plugins/xla_cuda13/xla_cuda_plugin.so";

class Devices : public ::testing::Test {
 protected:
  std::string survey(const Variables& variables = {}, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), "devices");
    Launch launch = machine.launch(variables);
    launch.folder = machine.path();
    const Outcome outcome = run_levin(flags, launch);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  std::string selected(const Variables& variables = {}) const {
    return JsonObject::parse(survey(variables, {"--json"}), "the survey").get<std::string>("selected");
  }

  // Each plugin here ends the process that loads it.
  std::string install(const std::string& prefix, const char* file) const {
    return machine.install(prefix, file, machine.faulty_plugin("aborts"));
  }

  StagedMachine machine;
};

TEST_F(Devices, ATpuComesBeforeAGpuAndThatBeforeTheCpu) {
  install("usr/local", kCudaPlugin);
  machine.add_pci_device("0x1ae0", "0x0042");              // a cloud's network card
  machine.add_pci_device("0x10de", "0x22a3", "0x068000");  // a switch
  EXPECT_THAT(survey(), HasSubstr("would use cpu because this machine has no TPU or GPU"));
  machine.add_gpus(2);
  EXPECT_EQ(selected(), "gpu");
  machine.add_tpus(4);
  install("usr/local", kLibtpu);

  const JsonObject result = JsonObject::parse(survey({}, {"--json"}), "the survey");
  EXPECT_EQ(result.get<std::string>("selected"), "tpu");
  const auto found = result.get<std::vector<JsonObject>>("found");
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].get<std::string>("model"), "v5e");
  EXPECT_EQ(found[0].get<int>("count"), 4);
  EXPECT_EQ(found[1].get<int>("count"), 2);

  EXPECT_EQ(selected({{"LEVIN_ACCELERATOR", "cpu"}}), "cpu");
  EXPECT_THAT(survey({{"LEVIN_ACCELERATOR", "cpu"}}, {"--accelerator", "gpu"}), HasSubstr("would use gpu"));
  for (const char* none : {"", "-1"}) {
    EXPECT_EQ(selected({{"TPU_VISIBLE_CHIPS", none}}), "gpu");
    EXPECT_EQ(selected({{"TPU_VISIBLE_CHIPS", none}, {"CUDA_VISIBLE_DEVICES", none}}), "cpu");
  }
}

TEST_F(Devices, VariablesSelectSomeOfTheDevices) {
  machine.add_tpus(8, "0x006f");
  machine.add_gpus(4);
  EXPECT_THAT(survey({{"TPU_VISIBLE_CHIPS", "6,7"}}), HasSubstr("tpu  2 x v6e"));
  EXPECT_THAT(survey({{"CUDA_VISIBLE_DEVICES", "3, GPU-1a2b,-1,0"}}), HasSubstr("gpu  2 x"));
  for (const char* wrong : {"0,1,2", "8", "0,0", "all"}) {
    EXPECT_THAT(survey({{"TPU_VISIBLE_CHIPS", wrong}}), HasSubstr("would fail: TPU_VISIBLE_CHIPS is"))
        << wrong;
  }
}

TEST_F(Devices, AChipOfTheThirdGenerationShowsOnce) {
  machine.add_tpus(4, "0x0027");
  EXPECT_THAT(survey(), HasSubstr("tpu  4 x v2/v3"));
}

TEST_F(Devices, AChipWithTwoPciFunctionsCountsOnce) {
  machine.add_tpus(1, "0x0076");
  copy(machine / "sys/bus/pci/devices/0000:00:00.0", machine / "sys/bus/pci/devices/0000:00:00.1");
  EXPECT_THAT(survey(), HasSubstr("tpu  1 x 7x"));
}

TEST_F(Devices, Cuda13IsNeitherTakenNorAdvisedWhereItCannotWork) {
  const auto advises_12 = [](const std::string& lack) {
    return HasSubstr("CUDA 13 needs " + lack + " or later. Run `pip install 'jax-cuda12-plugin[with-cuda]'`");
  };
  machine.add_gpus(1);
  machine.write("usr/lib/python3.10/os.py", "");
  EXPECT_THAT(survey(), advises_12("Python 3.11"));
  const std::string newer = install("usr/local", kCudaPlugin);
  machine.write("sys/module/nvidia/version", "580.65.06\n");
  EXPECT_THAT(survey(), HasSubstr(newer));
  machine.write("sys/module/nvidia/version", "535.183.01\n");
  EXPECT_THAT(survey(), advises_12("driver 580"));
  machine.write("sys/module/nvidia/version", "580.65.06\n");
  machine.write("sys/bus/pci/devices/0000:00:00.0/device", "0x1db4\n");  // a V100
  EXPECT_THAT(survey(), advises_12("a card of Turing"));
  const std::string older = install("usr/local", "jax_plugins/xla_cuda12/xla_cuda_plugin.so");
  EXPECT_THAT(survey(), HasSubstr(older));
}

TEST_F(Devices, AGpuComputesInBf16FromAmpereOn) {
  machine.write("proc/driver/nvidia/gpus/0000:00:00.0/information", "Model: \t\t NVIDIA A100\nIRQ: 7\n");
  machine.add_gpus(1, "0x20b0");
  EXPECT_THAT(survey(), HasSubstr("gpu  1 x NVIDIA A100, computes in bf16"));
  machine.write("sys/bus/pci/devices/0000:00:00.0/device", "0x2184\n");  // Turing, though of a later id
  EXPECT_THAT(survey(), HasSubstr("gpu  1 x NVIDIA A100, plugin"));
}

TEST_F(Devices, AGpuWithoutItsPluginOrDriverLeavesTheCpuAndAWarning) {
  machine.add_gpus(1);
  EXPECT_EQ(selected(), "cpu");
  EXPECT_THAT(survey(), HasSubstr("pip install 'jax-cuda13-plugin[with-cuda]'"));
  EXPECT_THAT(survey({}, {"--accelerator", "gpu"}),
              HasSubstr("would fail: the GPU's plugin is not installed"));

  install("usr/local", kCudaPlugin);
  std::filesystem::remove(machine / "dev/nvidia0");
  EXPECT_EQ(selected(), "cpu");
  EXPECT_THAT(survey(), HasSubstr("--gpus all"));
}

TEST_F(Devices, TheNearestPluginIsTaken) {
  machine.add_tpus(1);
  EXPECT_THAT(survey(), HasSubstr("pip install libtpu"));
  for (const char* prefix : {"usr/local", "home/.local"}) {
    const std::string plugin = install(prefix, kLibtpu);
    EXPECT_THAT(survey(), HasSubstr(plugin));
  }
  Variables variables{{"PATH", machine.write("pyenv/shims/python3", "").parent_path()}};
  install("pyenv/versions/3.9.1", kLibtpu);
  const std::string newest = install("pyenv/versions/3.11.7", kLibtpu);
  EXPECT_THAT(survey(variables), HasSubstr(newest));
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV"}) {
    variables[variable] = machine / variable;
    const std::string plugin = install(variable, kLibtpu);
    EXPECT_THAT(survey(variables), HasSubstr(plugin));
  }
  variables["TPU_LIBRARY_PATH"] = machine / "mistyped.so";
  EXPECT_THAT(survey(variables), HasSubstr("mistyped.so does not exist"));
}

TEST_F(Devices, NoPluginIsTakenFromTheWorkingFolder) {
  machine.add_tpus(1);
  install(".", kLibtpu);
  for (const char* file : {"libtpu.so", kLibtpu, "bin/python3"}) machine.write(file, "");
  EXPECT_THAT(
      survey(
          {{"PYTHONPATH", ":.:lib/python3.11/site-packages"}, {"PATH", "bin:./bin"}, {"VIRTUAL_ENV", "."}}),
      HasSubstr("plugin not installed"));
}

TEST_F(Devices, BesideARunningJobItNamesTheJobAndLoadsNothing) {
  machine.add_tpus(4);
  install("usr/local", kLibtpu);
  machine.add_holder(4242, "/dev/vfio/0");
  EXPECT_THAT(survey(), HasSubstr("the TPU is busy: process 4242 (python3)"));
  EXPECT_THAT(survey({{"TPU_VISIBLE_CHIPS", "2,3"}}), Not(HasSubstr("would fail")));
}

TEST_F(Devices, AWrongNameInTheVariableIsRefused) {
  const Outcome outcome = run_levin({"devices"}, machine.launch({{"LEVIN_ACCELERATOR", "cuda"}}));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("LEVIN_ACCELERATOR: 'cuda' is not an accelerator"));
}

}  // namespace
}  // namespace levin::testing
