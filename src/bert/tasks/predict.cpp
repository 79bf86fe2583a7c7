#include "bert/tasks/predict.hpp"

#include <algorithm>

#include "bert/tasks/answering.hpp"
#include "bert/tasks/sequence_model.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

template <class Sink>
void answer_rows(const Classifier& classifier, TextRows& rows, const Sink& sink) {
  std::int64_t truncated = 0;
  answer_all(
      classifier, [&] { return rows.next(); }, [&](const formats::Row& row) { return rows.text_of(row); },
      [&](std::vector<formats::Row>& batch, const std::vector<Answer>& answers) {
        truncated += std::ranges::count_if(answers, &Answer::truncated);
        sink(batch, answers);
      });
  say(classifier, rows.notes());
  if (truncated > 0) say(classifier, {truncation_note(truncated, classifier.options().sequence_length)});
}

// The two new columns keep their names, so an input column that has one of them gives way.
formats::Cells output_header(formats::Cells names) {
  for (std::string& name : names) {
    if (formats::folded(name) == "prediction" || formats::folded(name) == "score") name.insert(0, "input_");
  }
  names.insert(names.end(), {"prediction", "score"});
  return names;
}

}  // namespace

void predict(const Classifier& classifier, const fs::path& table,
             const std::function<void(std::span<const Answer>)>& sink, const TableFormat& format) {
  TextRows rows = open_table(classifier, table, format, RowUse::unlabelled);
  answer_rows(classifier, rows,
              [&](const auto& /*batch*/, const std::vector<Answer>& answers) { sink(answers); });
}

void write_predictions(const Classifier& classifier, const fs::path& table, const fs::path& output,
                       const TableFormat& format) {
  std::error_code absent;
  if (fs::equivalent(table, output, absent))
    refuse("{} is the input; name another output file", output.string());
  TextRows rows = open_table(classifier, table, format, RowUse::unlabelled);
  if (output.has_parent_path()) make_folder(output.parent_path());
  AtomicFile file(output);
  file.write(formats::csv_line(output_header(rows.table().columns())));
  answer_rows(classifier, rows, [&](std::vector<formats::Row>& batch, const std::vector<Answer>& answers) {
    const auto shown = [](double number) { return fmt::format("{}", static_cast<float>(number)); };
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Answer& answer = answers[i];
      formats::Cells& cells = batch[i].cells;
      cells.push_back(classifier.is_regression() ? shown(answer.value)
                                                 : classifier.head().labels[answer.label]);
      cells.push_back(classifier.is_regression() ? "" : shown(answer.scores[answer.label]));
      file.write(formats::csv_line(cells));
    }
  });
  file.commit();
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

}  // namespace levin::bert
