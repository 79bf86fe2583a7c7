#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "levin/tasks/embedding.hpp"

namespace levin::tasks {
namespace {

// Version 1.0 of NumPy's format. The header has one size for any number of rows.
std::string header(std::int64_t rows, std::int64_t width) {
  constexpr char kTextBytes = 118;
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, width);
  return std::string("\x93NUMPY") + std::string{1, 0, kTextBytes, 0} +
         fmt::format("{:<{}}\n", fields, kTextBytes - 1);
}

}  // namespace

struct VectorFile::State {
  AtomicFile file;
  std::int64_t width;
  std::int64_t rows = 0;
  std::string held;  // For a pipe, which must be told the number of rows first.
};

VectorFile::VectorFile(const std::filesystem::path& path, std::int64_t width,
                       const std::vector<std::filesystem::path>& sources)
    : state_(new State{AtomicFile(path), width}) {
  state_->file.limit_access(sources);
  if (state_->file.can_rewrite()) state_->file.write(header(0, width));
}

VectorFile::~VectorFile() = default;

void VectorFile::append(std::span<const TextVector> vectors) {
  for (const TextVector& vector : vectors) {
    if (std::ssize(vector.values) != state_->width)
      refuse("a vector has {} values, and the file's rows have {}", vector.values.size(), state_->width);
    const std::string_view bytes(reinterpret_cast<const char*>(vector.values.data()),
                                 vector.values.size() * sizeof(float));
    if (state_->file.can_rewrite()) {
      state_->file.write(bytes);
    } else {
      state_->held += bytes;
    }
    ++state_->rows;
  }
}

std::int64_t VectorFile::commit() {
  AtomicFile& file = state_->file;
  const std::string start = header(state_->rows, state_->width);
  file.can_rewrite() ? file.rewrite_start(start) : file.write(start);
  file.write(state_->held);
  file.commit();
  return state_->rows;
}

}  // namespace levin::tasks
