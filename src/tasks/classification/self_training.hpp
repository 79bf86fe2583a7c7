#pragma once

#include <optional>
#include <span>

#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {

/// The head whose logits are the centred `features` along each of the `directions` [classes, width].
LinearHead head_of_directions(const Array& directions, std::span<const Array> features);

/// Moves a head towards the classes that it finds among texts without labels. `features` has those, and then
/// a row for each of the `labels`. The logits get about that `spread`, or else keep their own.
///
/// In turns, the head labels the texts softly, and a linear discriminant is fitted to those labels and added
/// to the first head. Nothing assumes classes of one size. The discriminant counts only as far as the classes
/// that it finds lie where the labelled rows do.
LinearHead self_train(const LinearHead& head, std::span<const Array> features, std::span<const int> labels,
                      std::optional<float> spread = std::nullopt);

}  // namespace levin::tasks
