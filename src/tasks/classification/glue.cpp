#include "tasks/classification/glue.hpp"

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"

namespace levin::tasks {

namespace fs = std::filesystem;

Glue::Spec Glue::spec_named(const std::string& name) {
  const std::vector<std::string> bits{"0", "1"};
  const std::vector<std::string> entailment{"entailment", "not_entailment"};
  const std::vector<std::string> sentences{"sentence1", "sentence2"};
  const std::vector<Spec> specs{
      {"cola", "CoLA", {"sentence"}, "label", bits, "mcc"},
      {"sst2", "SST-2", {"sentence"}, "label", bits, "accuracy"},
      {"mrpc", "MRPC", {"#1 String", "#2 String"}, "Quality", bits, "f1"},
      {"stsb", "STS-B", sentences, "score", {"score"}, "spearman"},
      {"qqp", "QQP", {"question1", "question2"}, "is_duplicate", bits, "f1"},
      {"mnli", "MNLI", sentences, "gold_label", {"entailment", "neutral", "contradiction"}, "accuracy"},
      {"qnli", "QNLI", {"question", "sentence"}, "label", entailment, "accuracy"},
      {"rte", "RTE", sentences, "label", entailment, "accuracy"},
      {"wnli", "WNLI", sentences, "label", bits, "accuracy"},
  };
  std::vector<std::string> names;
  for (const Spec& spec : specs) {
    if (formats::folded(name) == spec.name || formats::folded(name) == formats::folded(spec.title))
      return spec;
    names.push_back(spec.name);
  }
  refuse("there is no GLUE task \"{}\"; the tasks are {}. One for a table of your own needs `train`", name,
         quoted_list(names));
}

Glue::Glue(const GlueTask& task)
    : spec_(spec_named(task.name)), folder_(task.folder), skip_bad_rows_(task.skip_bad_rows) {
  if (folder_.empty()) refuse("the task {} needs `glue.folder`: the folder with its GLUE files", spec_.name);
  refuse_url(folder_);
  std::error_code ignored;
  if (!fs::is_directory(folder_, ignored)) refuse("`glue.folder` {} is not a folder", folder_.string());
  if (fs::is_directory(folder_ / spec_.title, ignored)) folder_ /= spec_.title;
}

models::HeadInfo Glue::head() const {
  return {.labels = spec_.labels, .text_columns = spec_.text_columns, .label_column = spec_.label_column};
}

TextRows Glue::labelled(const std::string& file) const {
  TableFormat format{.text_columns = spec_.text_columns,
                     .label_column = spec_.label_column,
                     .skip_bad_rows = skip_bad_rows_};
  if (spec_.name == "cola")
    format = {.text_columns = {"4"}, .label_column = "2", .header = false, .skip_bad_rows = skip_bad_rows_};
  return {folder_ / file, format, {}, RowUse::labelled, formats::TableForm::plain_tabs};
}

std::vector<Glue::TestSet> Glue::test_sets() const {
  std::vector<TestSet> sets{{folder_ / "test.tsv", spec_.title + ".tsv"}};
  if (has_mismatched()) {
    sets = {{folder_ / "test_matched.tsv", "MNLI-m.tsv"},
            {folder_ / "test_mismatched.tsv", "MNLI-mm.tsv"},
            {folder_ / "../diagnostic/diagnostic.tsv", "AX.tsv"}};
  }
  std::erase_if(sets, [](const TestSet& set) { return !is_present(set.file); });
  return sets;
}

TextRows Glue::test(const TestSet& set) const {
  return {
      set.file, {.text_columns = spec_.text_columns}, {}, RowUse::unlabelled, formats::TableForm::plain_tabs};
}

}  // namespace levin::tasks
