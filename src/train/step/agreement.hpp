#pragma once

#include <functional>
#include <vector>

#include "graph/backend.hpp"
#include "levin/trainer.hpp"
#include "nn/packing.hpp"
#include "workers/group.hpp"

/// What the workers of a run tell each other. All of them must make each call.
namespace levin::train {

/// Throws `InputError`, naming a worker and its differences, unless all have the same.
void expect_same_settings(workers::Group& group, const Settings& settings);

/// The first worker's text.
std::string from_leader(workers::Group& group, const std::string& text);

/// Calls `work` on the first worker, and then on the others, unless it threw: then all throw.
void leader_first(workers::Group& group, const std::function<void()>& work);

/// The whole of a batch of which each worker has inspected its `own` examples.
nn::BatchContents join_contents(workers::Group& group, const nn::BatchContents& contents,
                                const std::vector<bool>& own);

/// [buffer][replica], of all replicas. There need be no group if those are all local.
std::vector<std::vector<Array>> download_everywhere(workers::Group* group, graph::Backend& backend,
                                                    std::span<const graph::BufferPtr> buffers);

}  // namespace levin::train
