#include "cli/flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/completion.hpp"
#include "cli/help.hpp"
#include "cli/option_names.hpp"
#include "cli/outputs.hpp"
#include "cli/parser.hpp"
#include "levin/error.hpp"
#include "levin/tasks/options.hpp"

namespace levin::cli {
namespace {

bool exclusive(const FlagSpec& a, const FlagSpec& b) {
  return std::ranges::count(a.excluded, b.name) + std::ranges::count(b.excluded, a.name) > 0;
}

void check_value(const FlagSpec& spec, const std::string& text) {
  if (!spec.choices.empty() && std::ranges::count(spec.choices, text) == 0) {
    throw InputError(fmt::format("expected one of {}, not '{}'", join(spec.choices, ", "), text));
  }
  if (!spec.minimum) return;
  double number = 0;
  read_value(text, number);
  if (number < *spec.minimum)
    throw InputError(fmt::format("expected at least {}, not {}", *spec.minimum, text));
}

void apply(Setting setting) try {
  FlagSpec& spec = *setting.spec;
  const std::size_t most = spec.kind == FlagSpec::Kind::list ? spec.max_values.value_or(SIZE_MAX) : 1;
  if (setting.values.empty()) throw InputError("expected a value");
  if (setting.values.size() > most) {
    throw InputError(fmt::format("got {} values, but takes at most {}", setting.values.size(), most));
  }
  for (auto& text : setting.values) {
    check_value(spec, text);
    if (setting.inverted == spec.is_negation) continue;
    bool on = false;
    read_value(text, on);
    text = on ? "false" : "true";
  }
  spec.store(setting.values);
  spec.values = setting.values;
  spec.given = true;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", setting.source, error.what()));
}

// Applies the settings of one source: the command line or a config file.
void apply_all(const std::vector<Setting>& settings) {
  for (auto setting = settings.begin(); setting != settings.end(); ++setting) {
    for (auto earlier = settings.begin(); earlier != setting; ++earlier) {
      if (!exclusive(*earlier->spec, *setting->spec)) continue;
      throw InputError(fmt::format("give {} or {}, not both", earlier->source, setting->source));
    }
    apply(*setting);
  }
}

}  // namespace

std::string detail::show_number(double number) { return fmt::format("{:.7g}", number); }

Flag Flag::required() const {
  spec_->required = true;
  return *this;
}

Flag Flag::placeholder(std::string text) const {
  spec_->placeholder = std::move(text);
  return *this;
}

Flag Flag::shown_default(std::string text) const {
  spec_->shown_default = std::move(text);
  return *this;
}

Flag Flag::alias(std::string name) const {
  spec_->aliases.push_back({std::move(name)});
  return *this;
}

Flag Flag::inverted_alias(std::string name) const {
  spec_->aliases.push_back({std::move(name), true});
  return *this;
}

Flag Flag::choices(std::vector<std::string> names) const {
  spec_->choices = std::move(names);
  return *this;
}

Flag Flag::excludes(std::string name) const {
  spec_->excluded.push_back(std::move(name));
  return *this;
}

Flag Flag::at_least(double minimum) const {
  spec_->minimum = minimum;
  return *this;
}

Flag Flag::max_values(std::size_t count) const {
  spec_->max_values = count;
  return *this;
}

Flag Flag::negation() const {
  spec_->is_negation = true;
  return *this;
}

Flag Flag::member(const std::string& name) const {
  name_option(name, spec_->name);
  return *this;
}

Flag Flag::writes(std::vector<std::string> patterns) const {
  spec_->written = std::move(patterns);
  return *this;
}

Flag Flag::reader(FlagSpec::Kind kind, std::function<void(const std::vector<std::string>&)> read) const {
  spec_->kind = kind;
  spec_->store = std::move(read);
  return *this;
}

Flags::Flags(const Command& command, std::vector<std::string> arguments, Purpose purpose)
    : command_(command), arguments_(std::move(arguments)), purpose_(purpose) {}

Flag Flags::declare(FlagSpec spec) {
  spec.section = section_;
  if (!spec.positional()) {
    std::string words = spec.name.substr(2);
    std::ranges::replace(words, '-', '_');
    name_option(words, spec.name);
  }
  return Flag(specs_.emplace_back(std::move(spec)));
}

void Flags::add(const std::vector<tasks::Option>& options, const std::vector<std::string>& only) {
  for (const tasks::Option& option : options) {
    if (!only.empty() && std::ranges::count(only, option.flag) == 0) continue;
    const Flag flag =
        std::visit([&](auto* target) { return add(option.flag, *target, option.help); }, option.target);
    if (option.fallback)
      flag.shown_default(
          std::visit([](const auto& value) { return fmt::format("{}", value); }, *option.fallback));
    if (!option.shown_default.empty()) flag.shown_default(option.shown_default);
    if (!option.placeholder.empty()) flag.placeholder(option.placeholder);
    if (!option.choices.empty()) flag.choices(option.choices);
    if (option.minimum) flag.at_least(*option.minimum);
    if (!option.excludes.empty()) flag.excludes(option.excludes);
    if (!option.alias.empty()) flag.alias(option.alias);
    if (option.is_negation) flag.negation();
  }
}

Flag Flags::operator[](std::string_view name) {
  const auto spec = std::ranges::find(specs_, name, &FlagSpec::name);
  if (spec == specs_.end()) throw Error(fmt::format("{} is not declared", name));
  return Flag(*spec);
}

Flag Flags::add_custom(std::string name, std::function<void(const std::string&)> read, std::string help) {
  FlagSpec spec{.name = std::move(name), .help = std::move(help), .placeholder = "VALUE"};
  spec.store = [read = std::move(read)](const std::vector<std::string>& texts) { read(texts.back()); };
  return declare(std::move(spec));
}

void Flags::parse() {
  section("General");
  add("--config", config_, "take flags from a TOML file; those on the command line win").placeholder("FILE");
  add("--json", json_, "give the result as JSON on standard output");
  if (purpose_ == Purpose::complete) throw HelpRequest{complete_flags(arguments_, specs_)};
  if (spelled("--help") || spelled("-h")) throw HelpRequest{command_help(command_, specs_, leading_)};

  apply_all(parse_command_line(command_.name, arguments_, specs_));
  if (!config_.empty()) read_config();
  for (const auto& spec : specs_) {
    if (!spec.required || spec.given) continue;
    throw InputError(fmt::format("{} is required; see `levin {} --help`", spec.name, command_.name));
  }
  protect_inputs(specs_);
}

void Flags::read_config() {
  auto settings = parse_config(command_.name, config_, specs_);
  std::erase_if(settings, [&](const Setting& setting) {
    return std::ranges::any_of(specs_, [&](const FlagSpec& spec) {
      return spec.given && (&spec == setting.spec || exclusive(spec, *setting.spec));
    });
  });
  apply_all(settings);
}

std::vector<std::string> Flags::command_line() const {
  std::vector<std::string> words{"levin", std::string(command_.name)};
  words.insert(words.end(), arguments_.begin(), arguments_.end());
  return words;
}

bool Flags::given(std::string_view name) const {
  return std::ranges::any_of(specs_, [&](const FlagSpec& spec) { return spec.name == name && spec.given; });
}

bool Flags::has_alias() const {
  return std::ranges::any_of(specs_, [&](const FlagSpec& spec) {
    return std::ranges::any_of(spec.aliases, [&](const FlagSpec::Alias& alias) {
      return spelled(alias.name) || spelled("--no" + alias.name.substr(2));
    });
  });
}

bool Flags::spelled(std::string_view spelling) const {
  return std::any_of(arguments_.begin(), std::ranges::find(arguments_, "--"),
                     [&](std::string_view word) { return word.substr(0, word.find('=')) == spelling; });
}

}  // namespace levin::cli
