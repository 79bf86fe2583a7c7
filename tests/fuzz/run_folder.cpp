// A run's folder. The heading names the file that the rest replaces.

#include "core/files.hpp"
#include "fuzz/target.hpp"
#include "levin/report.hpp"
#include "train/files/checkpoint.hpp"
#include "train/files/logs.hpp"
#include "train/files/records.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  const std::string_view name = take_heading(input);
  if (name == train::kStateFile) {
    train::encode_state(train::decode_state(input, "state.json"));
    return;
  }
  copy_fixture("run_version_1", folder);
  if (name == "manifest.json") {
    train::verify_checkpoint(folder.write("checkpoints/step-00000004/manifest.json", input).parent_path());
    return;
  }
  folder.write(name == train::kRunFile ? name : train::kMetricsFile, input);
  write_report(folder.path());
  require(read_file(folder / "report.html").find("<script") == std::string::npos);
  train::MetricsCsv(folder.path(), 2).append(3, {{"loss", 1}, {"other", 2}});
}
