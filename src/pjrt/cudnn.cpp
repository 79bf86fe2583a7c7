#include "pjrt/cudnn.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace levin::pjrt {
namespace {

// Operands have the heads on axis 2, and scores on axis 1.
std::string product(std::string_view name, bool left_is_scores, int left_axis, int right_axis) {
  return fmt::format(R"("{}_dot_dimension_numbers": {{"lhs_contracting_dimensions": [{}], )"
                     R"("rhs_contracting_dimensions": [{}], "lhs_batch_dimensions": [0, {}], )"
                     R"("rhs_batch_dimensions": [0, 2]}})",
                     name, left_axis, right_axis, left_is_scores ? 1 : 2);
}

// XLA's CudnnfMHABackendConfig, as JSON.
std::string backend_config(const Shape& query, std::int64_t keys, bool is_backward) {
  const auto products =
      is_backward
          ? std::vector{product("bmm1_grad_gemm1", true, 2, 1), product("bmm1_grad_gemm2", true, 3, 1),
                        product("bmm2_grad_gemm1", true, 2, 1), product("bmm2_grad_gemm2", false, 3, 3)}
          : std::vector{product("bmm1", false, 3, 3), product("bmm2", true, 3, 1)};
  return fmt::format(
      R"({{"cudnn_fmha_backend_config": {{"algorithm": {{"math_type": "TENSOR_OP_MATH", )"
      R"("tuning_knobs": {{"17": 1, "24": 0}}, "is_cudnn_frontend": true, "workspace_size": 0}}, )"
      R"("fmha_scale": {}, "is_flash_attention": true, "mask_type": "NO_MASK", "dropout_rate": 0, )"
      R"("max_seg_per_batch": 1, "intermediate_tensor_shape": {{"element_type": "BF16", )"
      R"("dimensions": [{}, {}, {}, {}], "layout": {{"minor_to_major": [3, 2, 1, 0]}}, )"
      R"("is_dynamic_dimension": [false, false, false, false]}}, {}}}}})",
      1 / std::sqrt(static_cast<double>(query[3])), query[0], query[2], query[1], keys,
      fmt::join(products, ", "));
}

std::string escaped(std::string_view json) {
  std::string text;
  for (const char letter : json) text += letter == '"' ? "\\22" : std::string(1, letter);
  return text;
}

// From the minor axis to the major one.
std::string layout(const std::vector<int>& axes) {
  return fmt::format("dense<[{}]> : tensor<{}xindex>", fmt::join(axes, ", "), axes.size());
}

}  // namespace

CudnnCall cudnn_call(const graph::Node& node) {
  const bool is_backward = node.op == graph::Op::flash_attention_gradient;
  CudnnCall call{.operands = is_backward ? std::vector{0, 1, 2, 5, 6, 3, 4} : std::vector{0, 1, 2, 3},
                 .results = node.results};
  std::vector<std::string> operand_layouts;
  operand_layouts.reserve(call.operands.size());
  for (const int index : call.operands)
    operand_layouts.push_back(node.operands[index].rank() == 4 ? layout({3, 2, 1, 0}) : layout({2, 1, 0}));
  std::vector<std::string> result_layouts;
  for (graph::Type& result : call.results) {
    // In memory the heads stay behind the length, so the transpose back moves nothing.
    if (result.shape.size() == 4) std::swap(result.shape[1], result.shape[2]);
    result_layouts.push_back(result.shape.size() == 4 ? layout({3, 1, 2, 0}) : layout({2, 1, 0}));
  }
  call.attributes = fmt::format(
      R"(call_target_name = "{}ScaleBiasSoftmax{}", api_version = 2 : i32, backend_config = "{}", )"
      "operand_layouts = [{}], result_layouts = [{}, {}]",
      kCudnnTargetPrefix, is_backward ? "Backward" : "",
      escaped(backend_config(node.operands[0].shape(), node.operands[1].dim(1), is_backward)),
      fmt::join(operand_layouts, ", "), fmt::join(result_layouts, ", "), layout({0}));
  return call;
}

}  // namespace levin::pjrt
