#include "formats/arrow/module.hpp"

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/shared_library.hpp"
#include "levin/version.hpp"

namespace levin::formats {

// After Parquet's magic comes a byte of Thrift, which no text that starts with "PAR1" has.
bool is_arrow(std::string_view start) {
  using std::string_view_literals::operator""sv;
  return start.starts_with("PAR1\x15") || start.starts_with("PARE\x1c") ||
         start.starts_with("ARROW1\0\0"sv) || start.starts_with("\xff\xff\xff\xff");
}

const ArrowModule& arrow_module(const std::string& use) {
  const std::filesystem::path file = own_folder() / "levin" / fmt::format("arrow-{}.so", version());
  if (!file.is_absolute() || !is_present(file)) {
    refuse(
        "{} is Parquet, and this build of Levin lacks Apache Arrow. Run scripts/fetch-arrow and build again, "
        "or use the wheel or the tarball",
        use);
  }
  const LoadedFunction entry = load_function(file, kArrowEntry, Symbols::local);
  if (entry.address == nullptr) fail("cannot load Apache Arrow, which {} needs: {}", use, entry.error);
  return *reinterpret_cast<const ArrowModule* (*)()>(entry.address)();
}

}  // namespace levin::formats
