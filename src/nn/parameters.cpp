#include "levin/parameters.hpp"

#include <mutex>
#include <utility>

#include "core/fail.hpp"
#include "formats/safetensors.hpp"
#include "graph/node.hpp"
#include "nn/parameter.hpp"

namespace levin {

struct nn::Registry {
  std::uint64_t seed = 0;
  std::mutex mutex;
  std::map<std::string, Tensor, std::less<>> tensors;
  std::vector<ParameterPtr> in_order;

  std::vector<ParameterPtr> all() {
    const std::lock_guard lock(mutex);
    return in_order;
  }

  ParameterPtr find(std::string_view name) {
    const std::lock_guard lock(mutex);
    const auto found = tensors.find(name);
    return found == tensors.end() ? nullptr : parameter_of(found->second);
  }

  ParameterPtr at(std::string_view name) {
    ParameterPtr parameter = find(name);
    if (!parameter) refuse("there is no parameter {}: Parameters::names() lists those there are", name);
    return parameter;
  }
};

Scope::Scope(std::shared_ptr<nn::Registry> registry, std::string path)
    : registry_(std::move(registry)), path_(std::move(path)) {}

Scope Scope::operator/(std::string_view name) const {
  if (name.empty()) refuse("a scope or parameter below \"{}\" has an empty name", path_);
  return {registry_, path_.empty() ? std::string(name) : fmt::format("{}.{}", path_, name)};
}

Tensor Scope::parameter(std::string_view name, const Shape& shape, Init init) const {
  const std::string path = (*this / name).path();
  if (element_count(shape) == 0) refuse("the parameter {} of shape {} has no values", path, to_string(shape));

  const std::lock_guard lock(registry_->mutex);
  if (const auto found = registry_->tensors.find(path); found != registry_->tensors.end()) {
    if (found->second.shape() != shape) {
      refuse("the parameter {} is asked for as {} and as {}: give each layer its own scope", path,
             to_string(found->second.shape()), to_string(shape));
    }
    return found->second;
  }
  auto parameter = std::make_shared<nn::Parameter>(path, shape, init, registry_->seed);
  registry_->in_order.push_back(parameter);
  return registry_->tensors[path] = graph::input(path, {DType::f32, shape}, std::move(parameter));
}

Parameters::Parameters(std::uint64_t seed) : registry_(std::make_shared<nn::Registry>()) {
  registry_->seed = seed;
}

Scope Parameters::root() const { return {registry_, ""}; }

std::vector<std::string> Parameters::names() const {
  std::vector<std::string> names;
  for (const auto& parameter : registry_->all()) names.push_back(parameter->name());
  return names;
}

bool Parameters::contains(std::string_view name) const { return registry_->find(name) != nullptr; }

Shape Parameters::shape(std::string_view name) const { return registry_->at(name)->shape(); }

std::int64_t Parameters::count() const {
  std::int64_t count = 0;
  for (const auto& parameter : registry_->all()) count += element_count(parameter->shape());
  return count;
}

Array Parameters::get(std::string_view name) const { return registry_->at(name)->get(); }

NamedArrays Parameters::get_all() const {
  NamedArrays arrays;
  for (const auto& parameter : registry_->all()) arrays.emplace(parameter->name(), parameter->get());
  return arrays;
}

void Parameters::set(std::string_view name, const Array& values) { registry_->at(name)->set(values); }

void Parameters::freeze(std::string_view pattern, bool frozen) {
  bool any = false;
  for (const auto& parameter : registry_->all()) {
    if (!nn::matches(pattern, parameter->name())) continue;
    parameter->set_frozen(frozen);
    any = true;
  }
  if (!any) refuse("no parameter matches \"{}\": Parameters::names() lists those there are", pattern);
}

void Parameters::save(const std::filesystem::path& file) const {
  // transformers refuses a file that does not name the framework whose layouts it has.
  formats::write_safetensors(file, {.tensors = get_all(), .metadata = {{"format", "pt"}}});
}

LoadReport Parameters::load(const std::filesystem::path& file) {
  const formats::Safetensors contents = formats::read_safetensors(file);
  try {
    return set_all(contents.tensors);
  } catch (const InputError& error) {
    refuse("{} is of another model: {}", file.string(), error.what());
  }
}

LoadReport Parameters::set_all(const NamedArrays& tensors) {
  LoadReport report;
  for (const auto& [name, values] : tensors) {
    if (const auto parameter = registry_->find(name)) {
      parameter->check(values);
    } else {
      report.unused.push_back(name);
    }
  }
  if (!tensors.empty() && report.unused.size() == tensors.size()) {
    const std::vector<std::string> own = names();
    refuse("no parameter is named after any of the tensors, such as {}: {}", report.unused.front(),
           own.empty() ? "build the model first" : "the parameters are such as " + own.front());
  }
  for (const auto& parameter : registry_->all()) {
    if (const auto found = tensors.find(parameter->name()); found != tensors.end()) {
      parameter->set(found->second);
    } else {
      report.newly_made.push_back(parameter->name());
    }
  }
  return report;
}

}  // namespace levin
