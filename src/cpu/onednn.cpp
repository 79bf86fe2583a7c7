#include "cpu/onednn.hpp"

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "core/fail.hpp"
#include "cpu/backend.hpp"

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

dnnl::memory wrap(const dnnl::engine& engine, const Matrix& matrix) {
  using DataType = dnnl::memory::data_type;
  const dnnl::memory::desc layout({matrix.rows, matrix.columns},
                                  matrix.dtype == DType::bf16 ? DataType::bf16 : DataType::f32,
                                  dnnl::memory::dims{matrix.row_stride, matrix.column_stride});
  return {layout, engine, const_cast<void*>(matrix.data)};
}

bool has(dnnl::cpu_isa instructions) {
  const auto needed = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

}  // namespace

bool computes_in_bf16() { return has(dnnl::cpu_isa::avx512_core_bf16); }

bool has_matrix_unit() { return has(dnnl::cpu_isa::avx512_core_amx); }

// oneDNN caches the primitive, so asking for it again is cheap.
void multiply_bf16_with_onednn(const Matrix& a, const Matrix& b, float* c, std::int64_t c_row_stride) try {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const SingleThreaded single_threaded;
  const dnnl::memory left = wrap(engine, a);
  const dnnl::memory right = wrap(engine, b);
  const dnnl::memory result = wrap(engine, {c, DType::f32, a.rows, b.columns, c_row_stride});
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc product(engine, left.get_desc(), right.get_desc(), result.get_desc());
#else
  const dnnl::matmul::primitive_desc product({left.get_desc(), right.get_desc(), result.get_desc()}, engine);
#endif
  dnnl::stream stream(engine);
  dnnl::matmul(product).execute(stream,
                                {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}});
  stream.wait();
} catch (const dnnl::error& error) {
  fail("oneDNN cannot multiply bf16[{}, {}] by bf16[{}, {}] ({}): use `precision = 32`", a.rows, a.columns,
       b.rows, b.columns, error.what());
}

}  // namespace levin::cpu
