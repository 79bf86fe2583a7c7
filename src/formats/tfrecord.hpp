#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/mapped_file.hpp"

namespace levin::formats {

/// One record as it is stored: its length and the payload, each with a checksum. A file is a run of these.
std::string frame_record(std::string_view payload);

/// Reads a TFRecord file in place. Damage is an `InputError` that names the file and the record.
class TfRecordReader {
 public:
  /// Where a record starts, and how many come before it.
  struct Position {
    std::size_t offset = 0;
    std::int64_t index = 0;
  };

  explicit TfRecordReader(const std::filesystem::path& path) : name_(path.string()), file_(path) {}

  /// The payload at `position`, which moves on to the next record, or nothing at the end of the file. The
  /// view lasts as long as the reader. Several threads can read at once.
  std::optional<std::string_view> next(Position& position) const;

  /// Such as "train.tfrecord, record 3", counting from one.
  std::string describe(std::int64_t index) const;

 private:
  std::string name_;
  MappedFile file_;
};

/// A `tf.train.Example`: named lists. Those of strings, which BERT's records lack, are passed over.
struct TfExample {
  std::map<std::string, std::vector<std::int64_t>> integers;
  std::map<std::string, std::vector<float>> floats;

  friend bool operator==(const TfExample&, const TfExample&) = default;
};

std::string encode_example(const TfExample& example);

/// A payload that is not an example is an `InputError` that names `source`.
TfExample decode_example(std::string_view payload, std::string_view source);

}  // namespace levin::formats
