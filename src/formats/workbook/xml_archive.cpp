#include "formats/workbook/xml_archive.hpp"

#include <zip.h>

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "core/memory.hpp"

namespace levin::formats {
namespace {

constexpr int kMaxDepth = 64;
constexpr std::int64_t kMaxPartBytes = std::int64_t{2} << 30;

// A sheet's XML shrinks by a factor of 5 to 50.
constexpr std::int64_t kAllowance = std::int64_t{32} << 20;
constexpr std::int64_t kMaxRatio = 200;

std::string_view without_prefix(std::string_view name) { return name.substr(name.find(':') + 1); }

bool nests_too_deeply(pugi::xml_node top) {
  struct Walker final : pugi::xml_tree_walker {
    bool for_each(pugi::xml_node& /*node*/) override { return depth() < kMaxDepth; }
  } walker;
  return !top.traverse(walker);
}

}  // namespace

std::string_view local_name(pugi::xml_node element) { return without_prefix(element.name()); }

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return local_name(child) == name; });
}

std::string_view XmlHandler::Attributes::operator[](std::string_view name) const {
  return element_.find_attribute([&](pugi::xml_attribute own) { return without_prefix(own.name()) == name; })
      .value();
}

std::int64_t XmlHandler::Attributes::count(std::string_view name, std::int64_t fallback) const {
  const std::string_view text = (*this)[name];
  if (text.empty()) return fallback;
  std::int32_t value = -1;
  return std::from_chars(text.begin(), text.end(), value).ptr == text.end() ? value : -1;
}

XmlArchive::XmlArchive(const std::filesystem::path& file, std::string name) : name_(std::move(name)) {
  int code = 0;
  zip_t* const opened = zip_open(file.c_str(), ZIP_RDONLY, &code);
  if (opened == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    refuse_damage(cause);
  }
  zip_.reset(opened, zip_discard);
  std::error_code absent;
  size_ = static_cast<std::int64_t>(std::filesystem::file_size(file, absent));
}

bool XmlArchive::has(const std::string& part) const {
  return zip_name_locate(zip_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0;
}

std::unique_ptr<const XmlPart> XmlArchive::load(const std::string& part) const {
  zip_stat_t status;
  if (zip_stat(zip_.get(), part.c_str(), ZIP_FL_NOCASE, &status) != 0)
    refuse_damage(fmt::format("it lacks {:.60}", part));
  if (status.size > kMaxPartBytes)
    refuse("{} has a part of more than the limit of {}; save it as CSV", name_, format_bytes(kMaxPartBytes));
  const auto size = static_cast<std::int64_t>(status.size);
  if (size > kAllowance + kMaxRatio * size_)
    refuse("{} expands to over {} and {} times its size; if that is right, save it as CSV", name_,
           format_bytes(kAllowance), kMaxRatio);

  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip_.get(), status.index, 0),
                                                               zip_fclose);
  if (!file) refuse_damage(zip_strerror(zip_.get()));
  auto xml = std::make_unique<XmlPart>();
  // Only a read at the end compares the checksum.
  xml->bytes.resize(size);
  char beyond = 0;
  if (zip_fread(file.get(), xml->bytes.data(), size) != size || zip_fread(file.get(), &beyond, 1) != 0)
    refuse_damage(fmt::format("{:.60} is not as it was saved", part));

  // pugixml expands no entity that a document defines, and so no more text can come of it.
  const pugi::xml_parse_result result =
      xml->tree.load_buffer_inplace(xml->bytes.data(), size, pugi::parse_default | pugi::parse_ws_pcdata);
  if (!result) refuse_damage(fmt::format("{:.60}: {}", part, result.description()));
  if (nests_too_deeply(xml->tree))
    refuse("{}: its XML nests deeper than the limit of {} levels", name_, kMaxDepth);
  return xml;
}

void XmlArchive::read(const std::string& part, XmlHandler& handler) const {
  const std::shared_ptr<const XmlPart> xml = load(part);
  for (XmlWalk walk(xml, xml->tree.document_element()); walk.step(handler);) {
  }
}

void XmlArchive::refuse_damage(std::string_view cause) const {
  refuse("{} is a damaged workbook ({}); copy or save it again", name_, cause);
}

bool XmlWalk::step(XmlHandler& handler) {
  if (next_.empty()) return false;
  pugi::xml_node node = next_;
  const auto is_element = [&] { return node.type() == pugi::node_element; };
  is_element() ? handler.open(local_name(node), XmlHandler::Attributes(node)) : handler.text(node.value());
  for (next_ = node.first_child(); next_.empty(); node = node.parent()) {
    if (is_element()) handler.close(local_name(node));
    if (node == top_) break;
    next_ = node.next_sibling();
  }
  return true;
}

double XmlWalk::share_read() const {
  if (next_.empty()) return 1;
  return std::clamp(static_cast<double>(next_.offset_debug()) / static_cast<double>(part_->bytes.size()), 0.0,
                    1.0);
}

}  // namespace levin::formats
