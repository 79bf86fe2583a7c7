#include "formats/workbook/xml_archive.hpp"

#include <expat.h>
#include <zip.h>

#include <charconv>
#include <exception>
#include <new>

#include "core/fail.hpp"
#include "core/memory.hpp"

namespace levin::formats {
namespace {

constexpr int kMaxDepth = 64;
constexpr std::int64_t kMaxPartBytes = std::int64_t{4} << 30;
constexpr std::int64_t kMaxTagBytes = std::int64_t{16} << 20;

// A sheet's XML shrinks by a factor of 5 to 50.
constexpr std::int64_t kAllowance = std::int64_t{128} << 20;
constexpr std::int64_t kMaxRatio = 200;

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

}  // namespace

std::string_view XmlHandler::Attributes::operator[](std::string_view name) const {
  for (const char** pair = pairs_; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == name) return pair[1];
  }
  return {};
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

void XmlArchive::read(const std::string& part, XmlHandler& handler) const {
  for (XmlPart xml(*this, part, handler); xml.read_on();) {
  }
}

void XmlArchive::refuse_damage(std::string_view cause) const {
  refuse("{} is a damaged workbook ({}); copy or save it again", name_, cause);
}

struct XmlPart::State {
  const XmlArchive& archive;
  std::string part;
  XmlHandler& handler;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file{nullptr, zip_fclose};
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser{XML_ParserCreate(nullptr), XML_ParserFree};
  std::int64_t size = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_at_last_event = 0;
  int depth = 0;
  bool has_ended = false;
  std::exception_ptr error;

  // An exception must not pass through Expat, which is C.
  template <class Work>
  static void handle(void* data, const Work& work) {
    State& state = *static_cast<State*>(data);
    if (state.error) return;
    try {
      state.bytes_at_last_event = state.bytes_read;
      work(state);
    } catch (...) {
      state.error = std::current_exception();
      XML_StopParser(state.parser.get(), XML_FALSE);
    }
  }

  static void on_open(void* data, const char* name, const char** attributes) {
    handle(data, [&](State& state) {
      if (++state.depth > kMaxDepth)
        refuse("{}: its XML nests deeper than the limit of {} levels", state.archive.name(), kMaxDepth);
      state.handler.open(local_name(name), XmlHandler::Attributes(attributes));
    });
  }

  static void on_close(void* data, const char* name) {
    handle(data, [&](State& state) {
      --state.depth;
      state.handler.close(local_name(name));
    });
  }

  static void on_text(void* data, const char* text, int size) {
    handle(data, [&](State& state) { state.handler.text({text, static_cast<std::size_t>(size)}); });
  }

  // Only a document type can define entities, and no spreadsheet writes one.
  static void on_document_type(void* data, const char* /*name*/, const char* /*system*/, const char* /*id*/,
                               int /*has_subset*/) {
    handle(data, [](State& state) { state.archive.refuse_damage(state.part + " declares a document type"); });
  }
};

XmlPart::XmlPart(const XmlArchive& archive, const std::string& part, XmlHandler& handler)
    : state_(new State{archive, part, handler}) {
  zip_t* const zip = archive.zip_.get();
  zip_stat_t status;
  if (zip_stat(zip, part.c_str(), ZIP_FL_NOCASE, &status) != 0)
    archive.refuse_damage(fmt::format("it lacks {:.60}", part));
  if (status.size > kMaxPartBytes)
    refuse("{} has a part of more than the limit of {}; save it as CSV", archive.name(),
           format_bytes(kMaxPartBytes));
  state_->size = static_cast<std::int64_t>(status.size);
  if (state_->size > kAllowance + kMaxRatio * archive.size()) {
    refuse("{} expands to over {} and {} times its size; if that is right, save it as CSV", archive.name(),
           format_bytes(kAllowance), kMaxRatio);
  }
  state_->file.reset(zip_fopen_index(zip, status.index, 0));
  if (!state_->file) archive.refuse_damage(zip_strerror(zip));

  XML_Parser parser = state_->parser.get();
  if (parser == nullptr) throw std::bad_alloc();
  XML_SetUserData(parser, state_.get());
  XML_SetElementHandler(parser, State::on_open, State::on_close);
  XML_SetCharacterDataHandler(parser, State::on_text);
  XML_SetStartDoctypeDeclHandler(parser, State::on_document_type);
}

XmlPart::~XmlPart() = default;

bool XmlPart::read_on() {
  constexpr int kBlockBytes = 16 << 10;
  State& state = *state_;
  if (state.has_ended) return false;
  XML_Parser parser = state.parser.get();
  void* const block = XML_GetBuffer(parser, kBlockBytes);
  if (block == nullptr) throw std::bad_alloc();
  const std::int64_t bytes = zip_fread(state.file.get(), block, kBlockBytes);
  if (bytes < 0) state.archive.refuse_damage(zip_file_strerror(state.file.get()));
  state.bytes_read += bytes;
  if (state.bytes_read > state.size) state.archive.refuse_damage(state.part + " is larger than it says");
  if (state.bytes_read - state.bytes_at_last_event > kMaxTagBytes)
    state.archive.refuse_damage(state.part + " has a tag without end");
  state.has_ended = bytes == 0;
  const XML_Status status = XML_ParseBuffer(parser, static_cast<int>(bytes), state.has_ended ? 1 : 0);
  if (state.error) std::rethrow_exception(state.error);
  if (status != XML_STATUS_OK)
    state.archive.refuse_damage(
        fmt::format("{:.60}: {}", state.part, XML_ErrorString(XML_GetErrorCode(parser))));
  return true;
}

double XmlPart::share_read() const {
  return state_->size == 0 ? 1 : static_cast<double>(state_->bytes_read) / static_cast<double>(state_->size);
}

}  // namespace levin::formats
