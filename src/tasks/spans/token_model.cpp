#include "tasks/spans/token_model.hpp"

#include "models/blocks.hpp"
#include "models/folder_files.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {
namespace {

std::function<Tensor(const Tensor&)> transform_of(const Scope& root, const models::Config& config) {
  const auto build = family_of(config).token_transform;
  return build != nullptr ? build(root, config) : nullptr;
}

}  // namespace

TokenModel::TokenModel(const Scope& root, const models::Config& config, const std::string& head, int outputs,
                       double head_dropout)
    : encoder_(encoder_scope(root, config), config),
      transform_(transform_of(root, config)),
      site_(root / "dropout"),
      head_(root / head, config.width, outputs, {.init = init_of(config)}),
      head_dropout_(head_dropout) {}

TokenModel TokenModel::load(const models::SavedModel& saved, const std::string& head, int outputs) {
  Parameters parameters;
  TokenModel model(parameters.root(), saved.config, head, outputs);
  load_whole_model(saved, parameters);
  return model;
}

Tensor TokenModel::outputs_of(Step& step, const Tensor& states) const {
  return head_(dropout(step, site_, transform_ ? transform_(states) : states, head_dropout_));
}

WindowedText::WindowedText(std::string_view text, const Tokenizer& tokenizer, const WindowOptions& options)
    : tokens(tokenizer.encode_with_offsets(text)),
      words(words_of(tokens, tokenizer, text)),
      windows(windows_over(tokens, tokenizer, options)) {}

void run_windows(const Predictor& predictor, const InferenceOptions& options,
                 std::span<const WindowedText> texts, const CallOptions& call,
                 const std::function<void(std::size_t, const Window&, std::span<const float>)>& sink) {
  WindowQueue queue(predictor, options, call.between_windows);
  for (std::size_t text = 0; text < texts.size(); ++text) {
    for (const Window& window : texts[text].windows)
      queue.add(window.example,
                [&sink, &window, text](std::span<const float> logits) { sink(text, window, logits); });
  }
  queue.flush();
}

}  // namespace levin::tasks
