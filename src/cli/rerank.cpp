#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/tasks/reranking.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  std::string query;
  std::filesystem::path input = "-";
  int top = 0;
  tasks::RerankingOptions reranking;
  tasks::TableFormat format;
  bool no_header = false;
  InferenceFlags inference(flags);
  flags.add("--query", query, "what the texts should answer or be like").required().placeholder("TEXT");
  flags.add("--input", input, "a table; or a .txt file, or -, with one text a line").placeholder("FILE");
  flags.add("--top", top, "only so many of the best texts").at_least(1).shown_default("all");
  flags.add("--label", reranking.label, "for a model with classes, the one whose probability is the score")
      .shown_default("of two, one such as 1, true or relevant")
      .placeholder("NAME");
  add_table_flags(flags, format, no_header, "guessed");
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  format.header = !no_header;

  const tasks::Reranker reranker(inference.load(models::ModelUse::prediction), reranking,
                                 inference.options());
  announce(reranker.info());
  for (const auto& [index, score, text] : reranker.rank_rows(query, input, format, top))
    write_out(Json::object({{"index", index}, {"score", static_cast<float>(score)}, {"text", text}}).text() +
              '\n');
  return 0;
}

}  // namespace

Command rerank_command() {
  return {"rerank", "order texts by how well they fit a query, with a cross-encoder",
          "levin rerank --model cross-encoder/ms-marco-MiniLM-L6-v2 --query 'Where is my card?' --input "
          "answers.txt "
          "--top 3",
          run};
}

}  // namespace levin::cli
