#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "cli/option_names.hpp"
#include "levin/version.hpp"
#include "python/loaded_model.hpp"

// levin/_core.pyi declares what is here. No call holds the GIL while it works. Each calls back between
// batches, which is when Python gets to raise KeyboardInterrupt.

namespace levin::python {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;

using Strings = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::optional<std::string>>>;
using Matrix = nb::ndarray<nb::numpy, float, nb::ndim<2>>;
using Format = std::tuple<Strings, bool, std::string>;  // Text columns, header, encoding.
using LineSink = std::function<void(const std::string&)>;
using Progress = std::function<void(std::size_t done)>;

// A message may quote bytes that are not UTF-8.
nb::object message_of(std::string_view text) {
  const std::string message = cli::with_flags(text);
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
}

nb::object helper(const char* name) { return nb::module_::import_("levin._messages").attr(name); }

void warn(const std::string& warning) {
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
  const auto& [columns, header, encoding] = format;
  return {.text_columns = columns, .header = header, .encoding = encoding};
}

void load(LoadedModel* self, const std::vector<nb::bytes>& flags,
          const std::function<void(const std::string&, std::int64_t, std::int64_t)>& on_download) {
  Strings words;
  for (const nb::bytes& flag : flags) words.emplace_back(flag.c_str(), flag.size());
  const auto show = [&](const hub::DownloadProgress& now) {
    on_download(now.file, now.bytes, now.total_bytes);
  };
  const nb::gil_scoped_release released;
  new (self) LoadedModel(words, {.on_progress = show, .on_warning = warn});
}

void predict_texts(LoadedModel& model, Pairs texts, int top, const LineSink& sink) {
  model.pipeline().predict_texts(
      texts_of(std::move(texts)), [&](std::string_view lines) { sink(std::string(lines)); }, top);
}

void predict_table(LoadedModel& model, const fs::path& table, const Format& format,
                   const Strings& kept_columns, int top, const LineSink& sink) {
  model.pipeline().predict(table, [&](std::string_view lines) { sink(std::string(lines)); },
                           format_of(format), {kept_columns, top});
}

Matrix embed(LoadedModel& model, Pairs texts, const std::optional<std::string>& prompt,
             const std::optional<std::string>& prompt_name, std::optional<bool> normalize, int dimensions,
             const Progress& progress) {
  const tasks::Embedder& embedder = model.embedder();
  const tasks::VectorOptions options{prompt, prompt_name, normalize, dimensions};
  embedder.encode({}, options);  // Checks them, even if there is no text.
  const std::size_t rows = texts.size();
  const std::size_t width = dimensions > 0 ? dimensions : embedder.width();
  auto values = std::make_unique<std::vector<float>>();
  values->reserve(rows * width + 1);
  const auto keep = [&](std::span<const tasks::TextVector> batch) {
    for (const tasks::TextVector& vector : batch)
      values->insert(values->end(), vector.values.begin(), vector.values.end());
    progress(values->size() / width);
  };
  embedder.embed_texts(texts_of(std::move(texts)), keep, options);

  const nb::gil_scoped_acquire held;
  float* data = values->data();
  const nb::capsule owner(values.release(),
                          [](void* owned) noexcept { delete static_cast<std::vector<float>*>(owned); });
  return {data, {rows, width}, owner};
}

std::vector<double> score(LoadedModel& model, const std::string& query, const Strings& texts,
                          const std::string& label, const Progress& progress) {
  std::vector<double> scores;
  model.reranker(label).score_texts(query, texts, [&](std::span<const double> batch) {
    scores.insert(scores.end(), batch.begin(), batch.end());
    progress(scores.size());
  });
  return scores;
}

auto fill_mask(LoadedModel& model, const std::string& text, int top) {
  std::vector<std::vector<std::tuple<std::string, int, double>>> masks;
  for (const std::vector<tasks::Guess>& guesses : model.filler()(text, top)) {
    masks.emplace_back();
    for (const auto& [token, id, score] : guesses) masks.back().emplace_back(token, id, score);
  }
  return masks;
}

}  // namespace

NB_MODULE(_core, module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // A daemon thread may hold a model until the end.
  module.def("version", [] { return std::string(version()); });
  module.def(
      "read_texts",
      [](const fs::path& table, const Format& format) {
        return tasks::read_texts(table, format_of(format), warn);
      },
      Released());
  nb::class_<LoadedModel>(module, "LoadedModel")
      .def("__init__", load)
      .def_prop_ro("task", &LoadedModel::task)
      .def_prop_ro("labels", &LoadedModel::labels)
      .def(
          "description", [](LoadedModel& model) { return model.info().description; }, Released())
      .def("predict_texts", predict_texts, Released())
      .def("predict_table", predict_table, Released())
      .def("embed", embed, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg(), Released())
      .def("score", score, Released())
      .def("fill_mask", fill_mask, Released());
}

}  // namespace levin::python
