// A generative adversarial network learns to draw numbers like its data, which have the mean 4.
#include <iostream>
#include <levin/levin.hpp>
#include <random>

struct Network {
  levin::Scope scope;
  levin::Linear hidden{scope / "hidden", 1, 32};
  levin::Linear head{scope / "head", 32, 1};

  levin::Tensor operator()(const levin::Tensor& x) const { return head(leaky_relu(hidden(x), 0.2)); }
};

struct Gan {
  levin::Scope scope;
  Network generator{scope / "generator"}, discriminator{scope / "discriminator"};

  levin::Loss loss(levin::Step& step, const levin::Batch& batch) const {
    const auto fake = generator(normal_like(batch.zeros({1}), step.seed(scope / "noise")));
    const auto on_fake = discriminator(fake), on_real = discriminator(batch["x"]);  // High means real.
    const levin::Loss to_detect = mean(softplus(-on_real)) + mean(softplus(on_fake));
    const levin::Loss to_fool = mean(softplus(-on_fake));
    step.log("discriminator_loss", to_detect);
    step.log("generator_loss", to_fool);
    step.log("generated_mean", mean(fake));
    return to_detect + to_fool;
  }
};

int main(int argc, char** argv) try {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(4, 1);
  std::vector<levin::Example> numbers(4096);
  for (levin::Example& number : numbers) number.values["x"] = std::vector{normal(random)};
  const levin::ExampleList data(numbers);

  levin::Parameters parameters;
  const Gan gan{parameters.root()};
  const levin::Adam adam{.learning_rate = 2e-3, .beta1 = 0.5};
  const auto optimizers = levin::combine_optimizers(
      {{"discriminator", adam, "discriminator_loss"}, {"generator", adam, "generator_loss"}});
  const levin::Trainer trainer({.max_steps = 2000,
                                .batch_size = 128,
                                .schedule = levin::linear_schedule(),
                                .output = argc > 1 ? argv[1] : "",
                                .handle_signals = true});
  if (!is_complete(trainer.fit(gan, optimizers, data))) return 1;
  std::cout << "mean " << trainer.test(gan, data).metrics.at("generated_mean") << '\n';
} catch (const levin::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
