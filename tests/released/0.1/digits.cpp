// Learns four fifths of the digits in two unpacked IDX files (MNIST's format), and is scored on the rest.
#include <fstream>
#include <iostream>
#include <levin/levin.hpp>

struct Classifier {
  levin::Scope scope;
  levin::Linear hidden{scope / "hidden", 28 * 28, 256};
  levin::Linear head{scope / "head", 256, 10};

  levin::Loss loss(levin::Step& step, const levin::Batch& batch) const {
    const auto logits = head(dropout(step, scope / "dropout", relu(hidden(batch["image"] / 255)), 0.2));
    step.log("accuracy", mean(equal(argmax(logits), batch["label"])));
    return mean(cross_entropy(logits, batch["label"]));
  }
};

std::vector<levin::Example> read_digits(std::ifstream images, std::ifstream labels) {
  images.ignore(16);  // The headers.
  labels.ignore(8);
  std::vector<levin::Example> digits;
  std::vector<unsigned char> pixels(28 * 28);
  while (images.read(reinterpret_cast<char*>(pixels.data()), std::ssize(pixels)) && labels.peek() != EOF) {
    const std::vector<float> image(pixels.begin(), pixels.end());
    digits.push_back({.values = {{"image", image}, {"label", labels.get()}}});
  }
  return digits;
}

int main(int argc, char** argv) try {
  if (argc < 3) throw levin::InputError("usage: digits IMAGES LABELS [OUTPUT_FOLDER]");
  const auto digits = read_digits(std::ifstream(argv[1]), std::ifstream(argv[2]));
  const auto split = digits.begin() + std::ssize(digits) * 4 / 5;
  const levin::ExampleList train({digits.begin(), split}), held_out({split, digits.end()});

  levin::Parameters parameters;
  const Classifier model{parameters.root()};
  const levin::Trainer trainer({.max_epochs = 10,
                                .schedule = levin::cosine_schedule(),
                                .log_every = 125,
                                .output = argc > 3 ? argv[3] : "",
                                .callbacks = {levin::show_progress(std::cerr)}});
  const auto result = trainer.fit(model, levin::AdamW{.learning_rate = 3e-3}, train, held_out);
  std::cout << "accuracy " << result.metrics.at("val_accuracy") << " on " << held_out.size() << " digits\n";
} catch (const levin::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
