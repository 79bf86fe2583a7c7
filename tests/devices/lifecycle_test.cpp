#include <gmock/gmock.h>
#include <unistd.h>

#include <optional>

#include "core/environment.hpp"
#include "devices/devices.hpp"
#include "devices/target.hpp"
#include "levin/layers.hpp"
#include "levin/run.hpp"
#include "support/errors.hpp"
#include "support/machines.hpp"

namespace levin::devices {
namespace {

namespace fs = std::filesystem;
using testing::error_from;
using ::testing::HasSubstr;

class StagedTpu : public ::testing::Test {
 protected:
  StagedTpu() { machine.add_tpus(4); }

  testing::StagedMachine machine;
  ScopedEnvironment root{"LEVIN_SYSROOT", machine.path()};
  Accelerator tpu{.kind = AcceleratorKind::tpu, .plugin = pjrt::cpu_plugin_of_build(), .threads = 1};
};

// Root may open anything, so it steps down while this lives.
class OrdinaryUser {
 public:
  OrdinaryUser() { EXPECT_EQ(seteuid(earlier_ == 0 ? kNobody : earlier_), 0); }
  ~OrdinaryUser() { EXPECT_EQ(seteuid(earlier_), 0); }
  OrdinaryUser(const OrdinaryUser&) = delete;
  OrdinaryUser& operator=(const OrdinaryUser&) = delete;

 private:
  static constexpr uid_t kNobody = 65534;
  uid_t earlier_ = geteuid();
};

TEST_F(StagedTpu, ANodeWithoutPermissionIsNamedBeforeAnyPluginLoads) {
  fs::permissions(machine.path(), fs::perms::all);
  for (const auto& entry : fs::recursive_directory_iterator(machine.path()))
    fs::permissions(entry, fs::perms::all);
  fs::permissions(machine / "dev/vfio/2", fs::perms::none);
  const OrdinaryUser user;
  const std::string message = error_from([&] { choose(tpu); });
  EXPECT_THAT(message, HasSubstr("no permission to open the TPU at " + (machine / "dev/vfio/2").string()));
  EXPECT_THAT(message, HasSubstr("chmod"));
}

TEST_F(StagedTpu, VariablesForLibtpuLastAsLongAsTheAccelerator) {
  const auto earlier = environment_variable("TPU_SKIP_MDS_QUERY");
  setenv("TPU_SKIP_MDS_QUERY", "true", 1);
  const ScopedEnvironment chips("TPU_VISIBLE_CHIPS", "2,3");
  {
    const OpenAccelerator open(choose(tpu));
    EXPECT_EQ(open.backend().traits().replicas, 2);
    EXPECT_EQ(environment_variable("TPU_SKIP_MDS_QUERY"), "1");
    EXPECT_EQ(environment_variable("TPU_CHIPS_PER_PROCESS_BOUNDS"), "1,2,1");
    EXPECT_EQ(environment_variable("TPU_PROCESS_BOUNDS"), "1,1,1");
  }
  tpu.plugin = machine.faulty_plugin("busy");
  EXPECT_THROW(OpenAccelerator{choose(tpu)}, Error);

  EXPECT_EQ(environment_variable("TPU_SKIP_MDS_QUERY"), "true");
  EXPECT_EQ(environment_variable("TPU_CHIPS_PER_PROCESS_BOUNDS"), std::nullopt);
  EXPECT_EQ(environment_variable("TPU_PROCESS_BOUNDS"), std::nullopt);
  earlier ? setenv("TPU_SKIP_MDS_QUERY", earlier->c_str(), 1) : unsetenv("TPU_SKIP_MDS_QUERY");
}

TEST_F(StagedTpu, LibtpuGetsJaxsLaunchBarrierIfItKnowsTheFlagAndTheUserHasNotChosen) {
  const auto flags_for = [&](const char* given) {
    setenv("LIBTPU_INIT_ARGS", given, 1);
    std::optional<OpenAccelerator> open(choose(tpu));
    const OpenAccelerator overlapping(choose(tpu));
    open.reset();
    return environment_variable("LIBTPU_INIT_ARGS");
  };
  EXPECT_EQ(flags_for(""), "");  // XLA's CPU plugin does not know it.
  tpu.plugin = machine.faulty_plugin("needs-barrier");
  EXPECT_EQ(flags_for(""), "--xla_tpu_use_enhanced_launch_barrier=true");
  EXPECT_EQ(flags_for("--xla_tpu_use_enhanced_launch_barrier=false"),
            "--xla_tpu_use_enhanced_launch_barrier=false");
  EXPECT_EQ(flags_for("--own=1"), "--own=1 --xla_tpu_use_enhanced_launch_barrier=true");
  EXPECT_EQ(environment_variable("LIBTPU_INIT_ARGS"), "--own=1");
  unsetenv("LIBTPU_INIT_ARGS");
}

TEST(HalfOfATpuHost, DoesNotLockTheOtherHalf) {
  testing::StagedMachine machine;
  machine.add_tpus(8);
  const ScopedEnvironment root("LEVIN_SYSROOT", machine.path());
  const auto allowance_for = [](const char* chips) {
    const ScopedEnvironment selection("TPU_VISIBLE_CHIPS", chips);
    const OpenAccelerator open(
        choose({.kind = AcceleratorKind::tpu, .plugin = pjrt::cpu_plugin_of_build(), .threads = 1}));
    return environment_variable("ALLOW_MULTIPLE_LIBTPU_LOAD");
  };
  EXPECT_EQ(allowance_for("4,5,6,7"), "1");
  EXPECT_EQ(allowance_for("0,1,2,3,4,5,6,7"), std::nullopt);
}

struct Regression {
  Linear layer;

