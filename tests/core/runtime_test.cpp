#include <gtest/gtest.h>

#include <optional>
#include <set>

#include "core/environment.hpp"
#include "core/machine.hpp"
#include "core/random.hpp"
#include "core/thread_pool.hpp"
#include "levin/environment.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin {
namespace {

using testing::TempDir;

TEST(ScopedEnvironment, CountsItsHoldersAndRestoresWhatWasThere) {
  setenv("LEVIN_TEST_GUARD", "before", 1);
  std::optional<ScopedEnvironment> first(std::in_place, "LEVIN_TEST_GUARD", "1");
  {
    const ScopedEnvironment second("LEVIN_TEST_GUARD", "1");
    EXPECT_THROW(ScopedEnvironment("LEVIN_TEST_GUARD", "2"), InputError);
    first.reset();
    EXPECT_EQ(environment_variable("LEVIN_TEST_GUARD"), "1");
  }
  EXPECT_EQ(environment_variable("LEVIN_TEST_GUARD"), "before");
  unsetenv("LEVIN_TEST_GUARD");
  first.emplace("LEVIN_TEST_GUARD", "1");
  first.reset();
  EXPECT_EQ(environment_variable("LEVIN_TEST_GUARD"), std::nullopt);
}

TEST(ThreadPool, RunsEachTaskOnceAndReportsTheFirstError) {
  ThreadPool pool(4);
  std::vector<int> runs(50);
  for (int loop = 0; loop < 200; ++loop) pool.for_each(50, [&](std::int64_t index, int) { ++runs[index]; });
  EXPECT_EQ(runs, std::vector(50, 200));
  const auto throwing = [](std::int64_t index, int) {
    if (index >= 7) throw Error(std::to_string(index));
  };
  EXPECT_EQ(testing::error_from([&] { pool.for_each(50, throwing); }), "7");
}

TEST(Random, ShufflesAnySizeDifferentlyForEachSeed) {
  for (const std::int64_t size : {1, 2, 17, 1000}) {
    std::set<std::int64_t> places;
    int agreements = 0;
    for (std::int64_t index = 0; index < size; ++index) {
      places.insert(random::shuffled_index(1, index, size));
      agreements += random::shuffled_index(1, index, size) == random::shuffled_index(2, index, size) ? 1 : 0;
    }
    EXPECT_EQ(std::ssize(places), size);
    EXPECT_EQ(*places.rbegin(), size - 1);
    EXPECT_LT(agreements, 6);
  }
}

TEST(Machine, HonoursTheLimitsOfAControlGroupAboveItsOwn) {
  const TempDir root;
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n");
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  const ScopedEnvironment staged("LEVIN_SYSROOT", root.path());
  EXPECT_EQ(available_memory(), 800 * 1024);
  root.write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/memory.current", "3000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 2500\ninactive_file 500\n");
  EXPECT_EQ(usable_cores(), 1);
  EXPECT_EQ(available_memory(), 2500);
}

TEST(Machine, HonoursFirstVersionControlGroups) {
  const TempDir root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/job\n3:memory:/job\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1000\n");
  const ScopedEnvironment staged("LEVIN_SYSROOT", root.path());
  EXPECT_EQ(usable_cores(), 1);
  EXPECT_EQ(available_memory(), 4000);
}

}  // namespace
}  // namespace levin
