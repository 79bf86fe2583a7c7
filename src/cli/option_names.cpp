#include "cli/option_names.hpp"

#include <array>
#include <optional>
#include <utility>

namespace levin::cli {
namespace {

constexpr auto kFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"accelerator.compile_cache_gibibytes", "--compile-cache-size"},
    {"accelerator.devices", "--devices"},
    {"accelerator.kind", "--accelerator"},
    {"accelerator.plugin", "--pjrt-plugin"},
    {"accelerator.threads", "--threads"},
    {"accelerator.watchdog", "--device-timeout"},
    {"allow_no_answer = true", "--allow-no-answer"},
    {"always_mask", "--always-mask"},
    {"batch_size", "--batch-size"},
    {"cache", "--cache-dir"},
    {"cased", "--cased"},
    {"cased = true", "--cased"},
    {"checkpoints.folder", "--checkpoint-dir"},
    {"checkpoints.keep", "--keep-checkpoints"},
    {"encoding", "--encoding"},
    {"find_rate", "--lr auto"},
    {"form", "--form"},
    {"glue.folder", "--data"},
    {"glue.name", "--task"},
    {"header = false", "--no-header"},
    {"kept_columns", "--keep-column"},
    {"label", "--label"},
    {"label_column", "--label-column"},
    {"label_columns", "--label-column"},
    {"label_separator", "--label-separator"},
    {"mask_rate", "--mask-rate"},
    {"model", "--model"},
    {"model_size", "--model-size"},
    {"next_sentence = false", "--no-nsp"},
    {"!next_sentence", "--no-nsp"},
    {"normalize = true", "--normalize"},
    {"output", "--output"},
    {"pooling", "--pooling"},
    {"precision", "--precision"},
    {"rates", "--lr"},
    {"recipe", "--recipe"},
    {"recipe.batch_size", "--batch-size"},
    {"recipe.clip_norm", "--clip-norm"},
    {"recipe.dropout", "--dropout"},
    {"recipe.epochs", "--epochs"},
    {"recipe.learning_rate", "--lr"},
    {"recipe.optimizer", "--optimizer"},
    {"recipe.schedule", "--schedule"},
    {"recipe.seed", "--seed"},
    {"recipe.steps", "--steps"},
    {"recipe.warmup", "--warmup"},
    {"recipe.weight_decay", "--weight-decay"},
    {"regression", "--regression"},
    {"sequence_length", "--seq-length"},
    {"short_rate", "--short-rate"},
    {"skip_bad_lines", "--skip-bad-lines"},
    {"skip_bad_rows", "--skip-bad-rows"},
    {"start_over", "--start-over"},
    {"task", "--task"},
    {"text_column", "--text-column"},
    {"text_columns", "--text-column"},
    {"text_field", "--text-field"},
    {"threads", "--threads"},
    {"top", "--top"},
    {"train", "--train"},
    {"update.accumulate", "--accumulate"},
    {"update.average_weights", "--average-weights"},
    {"update.freeze", "--freeze"},
    {"update.lora_rank", "--lora-rank"},
    {"update.recompute", "--recompute"},
    {"validation", "--validation"},
    {"validation_fraction", "--validation-fraction"},
    {"vocabulary", "--vocab"},
    {"vocabulary_size", "--vocab-size"},
    {"whole_words", "--whole-word-masking"},
    {"Workers::count", "--workers"},
    {"Workers::timeout", "--worker-timeout"},
});

std::optional<std::string> flag_for(std::string_view option) {
  for (const auto& [name, flag] : kFlags) {
    if (name == option) return std::string(flag);
  }
  constexpr std::string_view kEquals = " = ";
  const std::size_t equals = option.find(kEquals);
  if (equals == std::string_view::npos) return std::nullopt;
  const auto flag = flag_for(option.substr(0, equals));
  if (!flag) return std::nullopt;
  return *flag + ' ' + std::string(option.substr(equals + kEquals.size()));
}

}  // namespace

std::string with_flags(std::string_view message) {
  std::string result;
  while (true) {
    const std::size_t open = message.find('`');
    const std::size_t close = message.find('`', open + 1);
    if (open == std::string_view::npos || close == std::string_view::npos) return result.append(message);
    // A backtick that opens no option may be a user's, and the next may open one.
    const auto flag = flag_for(message.substr(open + 1, close - open - 1));
    result.append(message.substr(0, open)).append(flag.value_or("`"));
    message.remove_prefix((flag ? close : open) + 1);
  }
}

std::vector<std::string> with_flags(std::vector<std::string> messages) {
  for (std::string& message : messages) message = with_flags(message);
  return messages;
}

}  // namespace levin::cli
