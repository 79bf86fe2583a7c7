#pragma once

#include <span>

#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {

/// The head whose logits are the centred `features` along each of the `directions` [classes, width].
LinearHead head_of_directions(const Array& directions, std::span<const Array> features);

/// Moves a head towards the classes that it finds among texts without labels, and gives its logits a spread
/// of 1. `features` has those texts, and then a row for each of the `labels`.
///
/// In turns, the head labels the texts softly, and a linear discriminant is fitted to those labels and added
/// to the first head. Nothing assumes classes of one size.
LinearHead self_train(const LinearHead& head, std::span<const Array> features, std::span<const int> labels);

/// A head for classes that have only `names`, from the `features` of texts without labels. `directions` are
/// as `name_directions` gives them.
///
/// Self-training starts from centred features, and so expects each class among the texts. Where the texts are
/// few, or most are nearest to one name, the head stays close to the one that takes the nearest name.
LinearHead learn_from_names(std::span<const Array> names, const Array& directions,
                            std::span<const Array> features);

/// How many of the texts `head` gives each class.
std::vector<std::int64_t> class_sizes(const LinearHead& head, std::span<const Array> features);

/// The ids of the classes that have next to none, in order.
std::vector<int> absent_classes(std::span<const std::int64_t> sizes);

/// What logits with a spread of 1 are multiplied by, for soft pseudo-labels.
float pseudo_label_sharpness(std::size_t classes);

/// Beside that of a pseudo-label. However few the labels are, together they weigh a tenth of those.
float weight_of_a_label(std::size_t pseudo_labels, std::size_t labels);

/// From 0 to 1. If a class's labelled rows were drawn from the texts with that pseudo-label, the two means
/// would differ by chance alone. They differ by more where the texts are few or of another kind, and where
/// the labelled rows are so many that the pseudo-labels' errors show.
float trust_in(std::span<const int> pseudo_labels, std::span<const Array> features,
               std::span<const int> labels, std::size_t classes);

}  // namespace levin::tasks
