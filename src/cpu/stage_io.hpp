#pragma once

#include <vector>

#include "cpu/fused_loop.hpp"
#include "cpu/schedule.hpp"

namespace levin::cpu {

/// A stage with the values that its kernel reads and writes.
struct StageIo {
  Stage stage;
  std::vector<OperandView> loop_sources;
  FusedLoop loop;
  std::vector<Tensor> reads;
  std::vector<Tensor> writes;

  /// The stages of a chain (see chain.hpp), which has no work of its own; and its rows.
  std::vector<StageIo> links;
  std::int64_t rows = 0;

  explicit StageIo(Stage given);

  /// Whether the loop may write over `value`: nothing here reads an element of it after that.
  bool loop_may_overwrite(const Tensor& value) const;
};

}  // namespace levin::cpu
