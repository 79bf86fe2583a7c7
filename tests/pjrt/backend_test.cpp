#include "pjrt/backend.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <thread>

#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"
#include "pjrt/background.hpp"
#include "pjrt/stablehlo.hpp"
#include "support/errors.hpp"
#include "support/machines.hpp"
#include "support/trace.hpp"

namespace levin::pjrt {
namespace {

using graph::Program;
using testing::error_from;
using ::testing::HasSubstr;
using ::testing::Not;
using Floats = std::vector<float>;

std::unique_ptr<graph::Backend> open(int devices = 1,
                                     const std::filesystem::path& plugin = cpu_plugin_of_build()) {
  return make_backend({.plugin = plugin, .cpu_devices = devices});
}

graph::BufferPtr upload(graph::Backend& backend, const Array& array) { return backend.upload({&array, 1}); }

std::vector<graph::BufferPtr> run(const graph::Executable& executable,
                                  const std::vector<graph::Buffer*>& inputs) {
  return executable.run(inputs, {});
}

// Returns the sum of a pair, and doubles the pair.
Program doubling() {
  const Tensor pair = graph::input("pair", {DType::f32, {2}});
  return {.inputs = {pair}, .outputs = {sum(pair)}, .updates = {{0, pair * 2.0}}};
}

double sum_after_three_runs(graph::Backend& backend) {
  const auto executable = backend.compile(doubling());
  const auto pair = upload(backend, Floats{1, 2});
  for (int i = 0; i < 3; ++i) run(*executable, {pair.get()});
  return backend.download(*run(*executable, {pair.get()})[0], 0).item();
}

TEST(PjrtBackend, ArraysOfEveryTypeAndRankComeBackAsTheyWent) {
  const auto backend = open();
  EXPECT_EQ(backend->traits().platform, "cpu");
  const Array values(Floats{0, 1, 2, 3, 4, 5}, {1, 2, 3});
  for (const DType dtype : {DType::f32, DType::bf16, DType::i32, DType::u32, DType::boolean}) {
    for (const Array& array : {values.cast(dtype), Array(7.0F).cast(dtype), Array(dtype, {3, 0})}) {
      EXPECT_EQ(backend->download(*upload(*backend, array), 0), array) << to_string(dtype);
    }
  }
}

TEST(PjrtBackend, AnUploadKeepsItsValuesWhenTheArrayIsWrittenToAtOnce) {
  const auto backend = open();
  Array array(DType::f32, {1 << 22});
  const auto buffer = upload(*backend, array);
  array.mutable_values<float>().back() = 1;
  EXPECT_EQ(backend->download(*buffer, 0).values<float>().back(), 0);
}

TEST(PjrtBackend, UpdatesAreInPlaceAndOutputsReadTheOldValues) {
  const auto backend = open();
  EXPECT_EQ(sum_after_three_runs(*backend), 24);

  const Tensor weights = graph::input("weights", {DType::f32, {1000}});
  const auto memory = backend->compile({.inputs = {weights}, .updates = {{0, weights + 1.0}}})->memory();
  EXPECT_EQ(memory.inputs, 4000);
  EXPECT_LT(memory.outputs, 4000);
}

TEST(PjrtBackend, ALargeProductReadsItsWeightAnewAfterAnUpdate) {
  const auto backend = open();
  const Tensor x = graph::input("x", {DType::f32, {128, 1000}});
  const Tensor weight = graph::input("weight", {DType::f32, {1000, 128}});
  const Tensor product = matmul(x, weight);
  // As in training, the update follows from the product, so XLA makes no copy of the weight.
  const auto executable = backend->compile(
      {.inputs = {x, weight}, .outputs = {product}, .updates = {{1, weight * minimum(sum(product), 2.0)}}});
  const auto ones = [&](const Tensor& like) {
    return upload(*backend, Array(Floats(like.size(), 1), like.shape()));
  };
  const auto rows = ones(x);
  const auto weights = ones(weight);
  for (const double expected : {1000, 2000, 4000})
    EXPECT_EQ(backend->download(*run(*executable, {rows.get(), weights.get()})[0], 0).at(0), expected);
}

TEST(PjrtBackend, ConstantsAreExact) {
  const auto backend = open();
  const Array floats(Floats{0.1F, -0.0F, std::numeric_limits<float>::infinity(), 3e38F}, {2, 2});
  const std::vector<Array> arrays{
      floats, floats.cast(DType::bf16), std::vector<std::int32_t>{-1, 7},
      std::vector<std::uint32_t>{0xfffffffeU, 1},
      std::vector<bool>{true, false, false, true, true, false, true, false, true}};
  Program program;
  for (const Array& array : arrays) program.outputs.push_back(constant(array));
  const auto outputs = run(*backend->compile(program), {});
  for (std::size_t i = 0; i < arrays.size(); ++i)
    EXPECT_EQ(backend->download(*outputs[i], 0), arrays[i]) << i;
}

TEST(PjrtBackend, RoundingToBf16AndBackIsNotOptimizedAway) {
  const auto backend = open();
  const Tensor x = graph::input("x", {DType::f32, {}});
  const auto executable =
      backend->compile({.inputs = {x}, .outputs = {cast(cast(x, DType::bf16), DType::f32) - x}});
  const auto input = upload(*backend, 1 + std::ldexp(1.0F, -10));
  EXPECT_EQ(backend->download(*run(*executable, {input.get()})[0], 0).item(), -std::ldexp(1.0, -10));
}

TEST(PjrtBackend, ReplicasHaveTheirOwnDataAndShareSums) {
  const auto backend = open(4);
  ASSERT_EQ(backend->traits().replicas, 4);
  const Tensor x = graph::input("x", {DType::f32, {}});
  const auto executable = backend->compile({.inputs = {x}, .outputs = {graph::all_reduce(x) + x}});
  const auto input = backend->upload(std::vector<Array>{1.0F, 2.0F, 3.0F, 4.0F});

  // Collectives that several threads start must not wait for each other.
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(backend->download(*run(*executable, {input.get()})[0], i % 4).item(), 11 + i % 4);
      }
    });
  }
}

