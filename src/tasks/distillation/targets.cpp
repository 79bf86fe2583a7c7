#include "tasks/distillation/targets.hpp"

#include <fmt/format.h>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "formats/safetensors.hpp"
#include "tasks/distillation/transfer_rows.hpp"
#include "tasks/inference/row_progress.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kShardPrefix = "shard-";
constexpr std::size_t kShardBytes = 200'000;  // Of text. A kill loses a few seconds.

std::string checksum_of(const NamedArrays& tensors, std::span<const Text> texts) {
  return to_hex(levin::fingerprint_of(tensors)) + to_hex(fingerprint_of(texts));
}

void write_shard(const fs::path& file, std::span<const Text> texts, std::span<const Array> targets,
                 std::span<const fs::path> sources) {
  std::vector<float> values;
  std::vector<std::int32_t> sizes;
  for (const Array& each : targets) {
    values.insert(values.end(), each.values<float>().begin(), each.values<float>().end());
    sizes.push_back(static_cast<std::int32_t>(each.size()));
  }
  const NamedArrays tensors{{"values", values}, {"sizes", sizes}};
  formats::write_safetensors(file, {tensors, {{"checksum", checksum_of(tensors, texts)}}}, sources);
}

// Nothing if it is absent, damaged, or of other texts.
std::vector<Array> read_shard(const fs::path& file, std::span<const Text> texts) try {
  formats::Safetensors shard = formats::read_safetensors(file);
  if (shard.metadata["checksum"] != checksum_of(shard.tensors, texts)) return {};
  std::vector<Array> targets;
  auto next = shard.tensors.at("values").values<float>().begin();
  for (const std::int32_t size : shard.tensors.at("sizes").values<std::int32_t>()) {
    targets.emplace_back(std::vector(next, next + size));
    next += size;
  }
  return targets;
} catch (const InputError&) {
  return {};
}

}  // namespace

std::optional<std::vector<Array>> teachers_targets(const std::function<DistillationTask::Teacher()>& open,
                                                   std::span<const Text> texts, const fs::path& folder,
                                                   const DistillOptions& options,
                                                   const std::function<bool()>& has_time) {
  make_folder(folder);
  RowProgress progress(options.progress, options.on_message, "texts answered");
  DistillationTask::Teacher teacher;
  std::vector<Array> targets;
  std::size_t found = 0;
  for (int index = 0; targets.size() < texts.size(); ++index) {
    const std::span some = first_of(texts.subspan(targets.size()), kShardBytes);
    const fs::path file = folder / fmt::format("{}{}.safetensors", kShardPrefix, index);
    std::vector<Array> shard = read_shard(file, some);
    found += shard.size();
    if (shard.empty()) {
      if (teacher && !has_time()) return std::nullopt;
      if (!teacher) teacher = open();
      shard = teacher(some);
      write_shard(file, some, shard, options.inputs);
      const std::size_t done = targets.size() + some.size();
      progress.show(static_cast<std::int64_t>(done),
                    static_cast<double>(done - found) / static_cast<double>(texts.size() - found));
    }
    std::ranges::move(shard, std::back_inserter(targets));
  }
  progress.clear();
  return targets;
}

void remove_targets(const fs::path& folder) {
  for (const fs::path& file : entries(folder, kShardPrefix)) remove_file(file);
  std::error_code not_empty;
  fs::remove(folder, not_empty);
}

}  // namespace levin::tasks
