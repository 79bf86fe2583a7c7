#pragma once

#include <span>

#include "core/mapped_file.hpp"
#include "levin/array.hpp"

/// Arrays whose values stay in a file until they are read. One that is changed gets memory of its own first.
namespace levin {

/// `bytes` are within `file`, and aligned for the type.
Array map_array(const MappedFile& file, std::span<const std::byte> bytes, DType dtype, Shape shape);

/// `MappedFile::expect_whole`, if the array is mapped.
void expect_whole(const Array& array);

/// The file of a mapped array, or null. Those of one file have the same `bytes()`.
const MappedFile* file_of(const Array& array);

/// The same values in memory, for a reader that cannot call that afterwards.
Array unmapped(Array array);

/// If it is mapped, its pages stop counting as this process's memory until they are read again.
void release_pages(const Array& array);

}  // namespace levin
