#include "cpu/onednn.hpp"

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "cpu/simd/quantize.hpp"

namespace levin::cpu {
namespace {

// OpenMP's thread count belongs to the calling thread, which may be the host program's.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(earlier_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int earlier_ = omp_get_max_threads();
};

using DataType = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

dnnl::memory wrap(const dnnl::memory::desc& layout, const void* data) {
  return {layout, engine(), const_cast<void*>(data)};
}

dnnl::memory wrap(const Matrix& matrix, DataType type) {
  return wrap({{matrix.rows, matrix.columns}, type, dnnl::memory::dims{matrix.row_stride, matrix.column_stride}},
              matrix.data);
}

// oneDNN caches the primitive, so asking for it again is cheap.
void multiply(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) try {
  const SingleThreaded single_threaded;
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc product(engine(), a.get_desc(), b.get_desc(), c.get_desc());
#else
  const dnnl::matmul::primitive_desc product({a.get_desc(), b.get_desc(), c.get_desc()}, engine());
#endif
  dnnl::stream stream(engine());
  dnnl::matmul(product).execute(stream, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
  stream.wait();
} catch (const dnnl::error& error) {
  fail("oneDNN cannot multiply two matrices ({}): use `precision = 32`", error.what());
}

dnnl::memory wrap(const Destination& c, std::int64_t rows, std::int64_t columns, DataType type) {
  return wrap(Matrix{c.data, DType::f32, rows, columns, c.row_stride}, type);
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
           wrap({c, c_row_stride}, a.rows, b.columns, DataType::f32));
}

void multiply_with_onednn(const Matrix& a, const simd::Panels& b, const Destination& c) {
  multiply(wrap(a, DataType::bf16), wrap({{b.rows, b.columns}, DataType::bf16, Tag::BA16a64b2a}, b.data),
           wrap(c, a.rows, b.columns, DataType::f32));
}

void multiply_with_onednn(const simd::Int8Rows& a, const simd::Int8Panels& b, const Destination& c) {
  multiply(wrap({{a.rows, a.depth}, DataType::u8, Tag::ab}, a.bytes),
           wrap({{a.depth, b.columns}, DataType::s8, Tag::BA16a64b4a}, b.bytes),
           wrap(c, a.rows, b.columns, DataType::s32));
  for (std::int64_t row = 0; row < a.rows; ++row)
    simd::scale_sums({b.offsets, b.scales, a.scales[row]}, b.columns, c.data + row * c.row_stride);
}

}  // namespace levin::cpu
