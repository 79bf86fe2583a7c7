#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/checksum.hpp"
#include "levin/data.hpp"

namespace levin::tasks {

/// Some of the examples of other datasets, in any order and any number of times. It refers to them.
class Selection final : public Dataset {
 public:
  void add(const Dataset& dataset, std::int64_t index) {
    places_.push_back({&dataset, index});
    const std::array<std::uint64_t, 2> place{dataset.fingerprint(), static_cast<std::uint64_t>(index)};
    sum_.add(std::as_bytes(std::span(place)));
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
