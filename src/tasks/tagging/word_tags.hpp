#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/tagging/tag_scheme.hpp"
#include "tasks/tagging/tagged_file.hpp"

namespace levin::tasks {

/// Collects a file's rows. What its tags mean shows only when all have been seen.
class TaggedRows {
 public:
  explicit TaggedRows(std::string file) : file_(std::move(file)) {}

  /// The name of their column may show that tags are parts of speech.
  void name_tags(const std::string& column);

  /// What messages call the source, such as a workbook with its sheet.
  void name_file(std::string file) { file_ = std::move(file); }
  const std::string& file() const { return file_; }

  /// `lines` has one for each word, or just the row's.
  void add_words(std::vector<std::string> words, const std::vector<std::string>& tags,
                 const std::vector<std::int64_t>& lines);
  void add(TaggedRow row);

  std::size_t size() const { return rows_.size(); }

  /// Throws `InputError`, with a line, for tags that are of no scheme or of two.
  std::vector<TaggedRow> finish(const Source& source, Reading& reading);

  bool has_parts_of_speech() const { return uses_.are_parts_of_speech; }

  /// After `finish`: whether a tag other than O was taken for the outside one.
  bool has_guessed() const { return has_guessed_; }

 private:
  struct Use {
    std::int64_t first_line = 0;
    std::size_t id = 0;
  };

  std::string file_;
  std::vector<TaggedRow> rows_;
  TagUses uses_;  // It has a sentence for each row.
  bool has_guessed_ = false;
  std::map<std::string, Use> tags_;
};

}  // namespace levin::tasks
