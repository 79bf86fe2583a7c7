#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/checksum.hpp"
#include "levin/data.hpp"

namespace levin::tasks {

/// Some of the examples of other datasets, in any order and any number of times. It refers to them.
class Selection final : public Dataset {
 public:
  void add(const Dataset& dataset, std::span<const std::int64_t> indices) {
    for (const std::int64_t index : indices) places_.push_back({&dataset, index});
    const std::uint64_t of_dataset = dataset.fingerprint();
    sum_.add(std::as_bytes(std::span(&of_dataset, 1)));
    sum_.add(std::as_bytes(indices));
  }

  std::int64_t size() const override { return std::ssize(places_); }
  std::uint64_t fingerprint() const override { return sum_.value(); }

  Example get(std::int64_t index, const Pass& pass) const override {
    const Place& place = places_.at(index);
    return place.dataset->get(place.index, pass);
  }

 private:
  struct Place {
    const Dataset* dataset;
    std::int64_t index;
  };

  std::vector<Place> places_;
  Checksum sum_;
};

}  // namespace levin::tasks
