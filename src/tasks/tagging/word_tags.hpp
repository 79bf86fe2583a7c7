#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/tagging/tagged_file.hpp"

namespace levin::tasks {

/// Collects a file's rows. What its tags mean shows only when all have been seen.
class TaggedRows {
 public:
  explicit TaggedRows(std::string file) : file_(std::move(file)) {}

  /// `lines` has one for each word, or just the row's.
  void add_words(std::vector<std::string> words, const std::vector<std::string>& tags,
                 const std::vector<std::int64_t>& lines);
  void add(TaggedRow row);

  std::size_t size() const { return rows_.size(); }

  /// Throws `InputError`, with a line, for tags that are of no scheme or of two.
  std::vector<TaggedRow> finish() &&;

 private:
  struct Use {
    std::int64_t first_line = 0;
    std::size_t id = 0;
  };

  std::string file_;
  std::vector<TaggedRow> rows_;
  std::vector<std::vector<std::size_t>> tag_ids_;  // By row and word.
  std::map<std::string, Use> tags_;
};

}  // namespace levin::tasks
