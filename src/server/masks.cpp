#include <fmt/core.h>

#include "levin/tasks/fill_mask.hpp"
#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::Text;
using Masks = std::vector<std::vector<tasks::Guess>>;

Job job_for(const std::shared_ptr<tasks::MaskFiller>& filler, const Body& body) {
  constexpr int kMostGuesses = 100;
  const int top = body.object("parameters").count("top_k").value_or(5);
  if (top > kMostGuesses)
    throw Refusal(422, fmt::format(R"("top_k" may be {} at most)", kMostGuesses), "top_k");
  const auto compute = [=](std::span<const Text> texts) {
    std::vector<Masks> all;
    for (const Text& text : texts) all.push_back((*filler)(text.first, top));
    return outputs_of(std::move(all));
  };
  return {.texts = {{body.text("inputs")}}, .kind = fmt::format("masks {}", top), .compute = compute};
}

std::string as_the_command_prints(const Masks& masks) {
  const auto guesses_for = [&](std::size_t mask) {
    return json_list(masks[mask].size(), [&](std::size_t i) {
      const auto& [token, id, score] = masks[mask][i];
      return fmt::format(R"({{"token":{},"id":{},"score":{}}})", json_string(token), id, json_number(score));
    });
  };
  return fmt::format(R"({{"masks":{}}})", json_list(masks.size(), guesses_for));
}

// The Inference API repeats the text for each guess, and huggingface_hub reads only one mask's.
Job inference_api_job(Job job, const std::string& mask) {
  constexpr std::size_t kMostBytes = 100'000;
  if (job.texts.front().first.size() > kMostBytes)
    throw Refusal(413, fmt::format("a text with a mask may have {} bytes", kMostBytes), "inputs");
  job.render = [mask](std::span<const Text> texts, std::span<const Output> outputs) {
    const auto& masks = answer_in<Masks>(outputs.front());
    if (masks.size() > 1) throw Refusal(422, "this route fills one mask; /predict fills several", "inputs");
    return json_list(masks.front().size(), [&](std::size_t i) {
      const auto& [token, id, score] = masks.front()[i];
      std::string filled = texts.front().first;
      const std::size_t at = filled.find(mask);
      const bool has_two_spaces = token.starts_with(' ') && at > 0 && filled[at - 1] == ' ';
      filled.replace(at, mask.size(), token, has_two_spaces ? 1 : 0);
      return fmt::format(R"({{"score":{},"token":{},"token_str":{},"sequence":{}}})", json_number(score), id,
                         json_string(token), json_string(filled));
    });
  };
  return job;
}

}  // namespace

void add_mask_filling(Service& service, const models::SavedModel& model, const ServiceOptions& options) {
  const auto filler = std::make_shared<tasks::MaskFiller>(model, options.inference.run);
  std::vector<std::string> spellings{"[MASK]"};
  if (const std::int32_t own = model.tokenizer.special().mask; own >= 0)
    spellings.push_back(model.tokenizer.vocabulary().token(own));
  service.task = "fill-mask";
  service.routes["/predict"] = [=](const Body& body) {
    Job job = job_for(filler, body);
    job.render = render_each<Masks>(false, as_the_command_prints);
    return job;
  };
  service.routes["/"] = [=, embed = service.routes["/"]](const Body& body) {
    for (const std::string& mask : spellings) {
      if (body.is_text("inputs") && body.text("inputs").find(mask) != std::string::npos)
        return inference_api_job(job_for(filler, body), mask);
    }
    return embed(body);
  };
}

}  // namespace levin::server
