#include "train/step/slots.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <mutex>
#include <numeric>
#include <utility>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "train/step/shards.hpp"

namespace levin::train {
namespace {

constexpr const char* kOwnWeights = "optimizer/own weights/";  // and the path

std::string weight_slot(const std::string& path) { return std::string(slot::kWeights) + path; }
std::string average_slot(const std::string& path) { return std::string(slot::kAverage) + path; }

}  // namespace

Slots::~Slots() {
  try {
    give_back();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a parameter that was lost says so when it is next read
  }
}

graph::BufferPtr Slots::upload(const Array& values, DType dtype) const {
  const Array stored = values.cast(dtype);
  return backend_->upload({&stored, 1});
}

graph::BufferPtr Slots::upload_parts(const Array& values, const graph::Type& part) const {
  const graph::BackendTraits& traits = backend_->traits();
  const Array stored = values.cast(part.dtype);
  const std::span<const std::byte> bytes = stored.bytes();
  std::vector<Array> parts;
  for (int local = 0; local < traits.local_replicas(); ++local) {
    const std::span<std::byte> own = parts.emplace_back(part.dtype, part.shape).mutable_bytes();
    const auto rest =
        bytes.subspan(std::min(bytes.size(), (traits.first_local_replica() + local) * own.size()));
    std::ranges::copy(rest.first(std::min(rest.size(), own.size())), own.begin());
  }
  return backend_->upload(parts);
}

Array Slots::download_whole(const Slot& slot) const {
  if (!slot.is_sharded) return backend_->download(*slot.buffer, 0);
  auto& gatherer = gatherers_[{slot.whole.dtype, slot.whole.shape}];
  if (!gatherer) {
    const Tensor part = graph::input("part", slot.buffer->type());
    const Tensor whole = from_parts(graph::all_gather(part, backend_->traits().replicas), slot.whole.shape);
    gatherer = backend_->compile({{part}, {cast(whole, slot.whole.dtype)}});
  }
  return backend_->download(*gatherer->run(std::array{slot.buffer.get()}, {}).front(), 0);
}

void Slots::assign(Slot& slot, const Array& values) const {
  const graph::Type part{slot.whole.dtype, {1, part_length(slot.whole.shape, backend_->traits().replicas)}};
  slot.buffer = slot.is_sharded ? upload_parts(values, part) : upload(values, slot.whole.dtype);
  slot.gathered.reset();
}

// With its adapter merged in. The model's parameter is to have the average, if there is one.
Array Slots::result_of(const std::string& path, bool averaged) const {
  const Slot& own = slots_.at(weight_slot(path));
  Array values =
      download_whole(averaged && contains(average_slot(path)) ? slots_.at(average_slot(path)) : own);
  if (!own.weight.has_adapter || !contains(weight_slot(Adapter::up_name(path)))) return values;
  return merged(std::move(values), result_of(Adapter::down_name(path), averaged),
                result_of(Adapter::up_name(path), averaged));
}

Array Slots::weight_in_training(nn::Parameter& parameter) const {
  if (!contains(weight_slot(parameter.name()))) return parameter.get();
  const std::shared_lock lock(mutex_);
  return result_of(parameter.name(), false).cast(DType::f32);
}

void Slots::set_result(const std::string& path, const Array& values) {
  for (const std::string& name : {weight_slot(path), average_slot(path)}) {
    if (contains(name)) assign(slots_.at(name), values);
  }
  const auto up = slots_.find(weight_slot(Adapter::up_name(path)));
  if (up != slots_.end()) set_result(Adapter::up_name(path), Array(DType::f32, up->second.whole.shape));
}

nn::Parameter::Loan Slots::loan_of(Slot& slot) {
  const std::string& path = slot.weight.parameter->name();
  return {.read =
              [this, &slot, path] {
                const std::shared_lock lock(mutex_);
                if (slot.gathered) return *slot.gathered;
                if (slot.is_sharded && backend_->traits().hosts > 1) {
                  refuse(
                      "{} is divided among the workers until the run ends: before that, all of them must ask "
                      "Run::weights for it",
                      path);
                }
                return result_of(path);
              },
          .write =
              [this, path](const Array& values) {
                const std::lock_guard lock(mutex_);
                set_result(path, values);
              }};
}

graph::BufferPtr Slots::first_contents(const std::string& name, const graph::Type& type,
                                       const Weight* weight) const {
  if (weight != nullptr) return upload(weight->parameter->get(), type.dtype);
  if (name == slot::kReplica) {
    std::vector<std::int32_t> numbers(backend_->traits().replicas);
    std::iota(numbers.begin(), numbers.end(), 0);
    return upload_parts(numbers, type);
  }
  if (!name.starts_with(slot::kAverage)) return upload(Array(type.dtype, type.shape), type.dtype);
  const std::shared_lock lock(mutex_);
  const Slot& own = slots_.at(weight_slot(name.substr(slot::kAverage.size())));
  std::vector<Array> copies(backend_->traits().local_replicas());
  for (int local = 0; local < std::ssize(copies); ++local)
    copies[local] = backend_->download(*own.buffer, local).cast(type.dtype);
  return backend_->upload(copies);
}

graph::BufferPtr& Slots::open(const Tensor& input, const Weight* weight) {
  const graph::Node& node = graph::node_of(input);
  const std::string& name = node.attributes.name;
  if (contains(name)) return slots_.at(name).buffer;
  const graph::Type& type = node.results[0];
  const auto* part = std::any_cast<slot::PartOf>(&node.source);
  Slot slot{.weight = weight != nullptr ? *weight : Weight(),
            .whole = {type.dtype, part != nullptr ? part->whole : type.shape},
            .is_sharded = part != nullptr};
  const auto insert = [&]() -> Slot& {
    const std::lock_guard lock(mutex_);
    Slot& kept = slots_.emplace(name, std::move(slot)).first->second;
    if (weight != nullptr && !weight->is_lent() && !weight->is_adapter) copies_.push_back(&kept);
    return kept;
  };
  if (!slot.weight.is_lent()) {
    if (weight != nullptr) slot.version = weight->parameter->version();
    slot.buffer = first_contents(name, type, weight);
    return insert().buffer;
  }
  weight->parameter->lend([&](const Array& values) {
    assign(slot, values);
    return loan_of(insert());
  });
  return slots_.at(name).buffer;
}

void Slots::refresh_copies() {
  std::vector<Slot*> old;
  {
    const std::shared_lock lock(mutex_);
    std::ranges::copy_if(copies_, std::back_inserter(old),
                         [](const Slot* slot) { return slot->version != slot->weight.parameter->version(); });
  }
  for (Slot* slot : old) {
    // The version comes first, so that a change in between is not missed.
    const std::uint64_t version = slot->weight.parameter->version();
    const Array values = slot->weight.parameter->get();
    const std::lock_guard lock(mutex_);
    assign(*slot, values);
    slot->version = version;
  }
}

void Slots::note_changes(DType products) {
  for (const auto& [name, slot] : slots_) {
    if (slot.weight.is_lent()) slot.weight.parameter->note_training(products);
  }
}

void Slots::fill(std::string_view name, const Array& values) {
  if (const auto found = slots_.find(name); found != slots_.end()) {
    found->second.buffer = upload(values, values.dtype());
  }
}

// A checkpoint's "weights/" are the model's results. What training goes on from is beside the optimizer's
// state.
std::map<std::string, std::string> Slots::slots_by_saved_name() const {
  std::map<std::string, std::string> slots;
  for (const std::string& name : state_names_) {
    const bool is_average = name.starts_with(slot::kAverage);
    const std::string path = name.substr(is_average ? slot::kAverage.size() : name.find('/') + 1);
    std::string saved = name;
    if (is_average || name.starts_with(slot::kWeights)) {
      const Weight& weight = slots_.at(weight_slot(path)).weight;
      if (is_average && !weight.is_adapter) saved = weight_slot(path);
      if (!is_average && (weight.is_averaged || weight.has_adapter || weight.is_adapter))
        saved = kOwnWeights + path;
    }
    slots.emplace(std::move(saved), name);
  }
  return slots;
}

std::vector<std::string> Slots::model_paths() const {
  std::vector<std::string> paths;
  for (const std::string& name : state_names_) {
    const Weight& weight = slots_.at(name).weight;
    if (weight.parameter && !weight.is_adapter) paths.push_back(weight.parameter->name());
  }
  return paths;
}

NamedArrays Slots::export_state(bool keep) const {
  const std::shared_lock lock(mutex_);
  NamedArrays state;
  for (const auto& [saved, name] : slots_by_saved_name()) {
    const Slot& slot = slots_.at(name);
    if (!keep && !slot.is_sharded) continue;
    Array values = download_whole(slot);
    if (!keep) continue;
    if (slot.weight.has_adapter) {
      const std::string& path = slot.weight.parameter->name();
      state[weight_slot(path)] =
          merged(values, result_of(Adapter::down_name(path)), result_of(Adapter::up_name(path)));
    }
    state.emplace(saved, std::move(values));
  }
  return state;
}

NamedArrays Slots::export_weights() const {
  const std::shared_lock lock(mutex_);
  NamedArrays weights;
  for (const std::string& path : model_paths()) weights.emplace(path, result_of(path));
  return weights;
}

void Slots::import_weights(const NamedArrays& weights) {
  const std::lock_guard lock(mutex_);
  for (const std::string& path : model_paths()) {
    if (slots_.at(weight_slot(path)).weight.is_lent()) set_result(path, weights.at(path));
  }
}

void Slots::gather_weights() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, slot] : slots_) {
    if (slot.is_sharded && slot.weight.parameter) slot.gathered = result_of(slot.weight.parameter->name());
  }
}

