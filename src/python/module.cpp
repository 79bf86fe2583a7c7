#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/option_names.hpp"
#include "cli/task_flags.hpp"
#include "levin/fork_gate.hpp"
#include "levin/version.hpp"

// levin/_core.pyi declares what is here. No call holds the GIL while it works. Each calls back between
// batches, which is when Python gets to raise KeyboardInterrupt, and when another thread gets to fork.

namespace levin::python {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;

using tasks::CallOptions;
using Strings = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::optional<std::string>>>;
using Matrix = nb::ndarray<nb::numpy, float, nb::ndim<2>>;
using Format = std::tuple<Strings, bool, std::string, std::string>;  // Text columns, header, encoding, sheet.
using LineSink = std::function<void(const std::string&)>;
using Progress = std::function<void(std::size_t done)>;

// For as long as a call is in the library.
struct Working {
  nb::gil_scoped_release released;
  fork_gate::Pass pass;
};

// Python's code may fork, or wait for a thread that does.
template <class... Arguments>
void call_back(const std::function<void(Arguments...)>& function,
               std::type_identity_t<Arguments>... arguments) {
  const fork_gate::Pause pause;
  function(arguments...);
}

// A message may quote bytes that are not UTF-8.
nb::object message_of(std::string_view text) {
  const std::string message = cli::with_flags(text);
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
}

nb::object helper(const char* name) { return nb::module_::import_("levin._messages").attr(name); }

void warn(const std::string& warning) {
  const fork_gate::Pause pause;
  const nb::gil_scoped_acquire held;
  helper("warn")(message_of(warning));
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  const nb::object raised =
      helper("error")(message_of(error.what()), dynamic_cast<const InputError*>(&error) != nullptr);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

std::vector<tasks::Text> texts_of(Pairs pairs) {
  std::vector<tasks::Text> texts;
  texts.reserve(pairs.size());
  for (auto& [first, second] : pairs) texts.push_back({std::move(first), std::move(second)});
  return texts;
}

tasks::TableFormat format_of(const Format& format) {
  const auto& [columns, header, encoding, sheet] = format;
  return {.text_columns = columns, .header = header, .encoding = encoding, .sheet = sheet};
}

struct Model {
  tasks::LoadedModel loaded;
  CallOptions call;  ///< What each call starts from.
};

// `words` are the flags of `levin predict` that say which model to run, and how.
void open(Model* self, const Strings& words, const hub::DownloadOptions& download) {
  const cli::Command command{.name = "predict"};
  cli::Flags flags(command, words);
  cli::InferenceFlags inference(flags);
  inference.add_call_flags({"--allow-no-answer"});
  inference.parse();
  tasks::InferenceOptions options = inference.silent_options();
  options.on_warning = options.run.on_warning = warn;
  // The command's watchdog ends the process, which here is the user's own.
  if (!flags.given("--device-timeout")) options.run.accelerator.watchdog = {};
  const fs::path folder = models::find_model(inference.model(), download, models::ModelUse::encoder);
  new (self) Model{tasks::LoadedModel(models::SavedModel::map(folder), options), inference.call()};
}

void load(Model* self, const std::vector<nb::bytes>& flags,
          const std::function<void(const std::string&, std::int64_t, std::int64_t)>& on_download) {
  Strings words;
  for (const nb::bytes& flag : flags) words.emplace_back(flag.c_str(), flag.size());
  const auto show = [&](const hub::DownloadProgress& now) {
    call_back(on_download, now.file, now.bytes, now.total_bytes);
  };
  const Working working;
  open(self, words, {.on_progress = show, .on_warning = warn});
}

// Sets up the model's own job, and gives its platform and its description.
std::pair<std::string, std::string> start(const Model& model) {
  const RunInfo& info = model.loaded.own().info();
  return {info.platform, info.description};
}

// Each keyword is an option's flag, with underscores.
CallOptions call_with(const Model& model, const nb::dict& keywords) {
  CallOptions call = model.call;
  for (const tasks::Option& option : options_of(call)) {
    std::string keyword = option.flag.substr(2);
    std::ranges::replace(keyword, '-', '_');
    if (!keywords.contains(keyword.c_str())) continue;
    const nb::object value = keywords[keyword.c_str()];
    if (!value.is_none() &&
        !std::visit([&](auto* target) { return nb::try_cast(value, *target); }, option.target))
      throw nb::type_error(("`" + keyword + "` has a value of the wrong type").c_str());
  }
  // No flag sets the descriptions: the command has them from a file.
  if (keywords.contains("descriptions")) call.descriptions = nb::cast<Strings>(keywords["descriptions"]);
  return call;
}

std::pair<Strings, Strings> read_class_names(const fs::path& file) {
  tasks::ClassNames classes = tasks::read_class_names(file);
  return {std::move(classes.names), std::move(classes.descriptions)};
}

void predict_texts(const Model& model, Pairs texts, const CallOptions& call, const LineSink& sink) {
  model.loaded.pipeline_for(call).predict_texts(
      texts_of(std::move(texts)), [&](std::string_view lines) { call_back(sink, std::string(lines)); }, call);
}

void predict_table(const Model& model, const fs::path& table, const Format& format, const CallOptions& call,
                   const LineSink& sink) {
  model.loaded.pipeline_for(call).predict(
      table, [&](std::string_view lines) { call_back(sink, std::string(lines)); }, format_of(format), call);
}

Matrix embed(const Model& model, Pairs texts, const CallOptions& call, const Progress& progress) {
  const tasks::Embedder& embedder = model.loaded.embedder();
  const std::size_t rows = texts.size();
  const std::size_t width = embedder.width(call);
  auto values = std::make_unique<std::vector<float>>();
  values->reserve(rows * width + 1);
  const auto keep = [&](std::span<const tasks::TextVector> batch) {
    for (const tasks::TextVector& vector : batch)
      values->insert(values->end(), vector.values.begin(), vector.values.end());
    call_back(progress, values->size() / width);
  };
  embedder.embed_texts(texts_of(std::move(texts)), keep, call);

  const fork_gate::Pause pause;
  const nb::gil_scoped_acquire held;
  float* data = values->data();
  const nb::capsule owner(values.release(),
                          [](void* owned) noexcept { delete static_cast<std::vector<float>*>(owned); });
  return {data, {rows, width}, owner};
}

// The copy states the length that the embedder reads, which a model's tokenizer alone may have stated.
void save_embedder(const Model& model, const fs::path& folder) {
  models::SavedModel copy = model.loaded.saved();
  copy.head.sequence_length = model.loaded.embedder().head().sequence_length;
  copy.save(folder);
}

std::string rerank(const Model& model, const std::string& query, const Strings& texts,
                   const CallOptions& call, const Progress& progress) {
  const auto show = [&](std::size_t done) { call_back(progress, done); };
  JsonValue list = JsonValue::array();
  for (const tasks::RankedText& ranked : model.loaded.reranker().rank_texts(query, texts, call, show))
    list.push(to_json(ranked));
  return list.text();
}

}  // namespace

NB_MODULE(_core, module) {
  using Released = nb::call_guard<Working>;
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // A daemon thread may hold a model until the end.
  module.def("version", [] { return std::string(version()); });
  module.def("before_fork", fork_gate::close, nb::call_guard<nb::gil_scoped_release>());
  module.def("after_fork_in_parent", fork_gate::open);
  module.def("after_fork_in_child", fork_gate::open_in_child);
  module.def(
      "read_texts",
      [](const fs::path& table, const Format& format) {
        return tasks::read_texts(table, format_of(format), warn);
      },
      Released());
  module.def("read_class_names", read_class_names, Released());
  nb::class_<CallOptions>(module, "Call");  // NOLINT(bugprone-unused-raii): it registers the class
  nb::class_<Model>(module, "LoadedModel")
      .def("__init__", load)
      .def_prop_ro("task", [](const Model& model) { return model.loaded.task(); })
      .def_prop_ro("labels", [](const Model& model) { return model.loaded.saved().head.labels; })
      .def_prop_ro("value_labels", [](const Model& model) { return model.loaded.saved().head.value_labels; })
      .def_prop_ro("revision", [](const Model& model) { return model.loaded.saved().revision; })
      .def("start", start, Released())
      .def("call", call_with)
      .def("predict_texts", predict_texts, Released())
      .def("predict_table", predict_table, Released())
      .def("embed", embed, Released())
      .def("save_embedder", save_embedder, Released())
      .def("rerank", rerank, Released());
}

}  // namespace levin::python
