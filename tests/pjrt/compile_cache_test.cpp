#include "pjrt/compile_cache.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "core/files.hpp"
#include "levin/ops.hpp"
#include "pjrt/backend.hpp"
#include "support/machines.hpp"

namespace levin::pjrt {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  fs::path entry(const std::string& key) const { return machine / (key + ".levin-program"); }

  // How many compiles it takes to add `amount` to 1, rightly.
  static std::int64_t compiles_to_add(double amount, const BackendSettings& with) {
    const std::int64_t before = compile_counts().compiled;
    const auto backend = make_backend(with);
    const Tensor x = graph::input("x", {DType::f32, {}});
    const auto executable = backend->start_compile({.inputs = {x}, .outputs = {x + amount}})->take();
    const Array one(1.0F);
    const auto input = backend->upload({&one, 1});
    EXPECT_EQ(backend->download(*executable->run(std::vector{input.get()}, {})[0], 0).item(), 1 + amount);
    return compile_counts().compiled - before;
  }

  testing::StagedMachine machine;
  CompileCache cache{machine.path(), 1 << 24};
  BackendSettings settings{.plugin = cpu_plugin_of_build(), .cache = cache};
};

TEST_F(Cache, AnEntryThatIsDamagedOrRenamedIsAbsent) {
  cache.keep("a", "a program");
  EXPECT_EQ(cache.find("a"), "a program");
  const std::string whole = read_file(entry("a"));
  write_file(entry("b"), whole);
  EXPECT_EQ(cache.find("b"), std::nullopt);
  for (std::size_t place = 0; place < whole.size(); ++place) {
    for (const std::string& damaged : {whole.substr(0, place), std::string(whole).replace(place, 1, "~")}) {
      write_file(entry("a"), damaged);
      EXPECT_EQ(cache.find("a"), std::nullopt) << damaged;
    }
  }
  cache.keep("a", "again");
  EXPECT_EQ(cache.find("a"), "again");
}

TEST_F(Cache, BeyondItsLimitTheLongestUnusedGoAndOtherFilesStay) {
  cache.most_bytes = 3500;
  const std::string program(1000, 'x');
  machine.write("notes.txt", std::string(9000, 'x'));
  for (const char* key : {"a", "b", "c"}) cache.keep(key, program);
  EXPECT_TRUE(cache.find("a"));
  cache.keep("d", program);
  cache.keep("too large", std::string(4000, 'x'));
  for (const char* key : {"a", "c", "d"}) EXPECT_TRUE(cache.find(key)) << key;
  for (const char* key : {"b", "too large"}) EXPECT_FALSE(exists(entry(key))) << key;
  EXPECT_TRUE(exists(machine / "notes.txt"));
}

TEST_F(Cache, WritersOfOneEntryLeaveOneWholeProgram) {
  const auto program_of = [](char letter) { return std::string(300'000, letter); };
  cache.keep("a", program_of('x'));
  std::vector<std::jthread> writers;
  for (const char letter : {'x', 'y', 'z'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 10; ++i) {
        cache.keep("a", program_of(letter));
        const std::string found = cache.find("a").value_or("?");
        EXPECT_TRUE(found == program_of(found[0]));
      }
    });
  }
}

TEST_F(Cache, AFolderThatCannotBeUsedOnlyCostsTheCompile) {
  settings.cache.folder = machine.write("file", "") / "below";
  EXPECT_EQ(compiles_to_add(2, settings), 1);
  EXPECT_EQ(compiles_to_add(2, settings), 1);
}

TEST_F(Cache, AProgramIsCompiledOnceForItsOptionsPluginAndDevices) {
  EXPECT_EQ(compiles_to_add(2, settings), 1);
  EXPECT_EQ(compiles_to_add(2, settings), 0);
  EXPECT_EQ(compiles_to_add(3, settings), 1);
  std::vector others(4, settings);
  others[0].compiler_flags = {{"xla_gpu_deterministic_ops", true}};
  others[1].plugin = machine.faulty_plugin("none");
  others[2].cpu_devices = 2;
  others[3].cpu_threads = 2;
  for (const BackendSettings& other : others) EXPECT_EQ(compiles_to_add(2, other), 1);
  for (const BackendSettings& other : others) EXPECT_EQ(compiles_to_add(2, other), 0);
}

TEST_F(Cache, AnEntryThatThePluginRefusesIsCompiledAgain) {
  settings.plugin = machine.faulty_plugin("forgets");
  EXPECT_EQ(compiles_to_add(2, settings), 1);
  EXPECT_EQ(compiles_to_add(2, settings), 1);
}

}  // namespace
}  // namespace levin::pjrt