TEST(PjrtBackend, TakesSomeOfTheDevicesButNoMoreThanThereAre) {
  BackendSettings settings{.plugin = cpu_plugin_of_build(), .devices = 2, .cpu_devices = 4};
  EXPECT_EQ(sum_after_three_runs(*make_backend(settings)), 24);
  EXPECT_EQ(make_backend(settings)->traits().replicas, 2);
  settings.devices = 5;
  EXPECT_THAT(error_from<InputError>([&] { make_backend(settings); }), HasSubstr("the cpu plugin has 4"));
}

TEST(PjrtBackend, WrongArgumentsNeverReachThePlugin) {
  const auto backend = open(2);
  const auto executable = backend->compile(doubling());
  EXPECT_THROW(run(*executable, {}), Error);
  EXPECT_THROW(run(*executable, {upload(*backend, Floats{1, 2, 3}).get()}), Error);
  EXPECT_THROW(backend->upload(std::vector<Array>{1.0F, 2.0F, 3.0F}), Error);
  EXPECT_THROW(backend->upload(std::vector<Array>{1.0F, 2}), Error);
}

TEST(PjrtBackend, AProfileHearsOfEachRun) {
  const auto backend = open();
  const auto pair = upload(*backend, Floats{1, 2});
  int runs = 0;
  backend->compile(doubling())->run(std::vector{pair.get()}, [&](auto, auto start, auto end) {
    runs += start <= end;
  });
  EXPECT_EQ(runs, 1);
}

TEST(PjrtBackend, CompilerFlagsReachTheCompiler) {
  const auto compile_with = [](const Options& flags) {
    make_backend({.plugin = cpu_plugin_of_build(), .compiler_flags = flags})->compile(doubling());
  };
  EXPECT_NO_THROW(compile_with({{"xla_gpu_deterministic_ops", true},
                                {"xla_gpu_autotune_level", std::int64_t{0}},
                                {"xla_gpu_cuda_data_dir", std::string("/")}}));
  EXPECT_THAT(error_from([&] { compile_with({{"xla_no_such_flag", true}}); }), HasSubstr("xla_no_such_flag"));
}

TEST(StableHlo, ProductsAreTrulyOf32BitsOrOfBf16With32BitSums) {
  const auto text_for = [](DType dtype) {
    const Tensor x = graph::input("a name\nof two lines", {dtype, {2, 2}});
    return to_stablehlo({.inputs = {x}, .outputs = {graph::product(x, x, false, true)}}, {});
  };
  EXPECT_THAT(text_for(DType::f32), HasSubstr("precision HIGHEST"));
  EXPECT_THAT(text_for(DType::bf16), HasSubstr("(tensor<2x2xbf16>, tensor<2x2xbf16>) -> tensor<2x2xf32>"));
  EXPECT_THAT(text_for(DType::bf16), Not(HasSubstr("HIGHEST")));
  EXPECT_THAT(text_for(DType::f32), Not(HasSubstr("\nof two lines")));
}

// Reshapes between a stream's norms would stall XLA's GPU compiler.
TEST(StableHlo, AResidualStreamKeepsOneShape) {
  const Tensor x = graph::input("x", {DType::f32, {2, 3, 4}});
  const Tensor gain = graph::input("gain", {DType::f32, {4}});
  const auto reshapes_of_stream = [&](int layers) {
    Tensor stream = x;
    for (int i = 0; i < layers; ++i) stream = layer_norm(stream + tanh(stream) * gain, gain, gain, 1e-5);
    const std::string text = to_stablehlo({.inputs = {x, gain}, .outputs = {stream}}, {});
    int count = 0;
    for (auto at = text.find("2x3x4"); at != std::string::npos; at = text.find("2x3x4", at + 1)) ++count;
    return count;
  };
  EXPECT_EQ(reshapes_of_stream(5), reshapes_of_stream(1));
}

Program attending(const AttentionOptions& options, std::int64_t width = 8) {
  const Tensor x = graph::input("x", {DType::f32, {1, 4, width}});
  return Program{.inputs = {x}, .outputs = {attention(x, x, x, options)}}.rewritten(graph::use_bf16_products);
}

