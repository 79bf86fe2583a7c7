// Levin as a contender of images.py. It prints its version, then trains some steps for each line it reads.

#include <array>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "levin/error.hpp"
#include "levin/layers.hpp"
#include "levin/run.hpp"
#include "levin/version.hpp"

namespace {

// That of examples/images.cpp, with batch norm if asked.
struct Network {
  levin::Scope scope;
  bool normalizes;
  levin::Conv2d first{scope / "first", 1, 32, 3, {.padding = 1, .bias = !normalizes}};
  levin::Conv2d second{scope / "second", 32, 64, 3, {.padding = 1, .bias = !normalizes}};
  std::array<levin::BatchNorm, 2> norms{{{scope / "norm1", 32}, {scope / "norm2", 64}}};
  levin::Linear hidden{scope / "hidden", 64 * 7 * 7, 128};
  levin::Linear head{scope / "head", 128, 10};

  levin::Loss loss(levin::Step& step, const levin::Batch& batch) const {
    const auto finish = [&](int layer, const levin::Tensor& x) {
      return max_pool2d(relu(normalizes ? norms[layer](step, x) : x), 2);
    };
    const auto x = finish(1, second(finish(0, first(batch["image"]))));
    return mean(cross_entropy(head(dropout(step, scope, relu(hidden(flatten(x))), 0.3)), batch["label"]));
  }
};

std::vector<levin::Example> random_images(int count) {
  std::mt19937 random(0);
  std::vector<levin::Example> batch(count);
  for (int i = 0; i < count; ++i) {
    std::vector<float> pixels(28 * 28);
    for (float& pixel : pixels) pixel = std::uniform_real_distribution<float>()(random);
    batch[i].values = {{"image", levin::Array(pixels, {1, 28, 28})}, {"label", i % 10}};
  }
  return batch;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw levin::InputError("usage: levin_image_step plain|normalized PRECISION BATCH STEPS");
  const std::vector<levin::Example> batch = random_images(std::stoi(argv[3]));
  const levin::Parameters parameters;
  levin::TrainingStep step(Network{parameters.root(), argv[1] == std::string("normalized")}, levin::AdamW{},
                           {{.kind = levin::AcceleratorKind::cpu}, levin::precision_named(argv[2])});
  std::cout << "Levin " << levin::version() << '\n' << std::flush;
  for (std::string request; std::getline(std::cin, request);) {
    for (int done = 0; done < std::stoi(argv[4]); ++done) step(batch);
    std::cout << step.metrics().at("loss") << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
