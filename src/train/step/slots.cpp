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

nn::Parameter::Loan Slots::loan_of(Slot& slot) {
  return {.read =
              [this, &slot] {
                const std::shared_lock lock(mutex_);
                return backend_->download(*slot.buffer, 0);
              },
          .write =
              [this, &slot](const Array& values) {
                const std::lock_guard lock(mutex_);
                slot.buffer = upload(values, slot.weight.storage);
              }};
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

graph::BufferPtr& Slots::open(const Tensor& input, const Weight* weight) {
  const graph::Node& node = graph::node_of(input);
  const graph::Type& type = node.results[0];
  const auto [entry, is_new] = slots_.try_emplace(node.attributes.name);
  Slot& slot = entry->second;
  if (!is_new) return slot.buffer;
  try {
    const auto* part = std::any_cast<slot::PartOf>(&node.source);
    slot.is_sharded = part != nullptr;
    slot.whole = {type.dtype, slot.is_sharded ? part->whole : type.shape};
    if (weight != nullptr) slot.weight = *weight;
    if (slot.weight.trainable) {
      slot.weight.parameter->lend([&](const Array& values) {
        slot.buffer = upload(values, type.dtype);
        return loan_of(slot);
      });
    } else if (entry->first == slot::kReplica) {
      std::vector<std::int32_t> numbers(backend_->traits().replicas);
      std::iota(numbers.begin(), numbers.end(), 0);
      slot.buffer = upload_parts(numbers, type);
    } else {
      slot.buffer =
          upload(weight != nullptr ? weight->parameter->get() : Array(type.dtype, type.shape), type.dtype);
    }
  } catch (...) {
    slots_.erase(entry);
    throw;
  }
  return slot.buffer;
}

void Slots::fill(std::string_view name, const Array& values) {
  if (const auto found = slots_.find(name); found != slots_.end()) {
    found->second.buffer = upload(values, values.dtype());
  }
}

NamedArrays Slots::export_state(bool keep) const {
  const std::shared_lock lock(mutex_);
  NamedArrays state;
  for (const std::string& name : state_names_) {
    const Slot& slot = slots_.at(name);
    if (!keep && !slot.is_sharded) continue;
    Array values = download_whole(slot);
    if (keep) state.emplace(name, std::move(values));
  }
  return state;
}

NamedArrays Slots::export_weights() const {
  const std::shared_lock lock(mutex_);
  NamedArrays weights;
  for (const std::string& name : state_names_) {
    if (name.starts_with(slot::kWeights))
      weights.emplace(name.substr(slot::kWeights.size()), download_whole(slots_.at(name)));
  }
  return weights;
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
  for (const auto& [name, values] : state) {
    if (!state_names_.contains(name))
      refuse("the saved state has {}, which this model and optimizer lack", name);
  }
  for (const std::string& name : state_names_) {
    const auto found = state.find(name);
    if (found == state.end()) refuse("the saved state lacks {}, which this model and optimizer have", name);
    const graph::Type& type = slots_.at(name).whole;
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
  for (auto& [name, saved] : state) {
    const Array values = std::exchange(saved, {});  // so that the whole state is never held twice
    Slot& slot = slots_.at(name);
    if (slot.weight.parameter && !slot.weight.trainable) slot.weight.parameter->set(values);
    const std::lock_guard lock(mutex_);
    slot.buffer =
        slot.is_sharded ? upload_parts(values, slot.buffer->type()) : upload(values, slot.whole.dtype);
  }
}

std::int64_t Slots::state_bytes() const {
  const std::shared_lock lock(mutex_);
  std::int64_t bytes = 0;
  for (const std::string& name : state_names_) bytes += slots_.at(name).whole.byte_size();
  return bytes;
}

void Slots::mark_state(const std::string& name) {
  if (name.starts_with(slot::kWeights) || name.starts_with(slot::kOptimizer)) state_names_.insert(name);
}

void Slots::give_back() {
  std::exception_ptr first;
  for (auto& [name, slot] : slots_) {
    try {
      if (slot.weight.trainable) slot.weight.parameter->take_back();
    } catch (...) {
      if (!first) first = std::current_exception();
    }
    slot.buffer.reset();
  }
  slots_.clear();
  state_names_.clear();
  if (first) std::rethrow_exception(first);
}

}  // namespace levin::train
