// Learns y = 3x + 1 from a hundred points.
#include <iostream>
#include <levin/levin.hpp>

struct Line {
  levin::Scope scope;
  levin::Linear line{scope / "line", 1, 1};

  levin::Loss loss(levin::Step& /*step*/, const levin::Batch& batch) const {
    return mean(square(line(batch["x"]) - batch["y"]));
  }
};

int main() try {
  std::vector<levin::Example> points;
  for (int i = 0; i < 100; ++i) {
    const float x = static_cast<float>(i - 50) / 50;
    points.push_back({.values = {{"x", std::vector{x}}, {"y", std::vector{3 * x + 1}}}});
  }

  levin::Parameters parameters;
  levin::Trainer({.max_epochs = 50, .precision = levin::precision_named("32")})
      .fit(Line{parameters.root()}, levin::SGD{.learning_rate = 0.1}, levin::ExampleList(points));
  std::cout.precision(3);
  std::cout << "y = " << parameters.get("line.weight").item() << "x + " << parameters.get("line.bias").item()
            << '\n';
} catch (const levin::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