std::uint64_t Slots::fingerprint() const {
  const std::shared_lock lock(mutex_);
  std::uint64_t hash = 0;
  for (const auto& [name, slot] : slots_) {
    if (slot.weight.parameter) hash += fingerprint_of({{name, download_whole(slot)}});
  }
  return hash;
}

void Slots::check_state(const NamedArrays& state) const {
  const std::map<std::string, std::string> wanted = slots_by_saved_name();
  for (const auto& [name, values] : state) {
    if (!wanted.contains(name) && !state_names_.contains(name))
      refuse("the saved state has {}, which this model and optimizer lack", name);
  }
  for (const auto& [name, own] : wanted) {
    const auto found = state.find(name);
    if (found == state.end()) refuse("the saved state lacks {}, which this model and optimizer have", name);
    const graph::Type& type = slots_.at(own).whole;
    const Array& values = found->second;
    const auto widened = [](DType dtype) { return dtype == DType::bf16 ? DType::f32 : dtype; };
    if (values.shape() != type.shape || widened(values.dtype()) != widened(type.dtype)) {
      refuse("{} is {}{} in the saved state, but {}{} in this model", name, to_string(values.dtype()),
             to_string(values.shape()), to_string(type.dtype), to_string(type.shape));
    }
  }
}

void Slots::import_state(NamedArrays state) {
  check_state(state);
  for (const auto& [saved, name] : slots_by_saved_name()) {
    const Array values = std::exchange(state.at(saved), {});  // so that the whole state is never held twice
    Slot& slot = slots_.at(name);
    if (slot.weight.parameter && !slot.weight.is_lent()) slot.weight.parameter->set(values);
    const std::lock_guard lock(mutex_);
    assign(slot, values);
  }
}

std::int64_t Slots::state_bytes() const {
  const std::shared_lock lock(mutex_);
  std::int64_t bytes = 0;
  for (const std::string& name : state_names_) {
    const Slot& slot = slots_.at(name);
    bytes += slot.whole.byte_size() * (slot.weight.has_adapter ? 2 : 1);
  }
  return bytes;
}

void Slots::mark_state(const std::string& name) {
  if (slot::is_state(name)) state_names_.insert(name);
}

void Slots::give_back() {
  // The optimizer's state goes first, to make room for the weights.
  for (auto& [name, slot] : slots_) {
    if (!slot.weight.parameter && !name.starts_with(slot::kAverage)) slot.buffer.reset();
  }
  std::exception_ptr first;
  for (auto& [name, slot] : slots_) {
    try {
      if (slot.weight.is_lent()) slot.weight.parameter->take_back();
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  copies_.clear();
  slots_.clear();
  state_names_.clear();
  if (first) std::rethrow_exception(first);
}

}  // namespace levin::train
