#include "levin/tasks/options.hpp"

#include "levin/tasks/loaded_model.hpp"

namespace levin::tasks {
namespace {

// docs/finetuning.md and docs/pretraining.md give these defaults, and a run records those that it took.
constexpr const char* kByRecipe = "the recipe's";

template <class Options>
void add_flags_of(std::map<std::string, std::string>& flags) {
  Options options;
  for (const Option& option : options_of(options))
    flags.emplace(option.is_negation ? option.member + " = false" : option.member, option.flag);
}

}  // namespace

// The tables are easier to read with one option to a few lines.
// clang-format off

std::vector<Option> options_of(Recipe& recipe) {
  return {
      {.target = &recipe.steps, .member = "recipe.steps", .flag = "--steps",
       .help = "the length of the run, in optimizer steps",
       .shown_default = kByRecipe, .minimum = 1, .excludes = "--epochs", .alias = "--num_train_steps"},
      {.target = &recipe.epochs, .member = "recipe.epochs", .flag = "--epochs",
       .help = "the length of the run, in passes over the data", .shown_default = kByRecipe, .minimum = 1},
      {.target = &recipe.batch_size, .member = "recipe.batch_size", .flag = "--batch-size",
       .help = "sequences for one step, over all workers, devices and parts",
       .shown_default = kByRecipe, .minimum = 1},
      {.target = &recipe.sequence_length, .member = "sequence_length", .flag = "--seq-length",
       .help = "the most tokens in a sequence; without it, a classifier reads whole texts",
       .shown_default = kByRecipe, .minimum = 1},
      {.target = &recipe.learning_rate, .member = "recipe.learning_rate", .flag = "--lr",
       .help = "the peak learning rate, or auto for a range test; in finetune, several run a search",
       .shown_default = kByRecipe},
      {.target = &recipe.optimizer, .member = "recipe.optimizer", .flag = "--optimizer",
       .help = "the rule that updates the weights",
       .fallback = "adamw", .shown_default = kByRecipe, .choices = {"adamw", "adam", "lamb", "muon", "sgd"}},
      {.target = &recipe.schedule, .member = "recipe.schedule", .flag = "--schedule",
       .help = "the rate after the warm-up; wsd holds it, then lets it fall",
       .fallback = "linear", .shown_default = kByRecipe, .choices = {"linear", "cosine", "wsd", "constant"}},
      {.target = &recipe.warmup, .member = "recipe.warmup", .flag = "--warmup",
       .help = "the steps in which the rate rises, or below 1 their share of the run",
       .fallback = 0.1, .shown_default = kByRecipe, .minimum = 0},
      {.target = &recipe.weight_decay, .member = "recipe.weight_decay", .flag = "--weight-decay",
       .help = "the decay of the weights that are matrices",
       .fallback = 0.01, .shown_default = kByRecipe, .minimum = 0},
      {.target = &recipe.clip_norm, .member = "recipe.clip_norm", .flag = "--clip-norm",
       .help = "the gradient's largest norm; 0 is no limit", .fallback = 1.0, .minimum = 0},
      {.target = &recipe.dropout, .member = "recipe.dropout", .flag = "--dropout",
       .help = "the share of activations to drop", .shown_default = kByRecipe, .minimum = 0},
      {.target = &recipe.seed, .member = "recipe.seed", .flag = "--seed",
       .help = "for weights, order, masks and dropout", .fallback = std::int64_t{0}, .alias = "--random_seed"},
  };
}

std::vector<Option> options_of(UpdateOptions& update) {
  return {
      {.target = &update.recompute, .member = "update.recompute", .flag = "--recompute",
       .help = "keep only each layer's input, and compute the rest again"},
      {.target = &update.freeze, .member = "update.freeze", .flag = "--freeze",
       .help = "do not train the weights below these paths, such as '*.embeddings'",
       .shown_default = "none", .placeholder = "PATTERN"},
      {.target = &update.lora_rank, .member = "update.lora_rank", .flag = "--lora-rank",
       .help = "train only the head and updates of this rank, and save them merged",
       .shown_default = "train all", .minimum = 1},
      {.target = &update.average_weights, .member = "update.average_weights", .flag = "--average-weights",
       .help = "validate and save a moving average of the weights, with this decay",
       .shown_default = "no average", .minimum = 0},
  };
}

std::vector<Option> options_of(FinetuneOptions& options) {
  return {
      {.target = &options.train, .member = "train", .flag = "--train",
       .help = "a table of texts and labels, such as CSV, a workbook, Parquet, JSON or a folder; or CoNLL",
       .placeholder = "FILE"},
      {.target = &options.model, .member = "model", .flag = "--model",
       .help = "the encoder to start from: a model's folder, a run's folder, or NAME[@REVISION] on the hub",
       .shown_default = "chosen for the texts", .placeholder = "M", .alias = "--saved_model_input"},
      {.target = &options.task, .member = "task", .flag = "--task",
       .help = "classification, regression, multi-label, tagging, question-answering or embedding. With --data, "
               "a GLUE task: cola, sst2, mrpc, stsb, qqp, mnli, qnli, rte or wnli",
       .shown_default = "classification", .placeholder = "NAME", .alias = "--task_name"},
      {.target = &options.validation, .member = "validation", .flag = "--validation",
       .help = "a file like --train, to validate on", .shown_default = "rows held out of --train",
       .placeholder = "FILE"},
      {.target = &options.validation_fraction, .member = "validation_fraction", .flag = "--validation-fraction",
       .help = "the part of --train to validate on, and never to train on", .shown_default = kByRecipe},
      {.target = &options.regression, .member = "regression", .flag = "--regression",
       .help = "the labels are amounts, not classes"},
      {.target = &options.prompt, .member = "prompt", .flag = "--prompt",
       .help = "goes before each text, and is saved with the model",
       .shown_default = "none, or for an E5 model that classifies one text 'query: '"},
      {.target = &options.prompt_name, .member = "prompt_name", .flag = "--prompt-name",
       .help = "take one of the prompts in the model's folder", .shown_default = "none", .placeholder = "NAME"},
      {.target = &options.frozen_layers, .member = "frozen_layers", .flag = "--frozen-layers",
       .help = "leave the embeddings and this many of the lowest layers as they are",
       .shown_default = kByRecipe, .minimum = 0},
      {.target = &options.labels, .member = "labels", .flag = "--labels",
       .help = "the classes by name; with --unlabelled, they need no --train",
       .shown_default = "those of --train", .placeholder = "NAME", .excludes = "--labels-file"},
      {.target = &options.labels_file, .member = "labels_file", .flag = "--labels-file",
       .help = "the same from a file, which may give each a description", .shown_default = "none",
       .placeholder = "FILE"},
      {.target = &options.unlabelled, .member = "unlabelled", .flag = "--unlabelled",
       .help = "texts of the same kind, without labels", .shown_default = "none", .placeholder = "FILE"},
      {.target = &options.glue.folder, .member = "glue.folder", .flag = "--data",
       .help = "the folder with a GLUE task's files, or with the folders of several tasks", .placeholder = "DIR"},
      {.target = &options.submission, .member = "submission", .flag = "--submission",
       .help = "predict a GLUE task's test sets, unless this is false", .fallback = true,
       .alias = "--do_evaluation"},
  };
}

std::vector<Option> options_of(PretrainOptions& options) {
  return {
      {.target = &options.recipe, .member = "recipe", .flag = "--recipe",
       .help = "modern trains ModernBERT with Muon; classic trains BERT as published, and learns far more slowly",
       .fallback = "modern", .shown_default = "modern; classic for TFRecords and KerasNLP's flags",
       .choices = {"classic", "modern"}},
      {.target = &options.model_size, .member = "model_size", .flag = "--model-size",
       .help = "the size of a new model", .fallback = "tiny",
       .choices = {"tiny", "mini", "small", "medium", "base", "large"}, .excludes = "--model",
       .alias = "--model_size"},
      {.target = &options.model, .member = "model", .flag = "--model",
       .help = "go on from a model's folder, a run's folder, or NAME[@REVISION] on the hub", .placeholder = "M"},
      {.target = &options.vocabulary, .member = "vocabulary", .flag = "--vocab",
       .help = "a WordPiece vocabulary; for text without one, one is trained",
       .placeholder = "FILE", .alias = "--vocab_file"},
      {.target = &options.vocabulary_size, .member = "vocabulary_size", .flag = "--vocab-size",
       .help = "the size of a vocabulary that is trained",
       .fallback = std::int64_t{VocabularyOptions().size}, .shown_default = "by the size of the corpus",
       .minimum = 1, .alias = "--vocabulary_size"},
      {.target = &options.validation_fraction, .member = "validation_fraction", .flag = "--validation-fraction",
       .help = "the part of --input to validate on, and never to train on",
       .shown_default = "by the size of the corpus", .minimum = 0, .excludes = "--validation"},
      {.target = &options.cased, .member = "cased", .flag = "--cased",
       .help = "keep capitals and accents", .fallback = false,
       .shown_default = "for a script that needs its marks"},
      {.target = &options.next_sentence, .member = "next_sentence", .flag = "--no-nsp",
       .help = "masked words alone, with no next-sentence task", .is_negation = true},
      {.target = &options.mask_rate, .member = "mask_rate", .flag = "--mask-rate",
       .help = "the share of tokens to predict", .shown_default = kByRecipe},
      {.target = &options.always_mask, .member = "always_mask", .flag = "--always-mask",
       .help = "make each of them [MASK], and not only 80%", .shown_default = kByRecipe},
      {.target = &options.whole_words, .member = "whole_words", .flag = "--whole-word-masking",
       .help = "mask all pieces of a word together"},
      {.target = &options.short_rate, .member = "short_rate", .flag = "--short-rate",
       .help = "the share of sequences that are made short", .shown_default = kByRecipe},
  };
}

std::vector<Option> options_of(TableFormat& format) {
  return {
      {.target = &format.text_columns, .member = "text_columns", .flag = "--text-column",
       .help = "by name or number; two are a pair, and a classifier joins more into one text",
       .shown_default = "the model's, or guessed", .placeholder = "C"},
      {.target = &format.label_columns, .member = "label_column", .flag = "--label-column",
       .help = "by name or number; for multi-label also several, of 0 and 1",
       .shown_default = "the model's, or guessed", .placeholder = "C"},
      {.target = &format.label_separator, .member = "label_separator", .flag = "--label-separator",
       .help = "what joins several labels in a cell", .shown_default = "the model's, or a comma"},
      {.target = &format.label_order, .member = "label_order", .flag = "--label-order",
       .help = "the labels in the order of their ids", .shown_default = "by name or number", .placeholder = "L"},
      {.target = &format.none_label, .member = "none_label", .flag = "--none-label",
       .help = "rows with this label belong to no class", .shown_default = "the model's, if any",
       .placeholder = "NAME"},
      {.target = &format.sheet, .member = "sheet", .flag = "--sheet",
       .help = "the sheet of a workbook", .shown_default = "the only one with a table", .placeholder = "NAME"},
      {.target = &format.header, .member = "header", .flag = "--no-header",
       .help = "the first row is data, and the columns go by number", .is_negation = true},
      {.target = &format.skip_bad_rows, .member = "skip_bad_rows", .flag = "--skip-bad-rows",
       .help = "skip and count rows that are malformed or lack a label"},
  };
}

std::vector<Option> options_of(CallOptions& call) {
  return {
      {.target = &call.top, .member = "top", .flag = "--top",
       .help = "only so many of the best, best first", .shown_default = "all", .minimum = 1},
      {.target = &call.kept_columns, .member = "kept_columns", .flag = "--keep-column",
       .help = "input columns to pass on unchanged, by name or number",
       .shown_default = "none; in a file all", .placeholder = "C"},
      {.target = &call.job, .member = "job", .flag = "--job",
       .help = "what the model is to do", .shown_default = "what it was fine-tuned for", .choices = job_names()},
      {.target = &call.label, .member = "label", .flag = "--label",
       .help = "to rerank with a model that has classes, the one whose probability is the score",
       .shown_default = "of two, one such as 1, true or relevant", .placeholder = "NAME"},
      {.target = &call.abstain, .member = "abstain", .flag = "--abstain",
       .help = "give no class to a text that fits none; this gives up about 5% of those that do"},
      {.target = &call.threshold, .member = "threshold", .flag = "--threshold",
       .help = "give no class where the top score is below this", .shown_default = "none", .minimum = 0},
      {.target = &call.explain, .member = "explain", .flag = "--explain",
       .help = "give each word's weight in the answer"},
      {.target = &call.labels, .member = "labels", .flag = "--labels",
       .help = "the classes by name, for an embedder or an NLI model",
       .shown_default = "the model's own", .placeholder = "NAME"},
      {.target = &call.hypothesis_template, .member = "hypothesis_template", .flag = "--hypothesis-template",
       .help = "the sentence for each of --labels, with {} in the place of the name",
       .shown_default = "'This example is {}.' for an NLI model; else the name alone"},
      {.target = &call.multi_label, .member = "multi_label", .flag = "--multi-label",
       .help = "an NLI model judges each of --labels on its own"},
      {.target = &call.allow_no_answer, .member = "allow_no_answer", .flag = "--allow-no-answer",
       .help = "a question may get no answer", .shown_default = "if the model was trained on such questions"},
      {.target = &call.prompt, .member = "prompt", .flag = "--prompt",
       .help = "goes before each text to embed, such as 'query: '", .shown_default = "the model's"},
      {.target = &call.prompt_name, .member = "prompt_name", .flag = "--prompt-name",
       .help = "take one of the prompts in the model's folder", .shown_default = "its default one",
       .placeholder = "NAME"},
      {.target = &call.normalize, .member = "normalize", .flag = "--normalize",
       .help = "give each vector a length of 1; --normalize=false does not",
       .shown_default = "as the model's folder says"},
      {.target = &call.dimensions, .member = "dimensions", .flag = "--dimensions",
       .help = "keep only the first values of each vector", .shown_default = "all", .minimum = 1},
  };
}

// clang-format on

const std::map<std::string, std::string>& flags_by_member() {
  static const std::map<std::string, std::string> all = [] {
    std::map<std::string, std::string> flags;
    add_flags_of<Recipe>(flags);
    add_flags_of<UpdateOptions>(flags);
    add_flags_of<FinetuneOptions>(flags);
    add_flags_of<PretrainOptions>(flags);
    add_flags_of<TableFormat>(flags);
    add_flags_of<CallOptions>(flags);
    return flags;
  }();
  return all;
}

}  // namespace levin::tasks
