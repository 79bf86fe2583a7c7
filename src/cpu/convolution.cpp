// A convolution and its two gradients, by oneDNN. Each task takes some whole images.

#include "core/fail.hpp"
#include "cpu/fused_loop.hpp"
#include "cpu/kernel.hpp"
#include "cpu/onednn_calls.hpp"
#include "cpu/simd/rows.hpp"

namespace levin::cpu {
namespace {

using namespace onednn;
using graph::Op;
using Layout = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;

// The images of one task stay in the second-level cache for the loop that follows.
constexpr std::int64_t kTaskBytes = 384 << 10;

DataType type_for(DType dtype) { return dtype == DType::bf16 ? DataType::bf16 : DataType::f32; }

// So that one primitive serves all tasks.
std::int64_t largest_divisor(std::int64_t count, std::int64_t most) {
  std::int64_t divisor = std::clamp<std::int64_t>(most, 1, count);
  while (count % divisor != 0) --divisor;
  return divisor;
}

// A node's two operands and its result, by their roles in the forward operation.
struct Roles {
  explicit Roles(const graph::Node& node) : patches(node.attributes.patches) {
    const graph::Type first = graph::type_of(node.operands[0]);
    const graph::Type second = graph::type_of(node.operands[1]);
    const graph::Type& result = node.results[0];
    input = node.op == Op::convolution_input_gradient ? result : first;
    weight = node.op == Op::convolution_weight_gradient ? result : second;
    output = node.op == Op::convolution ? result : node.op == Op::convolution_input_gradient ? first : second;
  }

  Layout weight_layout(bool is_plain) const {
    Sizes sizes = weight.shape;
    if (patches.groups > 1) {
      sizes[0] /= patches.groups;
      sizes.insert(sizes.begin(), patches.groups);
    }
    return {sizes, type_for(weight.dtype),
            !is_plain            ? Tag::any
            : patches.groups > 1 ? Tag::goihw
                                 : Tag::oihw};
  }

  graph::Patches patches;
  graph::Type input, weight, output;
};

Layout image_layout(const graph::Type& all, std::int64_t images) {
  return {{images, all.shape[3], all.shape[1], all.shape[2]}, type_for(all.dtype), Tag::nhwc};
}

// oneDNN's description of an operation. A gradient's also takes that of the forward operation.
template <class Operation, class... Forward>
typename Operation::primitive_desc describe(const Roles& roles, std::int64_t images,
                                            const Forward&... forward) {
  const Layout input = image_layout(roles.input, images);
  const Layout output = image_layout(roles.output, images);
  const Layout weight = roles.weight_layout(false);
  const graph::Patches& patches = roles.patches;
  const Sizes stride{patches.stride[0], patches.stride[1]};
  const Sizes gaps{patches.dilation[0] - 1, patches.dilation[1] - 1};
  const Sizes padding{patches.padding[0], patches.padding[1]};
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // Threads share the primitive.
  const auto make = [&](auto... kinds) -> typename Operation::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {engine(), kinds..., input,   weight,     output,    stride,
            gaps,     padding,  padding, forward..., attributes};
#else
    return {
        {kinds..., input, weight, output, stride, gaps, padding, padding}, attributes, engine(), forward...};
#endif
  };
  if constexpr (sizeof...(forward) == 0) {
    return make(dnnl::prop_kind::forward_training, dnnl::algorithm::convolution_direct);
  } else {
    return make(dnnl::algorithm::convolution_direct);
  }
}

template <class Gradient>
typename Gradient::primitive_desc describe_gradient(const Roles& roles, std::int64_t images) {
  Roles forward = roles;
  forward.input.dtype = forward.weight.dtype = roles.output.dtype;
  return describe<Gradient>(roles, images, describe<dnnl::convolution_forward>(forward, images));
}

dnnl::reorder reorder_between(const Layout& from, const Layout& to) {
  return dnnl::reorder(dnnl::reorder::primitive_desc(engine(), from, engine(), to));
}

std::int64_t bytes_of(const Layout& layout) { return static_cast<std::int64_t>(layout.get_size()); }

// The forward operation or the input's gradient: from images and the weight to images.
Kernel images_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads) {
  const Roles roles(node);
  const bool is_forward = node.op == Op::convolution;
  const std::int64_t count = roles.input.shape[0];
  const std::int64_t image_bytes = (roles.input.byte_size() + roles.output.byte_size()) / count;
  // Each task reads all of the weight, so a large one is worth more images.
  const std::int64_t wanted = std::max(kTaskBytes, roles.weight.byte_size()) / image_bytes;
  const std::int64_t images = largest_divisor(count, std::min(wanted, count / threads));
  const auto with = [&]<class Operation>(const typename Operation::primitive_desc& description) -> Kernel {
    const Operation operation(description);
    const Layout from = image_layout(is_forward ? roles.input : roles.output, images);
    const Layout to = image_layout(is_forward ? roles.output : roles.input, images);
    const Layout plain = roles.weight_layout(true);
    const Layout weight = description.weights_desc();
    const Layout space = description.scratchpad_desc();
    const dnnl::reorder reorder = reorder_between(plain, weight);
    ScratchLayout layout;
    const auto scratchpad = layout.add<std::byte>(bytes_of(space));
    const auto registers = layout.add<std::byte>(epilogue.scratch_bytes());
    const auto run = [=](const Call& call) {
      execute(reorder, {{DNNL_ARG_FROM, wrap(plain, call.reads[1])},
                        {DNNL_ARG_TO, wrap(weight, call.shared_scratch)}});
      call.for_each(count / images, [&](std::int64_t task, std::byte* scratch) {
        execute(operation, {{is_forward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST,
                             wrap(from, call.reads[0] + task * bytes_of(from))},
                            {DNNL_ARG_WEIGHTS, wrap(weight, call.shared_scratch)},
                            {is_forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC,
                             wrap(to, call.writes[0] + task * bytes_of(to))},
                            {DNNL_ARG_SCRATCHPAD, wrap(space, scratchpad.in(scratch))}});
        const std::int64_t size = bytes_of(to) / 4;
        epilogue.prepare(call, registers.in(scratch));
        epilogue.run_block(call, registers.in(scratch), task * size, {1, size, size});
      });
    };
    return {.run = run, .shared_scratch = bytes_of(weight), .thread_scratch = layout.size()};
  };
  if (is_forward)
    return with.operator()<dnnl::convolution_forward>(describe<dnnl::convolution_forward>(roles, images));
  using Gradient = dnnl::convolution_backward_data;
  return with.operator()<Gradient>(describe_gradient<Gradient>(roles, images));
}