  Loss loss(Step& /*step*/, const Batch& batch) const { return mean(square(layer(batch["x"]) - 1.0)); }
};

class UsersBf16 : public Precision {
 public:
  UsersBf16() : Precision("users-bf16", {.products = DType::bf16}) {}

  void setup() override { variable_.emplace("XLA_USE_BF16", "1"); }
  void teardown() override { variable_.reset(); }

 private:
  std::optional<ScopedEnvironment> variable_;
};

TEST_F(StagedTpu, AUsersPrecisionHasItsVariableFromTheLoadOfThePluginToTeardown) {
  tpu.plugin = machine.faulty_plugin("needs-bf16");
  const Parameters parameters;
  const Regression model{{parameters.root(), 2, 1}};
  const std::vector<Example> batch(4, {.values = {{"x", std::vector<float>{1, 2}}}});
  TrainingStep step(model, SGD{}, {.accelerator = tpu, .precision = std::make_shared<UsersBf16>()});
  for (int i = 0; i < 3; ++i) {
    step(batch);
    EXPECT_EQ(environment_variable("XLA_USE_BF16"), "1");
  }
  step.close();
  EXPECT_EQ(environment_variable("XLA_USE_BF16"), std::nullopt);

  // The plugin does tell, and Levin's own bf16 does not set the variable.
  const testing::StagedMachine elsewhere;
  tpu.plugin = elsewhere.faulty_plugin("needs-bf16");
  EXPECT_THAT(error_from([&] { TrainingStep(model, SGD{}, {.accelerator = tpu}); }),
              HasSubstr("XLA_USE_BF16 is unset"));
}

TEST(Target, NamesBecomeTheVendorsTopologies) {
  EXPECT_EQ(parse_target("tpu:v5e:2x4").topology.name, "v5e:2x4");
  EXPECT_EQ(parse_target("tpu:v5p").topology.name, "v5:2x2x1");
  EXPECT_EQ(parse_target("gpu:h100:8").topology.options.at("topology"), pjrt::Option(std::string("1x1x8")));
}

TEST(Target, WhatAPluginMightAbortOnIsRefusedFirst) {
  for (const char* text : {"tpu", "v5e:2x4", "gpu:v5e", "tpu:v9:2x2", "tpu:v4:2x2", "tpu:v5e:0x4",
                           "tpu:v5e:2x4x", "tpu:v5e:99999x99999", "gpu:h100:-1", "gpu:h100:2:2"}) {
    EXPECT_THAT(error_from<InputError>([&] { parse_target(text); }), HasSubstr("is not a target")) << text;
  }
}

}  // namespace
}  // namespace levin::devices
