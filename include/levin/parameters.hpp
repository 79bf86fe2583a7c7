#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::nn {
struct Registry;
}

#pragma GCC visibility push(default)

namespace levin {

using NamedArrays = std::map<std::string, Array>;

/// How a parameter's first values are made. They depend only on this, the seed and the parameter's path.
struct Init {
  enum class Kind : std::uint8_t { constant, uniform, truncated_normal };

  static Init zeros() { return {Kind::constant, 0}; }
  static Init ones() { return {Kind::constant, 1}; }
  /// Between -bound and bound.
  static Init uniform(double bound) { return {Kind::uniform, bound}; }
  /// A normal distribution with this deviation, less what lies beyond two deviations.
  static Init truncated_normal(double deviation) { return {Kind::truncated_normal, deviation}; }

  Kind kind = Kind::constant;
  double scale = 0;
};

/// A place in the tree of a model's parameters. It also names a site that draws random numbers.
class Scope {
 public:
  Scope operator/(std::string_view name) const;
  Scope operator/(std::int64_t index) const { return *this / std::to_string(index); }

  /// The names from the root, joined by dots.
  const std::string& path() const { return path_; }

  /// The `f32` parameter below this scope, which is made if it is new. Asking again gives the same one.
  Tensor parameter(std::string_view name, const Shape& shape, Init init) const;

 private:
  friend class Parameters;
  Scope(std::shared_ptr<nn::Registry> registry, std::string path);

  std::shared_ptr<nn::Registry> registry_;
  std::string path_;
};

struct LoadReport {
  std::vector<std::string> unused;      ///< Tensors that no parameter is named after.
  std::vector<std::string> newly_made;  ///< Parameters that had no tensor, and keep their values.
};

/// The values of a model, by path. Scopes and layers stay valid when this is moved or gone. Threads may
/// share it, and it gives the current values during a run too.
class Parameters {
 public:
  explicit Parameters(std::uint64_t seed = 0);
  Parameters(Parameters&&) = default;
  Parameters& operator=(Parameters&&) = default;

  Scope root() const;

  /// In the order in which they were made.
  std::vector<std::string> names() const;
  bool contains(std::string_view name) const;
  Shape shape(std::string_view name) const;

  /// The number of values in all parameters.
  std::int64_t count() const;

  Array get(std::string_view name) const;
  NamedArrays get_all() const;

  /// Takes `f32` or `bf16` values of the parameter's shape.
  void set(std::string_view name, const Array& values);

  /// Keeps the runs that start from now on from training the parameters that `pattern` matches, and throws if
  /// there are none. A pattern is a path, in which `*` stands for any text, and covers all below it.
  void freeze(std::string_view pattern, bool frozen = true);

  /// Writes a safetensors file, atomically.
  void save(const std::filesystem::path& file) const;

  /// Sets the parameters that are among the tensors, so build the model first. If a shape differs or no name
  /// matches, it throws and sets none.
  LoadReport load(const std::filesystem::path& file);
  LoadReport set_all(const NamedArrays& tensors);

 private:
  std::shared_ptr<nn::Registry> registry_;
};

}  // namespace levin

#pragma GCC visibility pop
