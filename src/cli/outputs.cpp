#include "cli/outputs.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>

#include "levin/corpus.hpp"
#include "levin/error.hpp"
#include "levin/files.hpp"
#include "levin/models/files.hpp"
#include "levin/models/folder.hpp"

namespace levin::cli {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

void append(const Paths& more, Paths& all) { std::ranges::copy(more, std::back_inserter(all)); }

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

fs::path resolved(const fs::path& path) {
  std::error_code absent;
  return fs::canonical(path, absent);
}

// Those that are there already.
Paths files_written(const fs::path& output, const std::vector<std::string>& patterns) {
  if (!is_folder(output)) return files_matching(output, {});
  Paths files;
  for (const fs::path pattern : patterns) {
    append(pattern.filename() == kModelFiles ? models::model_files(output / pattern.parent_path())
                                             : files_matching(output, pattern),
           files);
  }
  return files;
}

// A model from the hub is not fetched for this. Its files are those in its own folder of the cache.
Paths files_of_model(std::string model, const Paths& outputs) {
  if (is_folder(model)) return models::model_files(models::find_model(model));
  model = model.substr(0, model.find('@'));
  if (const std::size_t slash = model.find('/'); slash != std::string::npos) model.replace(slash, 1, "--");
  Paths files;
  std::ranges::copy_if(outputs, std::back_inserter(files), [&](const fs::path& output) {
    return std::ranges::count(resolved(output), fs::path("models--" + model)) > 0;
  });
  return files;
}

// A folder to write in may lie in a folder to read, and what an earlier call wrote there is then no input.
Paths files_of_corpus(const std::string& path, const fs::path& output) {
  Paths files = expand_paths({path});
  if (!is_folder(path) || !(is_folder(output) || output == "/dev/stdout")) return files;
  const fs::path place = resolved(output) / "";
  Paths others = files;
  std::erase_if(others, [&](const fs::path& file) {
    return (resolved(file.parent_path()) / file.filename() / "").native().starts_with(place.native());
  });
  return others.empty() ? files : others;
}

bool takes_paths(const FlagSpec& spec) {
  return spec.placeholder == "PATH" || spec.placeholder == "FILE" || spec.placeholder == "DIR";
}

Paths files_read(const FlagSpec& spec, const fs::path& output, const Paths& outputs) {
  Paths files;
  for (const std::string& value : spec.values) {
    try {
      if (spec.name == "--model") append(files_of_model(value, outputs), files);
      if (takes_paths(spec) && !value.empty() && value != "-") append(files_of_corpus(value, output), files);
    } catch (const InputError&) {
      continue;  // The command says what is wrong with it, when it comes to read it.
    }
  }
  return files;
}

void protect_from(const fs::path& output, const std::vector<std::string>& patterns, const std::string& name,
                  const std::deque<FlagSpec>& specs) {
  const Paths outputs = files_written(output, patterns);
  if (outputs.empty()) return;
  Paths inputs{"-"};
  for (const FlagSpec& spec : specs) {
    if (!spec.written) append(files_read(spec, output, outputs), inputs);
  }
  expect_no_input_among(outputs, inputs, name);
}

}  // namespace

void protect_inputs(const std::deque<FlagSpec>& specs) {
  for (const FlagSpec& spec : specs) {
    if (spec.written && !spec.values.empty() && !spec.values.back().empty())
      protect_from(spec.values.back(), *spec.written, spec.name, specs);
  }
  protect_from("/dev/stdout", {}, "file for standard output", specs);
}

bool has_extension(const fs::path& output, std::string_view extension) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(output.extension().native(), extension, {}, lower);
}

}  // namespace levin::cli
