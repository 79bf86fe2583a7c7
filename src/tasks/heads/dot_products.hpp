#pragma once

#include <functional>
#include <span>
#include <stop_token>

#include "tasks/heads/matrix.hpp"

namespace levin::tasks {

using ProductSink = std::function<void(std::size_t query, std::span<const float> products)>;

/// Gives `sink` each row of `queries` in turn, with its product with each row of `candidates`. It computes on
/// the CPU in 32 bits, and holds the products of only a few queries. Throws `Interrupted` on a request to
/// stop.
void dot_products(const Matrix& queries, const Matrix& candidates, int threads, const std::stop_token& stop,
                  const ProductSink& sink);

}  // namespace levin::tasks
