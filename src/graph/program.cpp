#include "graph/program.hpp"

#include <set>

#include "core/fail.hpp"
#include "graph/backend.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

std::string describe(const Type& type) {
  return fmt::format("{}{}", to_string(type.dtype), to_string(type.shape));
}

}  // namespace

std::vector<Tensor> Program::roots() const {
  std::vector<Tensor> all = outputs;
  for (const Update& update : updates) all.push_back(update.value);
  return all;
}

Program Program::rewritten(const std::function<std::vector<Tensor>(std::span<const Tensor>)>& pass) const {
  const std::vector<Tensor> new_roots = pass(roots());
  auto next = new_roots.begin();
  Program result = *this;
  for (Tensor& output : result.outputs) output = *next++;
  for (Update& update : result.updates) update.value = *next++;
  return result;
}

void Program::validate() const {
  std::set<ValueId> listed;
  for (const Tensor& input : inputs) {
    if (node_of(input).op != Op::input || !listed.insert(id_of(input)).second) {
      fail("a program's inputs must be distinct input tensors");
    }
  }
  for (const Tensor& input : inputs_behind(roots())) {
    if (!listed.contains(id_of(input))) {
      refuse("nothing feeds the tensor '{}': was it kept from another step or model?",
             node_of(input).attributes.name);
    }
  }
  std::set<int> updated;
  for (const auto& [index, value] : updates) {
    if (index < 0 || index >= std::ssize(inputs) || !updated.insert(index).second) {
      fail("a program must update only its inputs, and each at most once");
    }
    if (type_of(value) != type_of(inputs[index])) {
      refuse("'{}' is {}, and cannot be updated with {}", node_of(inputs[index]).attributes.name,
             describe(type_of(inputs[index])), describe(type_of(value)));
    }
  }
}

std::int64_t Program::product_operations() const {
  std::int64_t total = 0;
  for (const NodePtr& node : nodes_behind(simplify(roots()))) {
    if (const auto flops = rules_of(node->op).flops) total += flops(*node);
  }
  return total;
}

void check_arguments(std::span<const Type> types, std::span<Buffer* const> buffers) {
  if (types.size() != buffers.size())
    fail("a program of {} inputs was given {}", types.size(), buffers.size());
  for (std::size_t index = 0; index < types.size(); ++index) {
    if (buffers[index]->type() != types[index]) {
      fail("input {} of a program is {}, but was given {}", index, describe(types[index]),
           describe(buffers[index]->type()));
    }
  }
}

}  // namespace levin::graph
