#pragma once

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

/// Levin shares out the work itself, so oneDNN runs on the calling thread alone.
namespace levin::cpu::onednn {

using DataType = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;

/// For making a primitive as well as for running it. OpenMP's thread count belongs to the calling thread,
/// which may be the host program's.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(earlier_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int earlier_ = omp_get_max_threads();
};

inline const dnnl::engine& engine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

inline dnnl::memory wrap(const dnnl::memory::desc& layout, const void* data) {
  return {layout, engine(), const_cast<void*>(data)};
}

inline void execute(const dnnl::primitive& primitive,
                    const std::unordered_map<int, dnnl::memory>& arguments) {
  const SingleThreaded single_threaded;
  dnnl::stream stream(engine());
  primitive.execute(stream, arguments);
  stream.wait();
}

}  // namespace levin::cpu::onednn