TEST(StableHlo, AttentionGoesToCudnnOnlyWhereItsKernelServesAndResumes) {
  const auto calls_cudnn = [](const Program& program) {
    return to_stablehlo(program, {.has_flash_attention = true}).find("__cudnn$fmha") != std::string::npos;
  };
  EXPECT_TRUE(calls_cudnn(attending({.window = 1, .rotary_base = 100})));
  EXPECT_FALSE(calls_cudnn(attending({.dropout = 0.1, .seed = 1U})));
  EXPECT_FALSE(calls_cudnn(attending({.bias = full({1, 3}, 1)})));
  EXPECT_FALSE(calls_cudnn(attending({}, 12)));
  EXPECT_THAT(to_stablehlo(attending({}), {}), Not(HasSubstr("cudnn")));
}

TEST(PjrtBackend, WhereCudnnIsRefusedTheDecompositionServes) {
  const auto backend = make_backend({.plugin = cpu_plugin_of_build(), .tries_cudnn = true});
  const Array twos(Floats(32, 2), {1, 4, 8});
  const auto executable = backend->compile(attending({}));
  EXPECT_EQ(backend->download(*run(*executable, {upload(*backend, twos).get()})[0], 0), twos);
  EXPECT_THAT(executable->refusal_of_flash_attention(), HasSubstr("cudnn"));
}

class FaultyPlugin : public ::testing::Test {
 protected:
  std::unique_ptr<graph::Backend> open_with(const std::string& fault) {
    return open(1, machine.faulty_plugin(fault));
  }

  testing::StagedMachine machine;
};

TEST_F(FaultyPlugin, AFileThatIsNoPluginIsRefusedByName) {
  EXPECT_THAT(error_from<InputError>([&] { open(1, machine.write("notes.so", "text")); }),
              HasSubstr("notes.so"));
  EXPECT_THAT(error_from<InputError>([&] { open_with("incompatible"); }), HasSubstr("has version 1."));
}

TEST_F(FaultyPlugin, ANewerOneGetsStructsOfItsOwnLength) {
  EXPECT_EQ(sum_after_three_runs(*open_with("newer")), 24);
}

TEST_F(FaultyPlugin, AnOlderOneIsNotAskedForWhatItLacks) {
  const auto backend = open_with("older");
  EXPECT_EQ(sum_after_three_runs(*backend), 24);
  EXPECT_EQ(backend->compile(doubling())->memory().inputs, 8);
  EXPECT_THAT(error_from([&] { make_compiler({.plugin = machine.faulty_plugin("older")}); }),
              HasSubstr("Install a newer one"));
}

TEST_F(FaultyPlugin, LackOfMemoryComesWithItsRemedy) {
  const std::string message = error_from<OutOfMemory>([&] { open_with("full")->compile(doubling()); });
  EXPECT_THAT(message, HasSubstr("`update.accumulate`"));
  EXPECT_THAT(message, HasSubstr("Used 17G of 16G"));
}

TEST_F(FaultyPlugin, ACompileInTheBackgroundThrowsToEachWhoTakesIt) {
  const auto compilation = open_with("full")->start_compile(doubling());
  EXPECT_THROW(compilation->take(), OutOfMemory);
  EXPECT_THROW(compilation->take(), OutOfMemory);
}

TEST(PjrtBackendDeathTest, AProcessMayExitDuringACompile) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_during_compile = [] {
    Tensor x = graph::input("x", {DType::f32, {64, 64}});
    Program program{.inputs = {x}};
    for (int i = 0; i < 40; ++i) x = softmax(matmul(x, x) + static_cast<double>(i));
    program.outputs = {x};
    open()->compile(doubling());
    auto compilation = open()->start_compile(program);
    while (!is_compiling()) std::this_thread::yield();
    compilation.reset();
    std::exit(7);
  };
  EXPECT_EXIT(exit_during_compile(), ::testing::ExitedWithCode(7), "");
}

TEST_F(FaultyPlugin, ARunOfAnotherProgramLeavesAProgramsLaunchIdsAsTheyWere) {
  const auto backend = open_with("traces");
  const auto pair = upload(*backend, Floats{1, 2});
  run(*backend->compile(doubling()), {pair.get()});
  run(*backend->compile({.outputs = {arange(3)}}), {});
  run(*backend->compile(doubling()), {pair.get()});
  auto calls = testing::read_trace(machine.faulty_plugin("traces"));
  std::erase_if(calls, [](const testing::TracedCall& call) { return call.event != "queue"; });
  ASSERT_EQ(calls.size(), 3);
  EXPECT_NE(calls[0].launch_id, 0);
  EXPECT_GT(std::abs(calls[1].launch_id - calls[0].launch_id), 2);
  EXPECT_EQ(calls[2].launch_id, calls[0].launch_id + 1);
}

TEST_F(FaultyPlugin, AnErrorOnTheDeviceReachesTheHost) {
  EXPECT_THAT(error_from([&] { sum_after_three_runs(*open_with("halts")); }), HasSubstr("the core halted"));
}

}  // namespace
}  // namespace levin::pjrt
