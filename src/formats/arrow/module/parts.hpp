#pragma once

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "formats/arrow/module.hpp"

namespace levin::formats {

struct ArrowBatch {
  std::shared_ptr<arrow::MemoryPool> pool;  ///< It holds the rows, and so must outlive them.
  std::shared_ptr<arrow::RecordBatch> rows;
};

std::unique_ptr<RowSource> arrow_rows(const std::filesystem::path& file, const std::string& name);
std::unique_ptr<TableWriter> parquet_writer(OutputLayout layout, ByteSink sink);

/// pandas stores a frame's index as a column of this name, where CSV would have none.
inline std::string column_name(const arrow::Field& field) {
  return field.name().starts_with("__index_level_") ? "" : field.name();
}

}  // namespace levin::formats
