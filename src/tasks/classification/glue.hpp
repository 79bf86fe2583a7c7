#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "levin/tasks/classification.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {

/// One of GLUE's nine tasks, in the files that its makers publish.
class Glue {
 public:
  struct TestSet {
    std::filesystem::path file;
    std::string submission;  ///< The name that the benchmark's site wants for the predictions.
  };

  /// Throws `InputError` for an unknown task, or a folder that is not there.
  explicit Glue(const GlueTask& task);

  const std::string& name() const { return spec_.name; }
  const std::string& metric() const { return spec_.metric; }

  /// Its columns, and its labels as the files spell them.
  models::HeadInfo head() const;

  /// The rows of one of its files, such as "train.tsv".
  TextRows labelled(const std::string& file) const;
  const char* development_file() const { return has_mismatched() ? "dev_matched.tsv" : "dev.tsv"; }

  /// MNLI has a second development set, from genres that it is not trained on.
  bool has_mismatched() const { return spec_.name == "mnli"; }
  static constexpr const char* kMismatchedFile = "dev_mismatched.tsv";

  /// Those that are there.
  std::vector<TestSet> test_sets() const;
  TextRows test(const TestSet& set) const;

 private:
  struct Spec {
    std::string name;
    std::string title;  ///< Of its folder and its submission file.
    std::vector<std::string> text_columns;
    std::string label_column;
    std::vector<std::string> labels;
    std::string metric;
  };

  static Spec spec_named(const std::string& name);

  Spec spec_;
  std::filesystem::path folder_;
  bool skip_bad_rows_;
};

}  // namespace levin::tasks
