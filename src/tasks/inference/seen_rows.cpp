#include "tasks/inference/seen_rows.hpp"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/format_version.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "levin/trainer.hpp"
#include "models/folder_files.hpp"
#include "models/run_models.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;

// Words that a file has in a list come with spaces that their text did not have.
std::string letters_of(const std::string& text) {
  std::string letters = formats::folded(text);
  std::erase_if(letters, [](char c) { return c == ' ' || c == '\r'; });
  return letters;
}

bool saves_model_in(const fs::path& run, const fs::path& folder) {
  if (folder.filename() == models::kModelFolder || folder.filename() == models::kUnfinishedFolder)
    return true;
  const Settings settings = read_record(run).value_or(RunRecord()).changeable;
  const auto found = settings.find(models::kModelFolderSetting);
  const std::string* place = found == settings.end() ? nullptr : std::get_if<std::string>(&found->second);
  std::error_code absent;
  return place != nullptr && fs::equivalent(run / *place, folder, absent);
}

formats::Json header_of(const SeenRows& rows) {
  return {{"rows", rows.hashes().size()}, {"whole", rows.is_whole()}};
}

SeenRows take_rows(const formats::JsonObject& header, std::string_view& bytes) {
  const auto count = static_cast<std::size_t>(header.get<std::int64_t>("rows"));
  if (count > bytes.size() / sizeof(std::uint64_t))
    refuse("{} is cut short; remove it, and repeat the run's command", header.source());
  std::vector<std::uint64_t> hashes(count);
  if (count > 0) std::memcpy(hashes.data(), bytes.data(), count * sizeof(std::uint64_t));
  bytes.remove_prefix(count * sizeof(std::uint64_t));
  return SeenRows(std::move(hashes), header.get<bool>("whole"));
}

}  // namespace

std::uint64_t row_hash(const Text& text) {
  return checksum(letters_of(text.first) + '\n' + letters_of(text.second.value_or("")));
}

fs::path find_seen_rows_file(const fs::path& folder) {
  std::error_code absent;
  const fs::path place = fs::canonical(folder, absent);
  if (absent) return {};
  if (is_present(place / kSeenRowsFile)) return place / kSeenRowsFile;
  const fs::path run = place.parent_path();
  return is_present(run / kSeenRowsFile) && saves_model_in(run, place) ? run / kSeenRowsFile : fs::path();
}

SeenRows::SeenRows(std::vector<std::uint64_t> hashes, bool is_whole)
    : hashes_(std::move(hashes)), is_whole_(is_whole) {
  std::ranges::sort(hashes_);
  hashes_.erase(std::unique(hashes_.begin(), hashes_.end()), hashes_.end());
}

SeenRows SeenRows::of_model_in(const fs::path& folder) {
  std::optional<SeenRowsRecord> record = SeenRowsRecord::read(find_seen_rows_file(folder).parent_path());
  return record ? std::move(record->after) : SeenRows({}, false);
}

bool SeenRows::contains(const Text& text) const {
  return !hashes_.empty() && std::ranges::binary_search(hashes_, row_hash(text));
}

void SeenRows::add(const SeenRows& other) {
  hashes_.insert(hashes_.end(), other.hashes_.begin(), other.hashes_.end());
  *this = SeenRows(std::move(hashes_), is_whole_ && other.is_whole_);
}

// A file that is private to another user tells nothing, and must not keep this one from the model.
std::optional<SeenRowsRecord> SeenRowsRecord::read(const fs::path& run) {
  const fs::path path = run / kSeenRowsFile;
  if (run.empty() || !may_read(path)) return std::nullopt;
  const std::string contents = read_file(path);
  std::string_view bytes = contents;
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const auto header = formats::JsonObject::parse(line, path.string());
  if (const int version = header.get<int>("version"); version > kVersion)
    refuse_newer_format(path.string(), version, kVersion);
  bytes.remove_prefix(std::min(bytes.size(), line.size() + 1));
  return SeenRowsRecord{header.get<std::string>("starting_weights"),
                        take_rows(header.get<formats::JsonObject>("before"), bytes),
                        take_rows(header.get<formats::JsonObject>("after"), bytes)};
}

// Whoever has the hashes can test a guess at a row, so they are as private as the rows.
void SeenRowsRecord::write(const fs::path& run, std::span<const fs::path> sources) const {
  AtomicFile file(run / kSeenRowsFile);
  file.limit_access(sources);
  file.write(formats::to_text({{"format", "levin-rows"},
                               {"version", kVersion},
                               {"starting_weights", starting_weights},
                               {"before", header_of(before)},
                               {"after", header_of(after)}}) +
             '\n');
  for (const SeenRows* rows : {&before, &after}) file.write(std::as_bytes(std::span(rows->hashes())));
  file.commit();
}

void count_seen(Evaluation& evaluation, std::int64_t seen, bool has_others) {
  evaluation.seen = seen;
  evaluation.held_out = has_others;
  if (!has_others) {
    evaluation.estimate.reset();
    evaluation.warnings.emplace_back(
        "the model has trained on every one of these rows, so the figures show only how well it remembers "
        "them. To measure it, give rows that it has not seen");
  } else if (seen > 0) {
    evaluation.warnings.push_back(fmt::format("the figures leave out {} row{} that the model has trained on",
                                              seen, seen == 1 ? "" : "s"));
  }
}

}  // namespace levin::tasks
