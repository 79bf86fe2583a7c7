#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  std::string query;
  std::filesystem::path input = "-";
  tasks::TableFormat format;
  InferenceFlags inference(flags);
  flags.add("--query", query, "what the texts should answer or be like").required().placeholder("TEXT");
  flags.add("--input", input, "a table; or a .txt file, or -, with one text a line").placeholder("FILE");
  inference.add_call_flags({"--top", "--label"});
  add_table_flags(flags, format);
  flags["--text-column"].shown_default("guessed");
  add_encoding_flag(flags, format.encoding);
  inference.parse();

  const tasks::LoadedModel model = inference.load(models::ModelUse::prediction);
  announce(model.reranker().info());
  for (const tasks::RankedText& ranked : model.reranker().rank_rows(query, input, format, inference.call()))
    write_out(to_json(ranked).text() + '\n');
  return 0;
}

}  // namespace

Command rerank_command() {
  return {"rerank", "order texts by how well they fit a query, with a cross-encoder",
          "levin rerank --model cross-encoder/ms-marco-MiniLM-L6-v2 --query 'Where is my card?' "
          "--input answers.txt --top 3",
          run};
}

}  // namespace levin::cli
