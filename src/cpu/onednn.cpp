#include "cpu/onednn.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "cpu/onednn_calls.hpp"
#include "cpu/simd/quantize.hpp"

namespace levin::cpu {
namespace {

using namespace onednn;
using onednn::wrap;

dnnl::memory wrap(const Matrix& matrix, DataType type) {
  return wrap(
      {{matrix.rows, matrix.columns}, type, dnnl::memory::dims{matrix.row_stride, matrix.column_stride}},
      matrix.data);
}

dnnl::matmul primitive_for(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) try {
  const SingleThreaded single_threaded;
#if DNNL_VERSION_MAJOR >= 3
  return dnnl::matmul({engine(), a.get_desc(), b.get_desc(), c.get_desc()});
#else
  return dnnl::matmul({{a.get_desc(), b.get_desc(), c.get_desc()}, engine()});
#endif
} catch (const dnnl::error& error) {
  fail("oneDNN cannot multiply two matrices ({}): use `precision = 32`", error.what());
}

// oneDNN caches the primitive, so asking for it again is cheap.
void multiply(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) {
  execute(primitive_for(a, b, c), {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

bool has(dnnl::cpu_isa instructions) {
  const auto needed = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

}  // namespace

bool computes_in_bf16() { return has(dnnl::cpu_isa::avx512_core_bf16); }

bool has_matrix_unit() { return has(dnnl::cpu_isa::avx512_core_amx); }

void multiply_bf16_with_onednn(const Matrix& a, const Matrix& b, float* c, std::int64_t c_row_stride) {
  multiply(wrap(a, DataType::bf16), wrap(b, DataType::bf16),
           wrap(Matrix{c, DType::f32, a.rows, b.columns, c_row_stride}, DataType::f32));
}

void multiply_with_onednn(const Matrix& a, const simd::Panels& b, const Destination& c, float* space) {
  float* dense = c.row_stride == b.columns ? c.data : space;
  multiply(wrap(a, DataType::bf16), wrap({{b.rows, b.columns}, DataType::bf16, Tag::BA16a64b2a}, b.data),
           wrap({{a.rows, b.columns}, DataType::f32, Tag::ab}, dense));
  for (std::int64_t row = 0; dense == space && row < a.rows; ++row)
    std::copy_n(space + row * b.columns, b.columns, c.data + row * c.row_stride);
}

void multiply_with_onednn(const simd::Int8Rows& a, const simd::Int8Panels& b, const Destination& c,
                          float* space) {
  float* sums = c.row_stride == b.columns ? c.data : space;
  multiply(wrap({{a.rows, a.depth}, DataType::u8, Tag::ab}, a.bytes),
           wrap({{a.depth, b.columns}, DataType::s8, Tag::BA16a64b4a}, b.bytes),
           wrap({{a.rows, b.columns}, DataType::s32, Tag::ab}, sums));
  for (std::int64_t row = 0; row < a.rows; ++row) {
    simd::scale_sums({b.offsets, b.scales, a.scales[row]}, sums + row * b.columns, b.columns,
                     c.data + row * c.row_stride);
  }
}

}  // namespace levin::cpu
