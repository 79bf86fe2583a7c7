#include "levin/array.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/fail.hpp"
#include "core/mapped_array.hpp"
#include "core/memory.hpp"
#include "core/numbers.hpp"

namespace levin {
namespace {

template <class T>
T& element(std::byte* data, std::int64_t index) {
  return reinterpret_cast<T*>(data)[index];
}

double load(DType dtype, std::byte* data, std::int64_t index) {
  switch (dtype) {
    case DType::f32: return element<float>(data, index);
    case DType::bf16: return from_bf16(element<std::uint16_t>(data, index));
    case DType::f16: return from_f16(element<std::uint16_t>(data, index));
    case DType::i32: return element<std::int32_t>(data, index);
    case DType::u32: return element<std::uint32_t>(data, index);
    case DType::boolean: break;
  }
  return element<std::uint8_t>(data, index) != 0 ? 1 : 0;
}

void store(DType dtype, std::byte* data, std::int64_t index, double value) {
  switch (dtype) {
    case DType::f32: element<float>(data, index) = static_cast<float>(value); break;
    case DType::bf16: element<std::uint16_t>(data, index) = to_bf16(static_cast<float>(value)); break;
    case DType::f16: element<std::uint16_t>(data, index) = to_f16(static_cast<float>(value)); break;
    case DType::i32: element<std::int32_t>(data, index) = saturate_to<std::int32_t>(value); break;
    case DType::u32: element<std::uint32_t>(data, index) = saturate_to<std::uint32_t>(value); break;
    case DType::boolean: element<bool>(data, index) = value != 0; break;
  }
}

// The deleter of a mapped array's storage.
struct Mapped {
  MappedFile file;

  void operator()(std::byte* /*bytes*/) const {}
};

}  // namespace

struct ArrayStorage {
  static const Mapped* mapping(const Array& array) { return std::get_deleter<Mapped>(array.storage_); }

  static Array make(DType dtype, Shape shape, std::shared_ptr<std::byte> storage) {
    Array array;
    array.dtype_ = dtype;
    array.shape_ = std::move(shape);
    array.storage_ = std::move(storage);
    return array;
  }
};

Array map_array(const MappedFile& file, std::span<const std::byte> bytes, DType dtype, Shape shape) {
  return ArrayStorage::make(dtype, std::move(shape), {const_cast<std::byte*>(bytes.data()), Mapped{file}});
}

const MappedFile* file_of(const Array& array) {
  const Mapped* mapped = ArrayStorage::mapping(array);
  return mapped == nullptr ? nullptr : &mapped->file;
}

void expect_whole(const Array& array) {
  if (const MappedFile* file = file_of(array)) file->expect_whole();
}

Array unmapped(Array array) {
  if (ArrayStorage::mapping(array) != nullptr) array.mutable_bytes();
  return array;
}

void release_pages(const Array& array) {
  if (ArrayStorage::mapping(array) == nullptr) return;
  const std::span bytes = array.bytes();
  const std::size_t past_page = reinterpret_cast<std::uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data()) - past_page, past_page + bytes.size(), MADV_DONTNEED);
}

std::size_t size_of(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return dtype == DType::bf16 || dtype == DType::f16 ? 2 : 4;
}

std::string_view to_string(DType dtype) {
  switch (dtype) {
    case DType::f32: return "f32";
    case DType::bf16: return "bf16";
    case DType::f16: return "f16";
    case DType::i32: return "i32";
    case DType::u32: return "u32";
    case DType::boolean: break;
  }
  return "bool";
}

std::int64_t element_count(const Shape& shape) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 56;  // leaves room to count bytes
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) refuse("the shape {} has a negative size", to_string(shape));
    if (__builtin_mul_overflow(count, size, &count) || count > kLimit) {
      refuse("the shape {} has too many elements", to_string(shape));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Array::Array(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), storage_(allocate_zeroed(size() * size_of(dtype))) {}

std::span<const std::byte> Array::bytes() const {
  if (!storage_) return {};
  return {storage_.get(), size() * size_of(dtype_)};
}

std::span<std::byte> Array::mutable_bytes() {
  const std::size_t byte_count = bytes().size();
  if (storage_.use_count() > 1 || ArrayStorage::mapping(*this) != nullptr) {
    auto own = allocate_zeroed(byte_count);
    std::memcpy(own.get(), storage_.get(), byte_count);
    expect_whole(*this);
    storage_ = std::move(own);
  }
  // Dropping a copy orders the writes to come after the reads of another thread that has just dropped its
  // own. A fence would too, but ThreadSanitizer does not know fences.
  std::shared_ptr<std::byte>(storage_).reset();
  return {storage_.get(), byte_count};
}

double Array::at(std::int64_t index) const {
  if (index < 0 || index >= size()) refuse("index {} is outside an array of {}", index, to_string(shape_));
  return load(dtype_, storage_.get(), index);
}

double Array::item() const {
  expect_count(1);
  return at(0);
}

Array Array::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  Array result(dtype, shape_);
  for (std::int64_t i = 0, count = size(); i < count; ++i) {
    store(dtype, result.storage_.get(), i, load(dtype_, storage_.get(), i));
  }
  expect_whole(*this);
  return result;
}

Array Array::reshape(Shape shape) const {
  if (element_count(shape) != size()) refuse("cannot reshape {} to {}", to_string(shape_), to_string(shape));
  Array result = *this;
  result.shape_ = std::move(shape);
  return result;
}

// The header's pragma does not reach a function that is declared only as a friend.
[[gnu::visibility("default")]] bool operator==(const Array& left, const Array& right) {
  const auto bytes = left.bytes();
  return left.dtype_ == right.dtype_ && left.shape_ == right.shape_ &&
         (bytes.empty() || std::memcmp(bytes.data(), right.bytes().data(), bytes.size()) == 0);
}

void Array::expect_dtype(DType dtype) const {
  if (dtype != dtype_)
    refuse("the array holds {}, not {}: cast it first", to_string(dtype_), to_string(dtype));
}

void Array::expect_count(std::size_t count) const {
  if (static_cast<std::int64_t>(count) != size()) {
    refuse("an array of {} holds {} values, not {}", to_string(shape_), size(), count);
  }
}

}  // namespace levin