// Each part of the batch has its own sum, and those are added in their order.
Kernel weight_gradient_kernel(const graph::Node& node, int threads) {
  const Roles roles(node);
  const std::int64_t count = roles.input.shape[0];
  const std::int64_t images = largest_divisor(count, count / threads);
  const std::int64_t calls = count / images;
  const std::int64_t parts = std::min<std::int64_t>(threads, calls);
  const auto description = describe_gradient<dnnl::convolution_backward_weights>(roles, images);
  const dnnl::convolution_backward_weights operation(description);
  const Layout input = image_layout(roles.input, images);
  const Layout output = image_layout(roles.output, images);
  const Layout plain = roles.weight_layout(true);
  const Layout weight = description.diff_weights_desc();
  const Layout space = description.scratchpad_desc();
  const dnnl::reorder reorder = reorder_between(weight, plain);
  const std::int64_t size = bytes_of(weight) / 4;
  const std::int64_t stride = round_up(size, kCacheLine);
  ScratchLayout layout;
  const auto scratchpad = layout.add<std::byte>(bytes_of(space));
  const FloatSlot term = layout.add(calls > parts ? size : 0);
  const auto run = [=](const Call& call) {
    auto* sums = reinterpret_cast<float*>(call.shared_scratch);
    call.for_each(parts, [&](std::int64_t part, std::byte* scratch) {
      float* sum = sums + part * stride;
      for (std::int64_t index = part; index < calls; index += parts) {
        execute(operation, {{DNNL_ARG_SRC, wrap(input, call.reads[0] + index * bytes_of(input))},
                            {DNNL_ARG_DIFF_DST, wrap(output, call.reads[1] + index * bytes_of(output))},
                            {DNNL_ARG_DIFF_WEIGHTS, wrap(weight, index == part ? sum : term.in(scratch))},
                            {DNNL_ARG_SCRATCHPAD, wrap(space, scratchpad.in(scratch))}});
        if (index != part) simd::fold_into(simd::Fold::sum, term.in(scratch), size, sum);
      }
    });
    call.for_ranges(size, parts, [&](std::int64_t first, std::int64_t last, std::byte*) {
      for (std::int64_t part = 1; part < parts; ++part)
        simd::fold_into(simd::Fold::sum, sums + part * stride + first, last - first, sums + first);
    });
    execute(reorder, {{DNNL_ARG_FROM, wrap(weight, sums)}, {DNNL_ARG_TO, wrap(plain, call.writes[0])}});
  };
  return {.run = run, .shared_scratch = parts * stride * 4, .thread_scratch = layout.size()};
}

}  // namespace

Kernel convolution_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads) try {
  const SingleThreaded single_threaded;
  return node.op == Op::convolution_weight_gradient ? weight_gradient_kernel(node, threads)
                                                    : images_kernel(node, epilogue, threads);
} catch (const dnnl::error& error) {
  fail("oneDNN has no {} for {} and {} ({})", name_of(node.op), to_string(node.operands[0].shape()),
       to_string(node.operands[1].shape()), error.what());
}

}  // namespace levin::cpu
