// Learns Fashion-MNIST, or MNIST, from the four unpacked IDX files in a folder.
#include <fstream>
#include <iostream>
#include <levin/levin.hpp>

struct Classifier {
  levin::Scope scope;
  levin::Conv2d first{scope / "first", 1, 32, 3, {.padding = 1}};
  levin::Conv2d second{scope / "second", 32, 64, 3, {.padding = 1}};
  levin::Linear hidden{scope / "hidden", 64 * 7 * 7, 128};
  levin::Linear head{scope / "head", 128, 10};

  levin::Loss loss(levin::Step& step, const levin::Batch& batch) const {
    auto x = max_pool2d(relu(first(batch["image"] / 255)), 2);  // [examples, 32, 14, 14]
    x = max_pool2d(relu(second(x)), 2);                         // [examples, 64, 7, 7]
    const auto logits = head(dropout(step, scope / "dropout", relu(hidden(flatten(x))), 0.3));
    step.log("accuracy", mean(equal(argmax(logits), batch["label"])));
    return mean(cross_entropy(logits, batch["label"]));
  }
};

levin::ExampleList read_images(const std::string& prefix) {
  std::ifstream images(prefix + "-images-idx3-ubyte"), labels(prefix + "-labels-idx1-ubyte");
  if (!images.ignore(16) || !labels.ignore(8)) throw levin::InputError("cannot read " + prefix + "-*-ubyte");
  std::vector<levin::Example> all;
  for (std::vector<unsigned char> pixels(28 * 28);
       images.read(reinterpret_cast<char*>(pixels.data()), 784);) {
    const levin::Array image(std::vector<float>(pixels.begin(), pixels.end()), {1, 28, 28});
    all.push_back({.values = {{"image", image}, {"label", labels.get()}}});
  }
  return levin::ExampleList(std::move(all));
}

int main(int argc, char** argv) try {
  if (argc < 2) throw levin::InputError("usage: images FOLDER");
  const auto train = read_images(argv[1] + std::string("/train")),
             test = read_images(argv[1] + std::string("/t10k"));
  levin::Parameters parameters;
  const Classifier model{parameters.root()};
  const levin::Trainer trainer({.max_epochs = 6,
                                .batch_size = 128,
                                .schedule = levin::cosine_schedule(0.05),
                                .log_every = 200,
                                .callbacks = {levin::show_progress(std::cerr)}});
  trainer.fit(model, levin::AdamW{.learning_rate = 3e-3}, train);
  std::cout << "accuracy " << trainer.test(model, test).metrics.at("accuracy") << '\n';
} catch (const levin::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
