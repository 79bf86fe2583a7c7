#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <thread>

#include "core/files.hpp"
#include "core/listing.hpp"
#include "levin/models/folder.hpp"
#include "support/bert_samples.hpp"
#include "support/paths.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBias = "bert.pooler.dense.bias";

class Replacement : public ::testing::Test {
 protected:
  // The number is both in its config and in its weights.
  static SavedModel numbered(int number) {
    SavedModel model = SavedModel::load(testing::bert_fixture());
    model.head.answer_length = number;
    model.weights.at(kBias).mutable_values<float>()[0] = static_cast<float>(number);
    return model;
  }

  int number_in_folder() const {
    const SavedModel model = SavedModel::load(find_model(folder));
    EXPECT_EQ(model.weights.at(kBias).at(0), model.head.answer_length) << "a mix";
    return model.head.answer_length;
  }

  testing::TempDir dir;
  fs::path folder = dir / "model";
};

TEST_F(Replacement, AReaderNeverSeesAMix) {
  const std::array models{numbered(1), numbered(2)};
  models[0].save(folder);
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (int turn = 1; turn <= 40; ++turn) models[turn % 2].save(folder);
    is_done = true;
  });
  while (!is_done) EXPECT_THAT(number_in_folder(), ::testing::AnyOf(1, 2));
}

TEST_F(Replacement, AKilledWriterLeavesTheOldModelOrTheNewOne) {
  numbered(1).save(folder);
  numbered(2).save(folder / ".levin-new");
  fs::rename(folder / ".levin-new/config.json", dir / "config.json");
  EXPECT_EQ(number_in_folder(), 1);
  fs::rename(dir / "config.json", folder / ".levin-new/config.json");
  EXPECT_EQ(number_in_folder(), 2);
  fs::remove(folder / "config.json");
  fs::remove(folder / "model.safetensors");
  EXPECT_EQ(number_in_folder(), 2);
  numbered(3).save(folder);
  EXPECT_EQ(number_in_folder(), 3);
  EXPECT_THAT(entries(folder, "."), ::testing::IsEmpty());
}

TEST_F(Replacement, TheOldModelsFilesGoAndOthersStayWithTheirModes) {
  numbered(1).save(folder);
  for (const char* name : {"modules.json", "1_Pooling/config.json", "added_tokens.json", "notes.txt"})
    dir.write(fs::path("model") / name, "[]");
  fs::permissions(folder / "model.safetensors", fs::perms::owner_all);
  numbered(2).save(folder);
  numbered(2).save(dir / "fresh");
  EXPECT_EQ(entries(folder).size(), entries(dir / "fresh").size() + 1);
  EXPECT_EQ(read_file(folder / "notes.txt"), "[]");
  EXPECT_EQ(fs::status(folder / "model.safetensors").permissions(), fs::perms::owner_all);
}

}  // namespace
}  // namespace levin::models
