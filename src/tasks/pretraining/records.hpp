#pragma once

#include "levin/tasks/masked_text.hpp"

namespace levin::tasks {

struct RecordOptions {
  bool next_sentence = true;  ///< Use the records' next-sentence labels.
  int max_length = 512;
  std::stop_token stop;
};

/// The examples in TFRecord files of Google's and KerasNLP's BERT, with the masks that they hold. It checks
/// every record first, and throws `InputError` for one that is damaged or does not suit `tokenizer`.
std::unique_ptr<PretrainingData> read_tfrecords(const std::vector<std::filesystem::path>& files,
                                                const Tokenizer& tokenizer,
                                                const RecordOptions& options = {});

}  // namespace levin::tasks
