#pragma once

#include <functional>
#include <memory>
#include <string>

#include "graph/backend.hpp"

namespace levin::pjrt {

/// Compiles a program with cuDNN's attention, or throws.
using CompileWithCudnn = std::function<std::unique_ptr<graph::Executable>(const graph::Program&)>;

/// Runs cuDNN's attention and its gradient beside the plain form in 32 bits, on each local device of
/// `backend`. Gives the reason not to use the kernel, or nothing if the two agree. Only a lack of memory
/// throws.
std::string try_cudnn_attention(graph::Backend& backend, const CompileWithCudnn& compile);

}  // namespace levin::pjrt
