#include "devices/sharing.hpp"

#include <gmock/gmock.h>

#include "levin/environment.hpp"
#include "support/errors.hpp"
#include "support/machines.hpp"

namespace levin::devices {
namespace {

using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr auto kGpu = AcceleratorKind::gpu;
constexpr auto kTpu = AcceleratorKind::tpu;

TEST(Sharing, WorkersThatSeeTheSameGpusDivideThem) {
  const DeviceNames five{"a", "b", "c", "d", "e"};
  EXPECT_THAT(share_of(kGpu, {five}, 0), IsEmpty());
  EXPECT_THAT(share_of(kGpu, {five, five}, 0), ElementsAre(0, 1));
  EXPECT_THAT(share_of(kGpu, {five, five}, 1), ElementsAre(2, 3));
  EXPECT_THAT(share_of(kGpu, {{"a", "b"}, {"c", "d"}, {"a", "b"}, {"c", "d"}}, 3), ElementsAre(1));
}

TEST(Sharing, WorkersWithDevicesOfTheirOwnTakeThemAll) {
  EXPECT_THAT(share_of(kGpu, {{"a"}, {"b"}}, 1), IsEmpty());
  EXPECT_THAT(share_of(kTpu, {{"0", "1"}, {"2", "3"}}, 1), IsEmpty());
}

TEST(Sharing, NoDeviceGoesToTwoWorkers) {
  const auto refusal = [](AcceleratorKind kind, const std::vector<DeviceNames>& on_host) {
    return error_from<InputError>([&] { share_of(kind, on_host, 0); });
  };
  EXPECT_THAT(refusal(kGpu, {{"a"}, {"a"}}), HasSubstr("2 workers on this host see the same 1 GPU;"));
  EXPECT_THAT(refusal(kGpu, {{"a", "b"}, {"b", "c"}}), HasSubstr("have some GPUs in common"));
  EXPECT_THAT(refusal(kTpu, {{"0", "1"}, {"0", "1"}}), HasSubstr("its own TPU_VISIBLE_CHIPS"));
}

TEST(Sharing, ATaskThatHasOnlyItsOwnNodeKnowsItsGpuByThat) {
  testing::StagedMachine machine;
  machine.add_gpus(2);
  const ScopedEnvironment root("LEVIN_SYSROOT", machine.path());
  const ScopedEnvironment first("CUDA_VISIBLE_DEVICES", "0");
  EXPECT_THAT(visible_devices(kGpu), ElementsAre("nvidia0"));
  std::filesystem::remove(machine / "dev/nvidia0");
  EXPECT_THAT(visible_devices(kGpu), ElementsAre("nvidia1"));
}

}  // namespace
}  // namespace levin::devices
