// Reads the spreadsheets of OpenDocument, which has all sheets in one part.

#include <algorithm>
#include <set>

#include "formats/workbook/workbook.hpp"

namespace levin::formats {
namespace {

constexpr const char* kContent = "content.xml";

class OdsSheet final : public Sheet {
 public:
  using Sheet::Sheet;

 private:
  static bool is_cell(std::string_view name) { return name == "table-cell" || name == "covered-table-cell"; }

  void open(std::string_view name, const Attributes& attributes) override {
    // A comment, or a drawing, has paragraphs of its own.
    if (aside_depth_ > 0 || name == "annotation" || name == "frame" || name == "custom-shape") {
      ++aside_depth_;
    } else if (name == "table-row") {
      rows_ = attributes.count("number-rows-repeated", 1);
      column_ = 0;
    } else if (is_cell(name)) {
      start_cell(attributes);
    } else if (name == "p") {
      if (std::exchange(has_paragraph_, true)) append("\n", text_);
      in_paragraph_ = true;
    } else if (name == "s") {
      append(std::string(std::clamp<std::int64_t>(attributes.count("c", 1), 1, kMaxSheetColumns), ' '),
             text_);
    } else if (name == "tab" || name == "line-break") {
      append(name == "tab" ? "\t" : "\n", text_);
    }
  }

  void start_cell(const Attributes& attributes) {
    columns_ = attributes.count("number-columns-repeated", 1);
    merge_down(column_, number_, number_ + attributes.count("number-rows-spanned", 1) - 1);
    const std::string_view type = attributes["value-type"];
    value_.reset();
    kind_ = Value::json;
    if (type == "float" || type == "percentage" || type == "currency")
      value_ = shortest_number(attributes["value"]);
    if (type == "boolean") value_ = attributes["boolean-value"] == "true" ? "true" : "false";
    if (!value_) kind_ = Value::text;
    if (type == "date") value_ = plain_date(std::string(attributes["date-value"]));
    text_.clear();
    has_paragraph_ = false;
  }

  void text(std::string_view text) override {
    if (in_paragraph_ && aside_depth_ == 0) append(text, text_);
  }

  void close(std::string_view name) override {
    if (aside_depth_ > 0) {
      --aside_depth_;
    } else if (name == "p") {
      in_paragraph_ = false;
    } else if (is_cell(name)) {
      const std::string& cell = value_ ? *value_ : text_;
      for (std::int64_t i = 0; i < columns_ && !cell.empty(); ++i) set_cell(column_ + i, cell, kind_);
      column_ += columns_;
    } else if (name == "table-row") {
      end_row(number_, rows_);
      number_ += rows_;
    }
  }

  int aside_depth_ = 0;

  std::int64_t number_ = 1;
  std::int64_t rows_ = 1;  // How often the row stands, and the cell.
  std::int64_t columns_ = 1;
  std::int64_t column_ = 0;

  std::optional<std::string> value_;  // It overrules the text that the cell shows.
  Value kind_ = Value::text;
  std::string text_;
  bool has_paragraph_ = false;
  bool in_paragraph_ = false;
};

class Ods final : public Workbook {
 public:
  explicit Ods(const XmlArchive& archive) : content_(archive.load(kContent)), stored_bytes_(archive.size()) {
    const pugi::xml_node document = content_->tree.document_element();
    std::set<std::string_view> hidden_styles;
    for (const pugi::xml_node style : child_named(document, "automatic-styles")) {
      if (Attributes(child_named(style, "table-properties"))["display"] == "false")
        hidden_styles.insert(Attributes(style)["name"]);
    }
    for (const pugi::xml_node table : child_named(child_named(document, "body"), "spreadsheet")) {
      if (local_name(table) != "table") continue;
      const Attributes attributes(table);
      tabs_.push_back({std::string(attributes["name"]), hidden_styles.contains(attributes["style-name"])});
      tables_.push_back(table);
    }
  }

  const std::vector<Tab>& tabs() const override { return tabs_; }

  std::unique_ptr<Sheet> open(std::size_t tab, std::string name) const override {
    return std::make_unique<OdsSheet>(XmlWalk(content_, tables_[tab]), std::move(name), stored_bytes_);
  }

 private:
  using Attributes = XmlHandler::Attributes;

  std::shared_ptr<const XmlPart> content_;
  std::int64_t stored_bytes_;
  std::vector<Tab> tabs_;
  std::vector<pugi::xml_node> tables_;
};

}  // namespace

std::unique_ptr<Workbook> open_ods(const XmlArchive& archive) {
  auto workbook = archive.has(kContent) ? std::make_unique<Ods>(archive) : nullptr;
  return workbook && !workbook->tabs().empty() ? std::move(workbook) : nullptr;
}

}  // namespace levin::formats
