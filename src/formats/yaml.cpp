#include "formats/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>
#include <vector>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/json.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kMaxYamlBytes = std::size_t{32} << 20;

class JsonOfEvents final : public YAML::EventHandler {
 public:
  explicit JsonOfEvents(const std::string& name) : name_(name) {}

  std::string take() { return std::move(json_); }

  // A stray comma makes the parser give empty documents without end.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) refuse_at(mark, "this is not valid YAML");
    anchors_.clear();
  }
  void OnDocumentEnd() override { json_ += '\n'; }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) add(mark, anchor, awaits_name() ? "\"null\"" : "null");
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse_at(mark, "a value holds itself");
    add(mark, YAML::NullAnchor, json_.substr(found->second.first, found->second.second));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add(mark, anchor, quoted_for_json(value));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, "[");
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, "{");
  }
  void OnSequenceEnd() override { close(']'); }
  void OnMapEnd() override { close('}'); }

 private:
  struct Collection {
    std::size_t start;
    YAML::anchor_t anchor;
    std::size_t values = 0;  // In a map, names count too.
  };

  [[noreturn]] void refuse_at(const YAML::Mark& mark, std::string_view problem) const {
    refuse("{}:{}: {}", name_, mark.line + 1, problem);
  }

  bool in_map() const { return !open_.empty() && json_[open_.back().start] == '{'; }
  bool awaits_name() const { return in_map() && open_.back().values % 2 == 0; }

  void add(const YAML::Mark& mark, YAML::anchor_t anchor, std::string_view value) {
    if (awaits_name() && !value.starts_with('"'))
      refuse_at(mark, "a name is not a plain text; put it in quotes");
    if (!open_.empty() && open_.back().values > 0) json_ += in_map() && !awaits_name() ? ':' : ',';
    if (!open_.empty()) ++open_.back().values;
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {json_.size(), value.size()};
    json_ += value;
    if (json_.size() > kMaxJsonBytes)
      refuse_at(mark, "it expands to more than the limit of " + format_bytes(kMaxJsonBytes));
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, std::string_view bracket) {
    if (std::ssize(open_) == kMaxJsonDepth)
      refuse_at(mark, fmt::format("it nests deeper than {} levels", kMaxJsonDepth));
    add(mark, YAML::NullAnchor, bracket);
    open_.push_back({json_.size() - 1, anchor});
  }

  void close(char bracket) {
    json_ += bracket;
    const Collection& closed = open_.back();
    if (closed.anchor != YAML::NullAnchor)
      anchors_[closed.anchor] = {closed.start, json_.size() - closed.start};
    open_.pop_back();
  }

  const std::string& name_;
  std::string json_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, std::pair<std::size_t, std::size_t>> anchors_;  // Start and size in `json_`.
  int document_start_ = -1;
};

}  // namespace

std::string yaml_as_json(LineReader& lines, const std::string& name) {
  std::stringstream text;
  for (std::size_t bytes = 0; const auto line = lines.next();) {
    if (lines.damaged()) refuse("{}:{}: {}", name, lines.line_number(), problem_of_damage(lines));
    bytes += line->size() + 1;
    if (bytes > kMaxYamlBytes)
      refuse("{} is larger than the limit of {} for YAML; save it as CSV or JSON", name,
             format_bytes(kMaxYamlBytes));
    text << *line << '\n';
  }
  JsonOfEvents events(name);
  try {
    for (YAML::Parser parser(text); parser.HandleNextDocument(events);) {
    }
  } catch (const YAML::Exception& error) {
    refuse("{}:{}: this is not valid YAML: {:.100}", name, error.mark.line + 1, error.msg);
  }
  return events.take();
}

}  // namespace levin::formats
