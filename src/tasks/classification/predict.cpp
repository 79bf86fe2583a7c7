#include "tasks/classification/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/atomic_file.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "tasks/classification/answering.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;
using Rows = std::vector<formats::Row>;

template <class Sink>
void answer_rows(const Classifier& classifier, TextRows& rows, const Sink& sink) {
  say(classifier, rows.notes());
  const std::vector<std::string> warnings = answer_all(classifier, rows.source(), sink);
  warn(classifier.options(), rows.warnings());
  warn(classifier.options(), warnings);
}

TextRows open_to_predict(const Classifier& classifier, const fs::path& table, const TableFormat& format,
                         const PredictionLayout& layout) {
  if (layout.top < 0) refuse("`top` must be at least 1, not {}", layout.top);
  if (layout.top > 0 && classifier.is_regression())
    refuse("`top` ranks classes, and this model gives a value");
  return open_table(classifier, table, format, RowUse::unlabelled);
}

std::vector<std::size_t> find_columns(formats::TableReader& table, const std::vector<std::string>& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    if (const std::size_t column = table.column_anywhere(name); std::ranges::count(columns, column) == 0)
      columns.push_back(column);
  }
  return columns;
}

// The answer's own names stay, so an input column that has one of them gives way.
Cells names_beside(const Cells& own, const formats::TableReader& table,
                   std::span<const std::size_t> columns) {
  std::set<std::string> taken;
  for (const std::string& name : table.columns()) taken.insert(formats::folded(name));
  Cells names;
  for (const std::size_t column : columns) {
    std::string& name = names.emplace_back(table.columns()[column]);
    if (std::ranges::count(own, formats::folded(name)) == 0) continue;
    while (taken.contains(formats::folded(name))) name.insert(0, "input_");
  }
  return names;
}

// The `top` likeliest, the best first; or with 0, all in their own order.
std::vector<int> classes_of(const Answer& answer, int top) {
  std::vector<int> ids(answer.scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (top == 0) return ids;
  std::ranges::stable_sort(ids, std::greater(), [&](int id) { return answer.scores[id]; });
  ids.resize(std::min<std::size_t>(ids.size(), top));
  return ids;
}

// The model computes in 32 bits, and more digits would only be noise.
std::string shown(double number) { return fmt::format("{}", static_cast<float>(number)); }

Cells as_json(Cells texts) {
  for (std::string& text : texts) text = formats::quoted_for_json(text);
  return texts;
}

}  // namespace

void predict(const Classifier& classifier, const fs::path& table,
             const std::function<void(std::span<const Answer>)>& sink, const TableFormat& format) {
  TextRows rows = open_table(classifier, table, format, RowUse::unlabelled);
  answer_rows(classifier, rows,
              [&](const Rows& /*batch*/, const std::vector<Answer>& answers) { sink(answers); });
}

void predict_as_json(const Classifier& classifier, const fs::path& table,
                     const std::function<void(std::string_view)>& sink, const TableFormat& format,
                     const PredictionLayout& layout) {
  TextRows rows = open_to_predict(classifier, table, format, layout);
  const std::vector<std::size_t> kept = find_columns(rows.table(), layout.kept_columns);
  const Cells own = classifier.is_regression() ? Cells{"value"} : Cells{"label", "scores"};
  const Cells keys = as_json(names_beside(own, rows.table(), kept));
  const Cells labels = as_json(classifier.head().labels);

  const auto members_of = [&](const Answer& answer) {
    if (classifier.is_regression()) return R"("value": )" + shown(answer.value);
    Cells scores;
    for (const int id : classes_of(answer, layout.top))
      scores.push_back(labels[id] + ": " + shown(answer.scores[id]));
    return fmt::format(R"("label": {}, "scores": {{{}}})", labels[answer.label], fmt::join(scores, ", "));
  };
  answer_rows(classifier, rows, [&](const Rows& batch, const std::vector<Answer>& answers) {
    std::string lines;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      lines += '{';
      for (std::size_t k = 0; k < kept.size(); ++k)
        lines += fmt::format("{}: {}, ", keys[k], rows.table().as_json(batch[i], kept[k]));
      lines += members_of(answers[i]) + "}\n";
    }
    sink(lines);
  });
}

void write_predictions(const Classifier& classifier, const fs::path& table, const fs::path& output,
                       const TableFormat& format, const PredictionLayout& layout) {
  std::error_code absent;
  if (fs::equivalent(table == "-" ? "/dev/stdin" : table, output, absent) &&
      fs::is_regular_file(output, absent))
    refuse("{} is the input; name another output file", output.string());
  TextRows rows = open_to_predict(classifier, table, format, layout);
  std::vector<std::size_t> kept = find_columns(rows.table(), layout.kept_columns);
  if (kept.empty()) {
    kept.resize(rows.table().columns().size());
    std::iota(kept.begin(), kept.end(), 0);
  }
  const std::vector<std::string>& labels = classifier.head().labels;
  const int top = std::clamp(layout.top, 1, static_cast<int>(labels.size()));
  Cells own{"prediction", "score"};
  for (int rank = 2; rank <= top; ++rank)
    own.insert(own.end(), {fmt::format("prediction_{}", rank), fmt::format("score_{}", rank)});
  Cells header = names_beside(own, rows.table(), kept);
  header.insert(header.end(), own.begin(), own.end());

  if (output.has_parent_path()) make_folder(output.parent_path());
  AtomicFile file(output);
  file.write(formats::csv_line(header));
  answer_rows(classifier, rows, [&](const Rows& batch, const std::vector<Answer>& answers) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Answer& answer = answers[i];
      Cells cells;
      for (const std::size_t column : kept) cells.push_back(batch[i].cells[column]);
      if (classifier.is_regression()) cells.insert(cells.end(), {shown(answer.value), ""});
      for (const int id : classes_of(answer, top))
        cells.insert(cells.end(), {labels[id], shown(answer.scores[id])});
      file.write(formats::csv_line(cells));
    }
  });
  file.commit();
  if (layout.kept_columns.empty()) warn(classifier.options(), rows.table().warnings_of_lost_columns());
}

void write_submission(const Classifier& classifier, TextRows rows, const fs::path& file) {
  constexpr double kTopSimilarity = 5;  // The site refuses an STS-B score that is off the scale.
  make_folder(file.parent_path());
  AtomicFile output(file);
  output.write("index\tprediction\n");
  std::int64_t index = 0;
  answer_rows(classifier, rows, [&](const auto& /*batch*/, const std::vector<Answer>& answers) {
    for (const Answer& answer : answers) {
      const std::string prediction =
          classifier.is_regression() ? fmt::format("{:.3f}", std::clamp(answer.value, 0.0, kTopSimilarity))
                                     : classifier.head().labels[answer.label];
      output.write(fmt::format("{}\t{}\n", index++, prediction));
    }
  });
  output.commit();
}

}  // namespace levin::tasks
