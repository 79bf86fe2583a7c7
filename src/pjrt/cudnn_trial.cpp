#include "pjrt/cudnn_trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.hpp"
#include "graph/gradient.hpp"
#include "graph/rewrite.hpp"
#include "levin/ops.hpp"
#include "pjrt/backend.hpp"

namespace levin::pjrt {
namespace {

constexpr std::int64_t kRows = 2;
constexpr std::int64_t kLength = 320;
constexpr int kHeads = 2;
constexpr std::int64_t kHeadWidth = 64;

// With the window, a row is cut into blocks that have more keys than queries.
constexpr std::array kWindows{0, 24};
constexpr std::array kResults{"result", "gradient by the queries", "gradient by the keys",
                              "gradient by the values"};

// Of the length of a whole result. Rounding to `bf16` moves that by about 0.004.
constexpr double kTolerance = 0.02;

// Numbers that `bf16` holds exactly, so that both forms get the same.
Array random_tokens(std::uint64_t seed) {
  Array array(DType::f32, {kRows, kLength, kHeads * kHeadWidth});
  std::uint64_t index = 0;
  for (float& value : array.mutable_values<float>())
    value = static_cast<float>(random::draw64(seed, index++) % 193) / 64 - 1.5F;
  return array;
}

// The first row has three texts and padding, and the second has one text.
Array packed_segments() {
  std::vector<std::int32_t> segments(kRows * kLength, 4);
  for (int token = 0; token < kLength; ++token)
    segments[token] = token < 70 ? 1 : token < 120 ? 2 : token < 300 ? 3 : 0;
  return {segments, {kRows, kLength}};
}

// The inputs are the queries, keys, values, cotangent and segments. The first half of the outputs is for
// cuDNN, and the second half is the same in the plain form.
graph::Program trial_program(const std::vector<Array>& arrays) {
  graph::Program program;
  for (const Array& array : arrays)
    program.inputs.push_back(graph::input("", {array.dtype(), array.shape()}));
  const std::vector<Tensor>& in = program.inputs;
  std::vector<Tensor> results;
  for (const int window : kWindows) {
    const Tensor y = attention(in[0], in[1], in[2], {.heads = kHeads, .segments = in[4], .window = window});
    results.push_back(y);
    std::ranges::copy(graph::gradients(sum(y * in[3]), std::span(in).first(3)), std::back_inserter(results));
  }
  program.outputs = graph::use_bf16_products(results);
  std::ranges::copy(results, std::back_inserter(program.outputs));
  return program;
}

double relative_distance(std::span<const float> found, std::span<const float> expected) {
  double distance = 0;
  double length = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    distance += std::pow(found[i] - expected[i], 2);
    length += std::pow(expected[i], 2);
  }
  return std::sqrt(distance / length);
}

}  // namespace

std::string try_cudnn_attention(graph::Backend& backend, const CompileWithCudnn& compile) try {
  const std::vector arrays{random_tokens(1), random_tokens(2), random_tokens(3), random_tokens(4),
                           packed_segments()};
  const std::unique_ptr<graph::Executable> executable = compile(trial_program(arrays));
  std::vector<graph::BufferPtr> buffers;
  std::vector<graph::Buffer*> arguments;
  arguments.reserve(arrays.size());
  for (const Array& array : arrays)
    arguments.push_back(buffers.emplace_back(backend.upload({&array, 1})).get());
  const std::vector<graph::BufferPtr> outputs = executable->run(arguments, {});

  const std::size_t half = outputs.size() / 2;
  for (int replica = 0; replica < backend.traits().local_replicas(); ++replica) {
    for (std::size_t i = 0; i < half; ++i) {
      const Array found = backend.download(*outputs[i], replica);
      const Array expected = backend.download(*outputs[half + i], replica);
      const double distance = relative_distance(found.values<float>(), expected.values<float>());
      if (!(distance <= kTolerance)) {
        return fmt::format("in a trial, cuDNN's {} differed from the plain form's by {:.0f}%",
                           kResults[i % kResults.size()], 100 * distance);
      }
    }
  }
  return {};
} catch (const OutOfMemory&) {
  throw;
} catch (const Error& error) {
  const std::string_view message = error.what();
  return fmt::format("a trial of cuDNN's kernel failed: {}", message.substr(0, message.find('\n')));
}

}  // namespace levin::pjrt
