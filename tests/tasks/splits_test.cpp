// Which files of a data set are scored, or read as a corpus.

#include <gmock/gmock.h>

#include "core/listing.hpp"
#include "levin/corpus.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "tasks/pretraining/corpus_source.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Splits : public ::testing::Test {
 protected:
  Paths scored(const Paths& paths) {
    warnings.clear();
    InferenceOptions options;
    options.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
    return tables_to_score(paths, true, options);
  }

  testing::TempDir folder;
  std::filesystem::path train = folder.write("data/train-00000-of-00001.parquet", "a");
  std::filesystem::path test = folder.write("data/test-00000-of-00001.parquet", "b");
  std::vector<std::string> warnings;
};

TEST_F(Splits, AGlobIsScoredAsAFolderIs) {
  folder.write("data/extra.parquet", "c");
  for (const char* input : {"data", "data/*.parquet", "d*"}) {
    EXPECT_THAT(scored({folder / input}), ElementsAre(test)) << input;
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("are left out: 1"), HasSubstr("extra.parquet"))))
        << input;
  }
  EXPECT_THAT(scored({folder / "data/train-*"}), ElementsAre(train));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Splits, EachNamedFileIsScoredOnce) {
  EXPECT_THAT(scored({train.string() + "," + test.string(), folder / "data"}), ElementsAre(train, test));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("named like a training and a test split")));
  EXPECT_THAT(testing::error_from<InputError>([&] {
                scored({test, folder / "absent.csv"});
              }),
              HasSubstr("cannot read"));
}

TEST_F(Splits, ACorpusInParquetIsOneSplit) {
  EXPECT_THAT(testing::error_from<InputError>([&] { expand_paths({folder / "data/*"}); }),
              HasSubstr("it has the splits"));
  EXPECT_THAT(expand_paths({folder / "data/train-*"}), ElementsAre(train));
}

TEST_F(Splits, ACorpusOfTextsHasAllItsFilesAndWarnsOfSplits) {
  folder.write("wiki/wiki.train.raw", "a");
  folder.write("wiki/wiki.valid.raw", "b");
  Corpus corpus{.paths = {folder / "wiki/*.raw"}};
  corpus.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
  EXPECT_EQ(expand_paths(corpus.paths).size(), 2);
  const CorpusSource source(corpus);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("named like a training and a validation split")));
}

}  // namespace
}  // namespace levin::tasks
