#include "formats/arrow/module/parts.hpp"

extern "C" [[gnu::visibility("default")]] const levin::formats::ArrowModule* levin_arrow_module() {
  static constexpr levin::formats::ArrowModule kModule{levin::formats::arrow_rows,
                                                       levin::formats::parquet_writer};
  return &kModule;
}
