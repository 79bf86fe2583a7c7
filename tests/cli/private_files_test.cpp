// What Levin writes tells no more of a user's rows, and of the user, than their own files do.

#include <gmock/gmock.h>

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

class NothingLeaks : public FieldCase {
 protected:
  NothingLeaks() {
    folder.write("in/t.csv", read_file(table));
    folder.write("in/corpus.txt", read_file(source_dir() / "tests/fixtures/letters.txt"));
  }

  // The different modes of all the files that quote the inputs or are made of them.
  std::string modes_after(const std::string& preparation) const {
    return printed_by("set -e; umask 022; chmod 755 in; chmod 644 in/*; " + preparation + R"(
      { levin finetune --model $BERT --train in/t.csv --steps 1 --output run
        levin finetune --model $BERT --train in/t.csv --steps 1 --lr 1e-3 1e-2 --output search
        levin pretrain --model $BERT --input in/corpus.txt --steps 1 --batch-size 4 --seq-length 16 --output words
        levin predict --model run --input in/t.csv --output out.csv
        levin embed --model run --output out.npy < in/corpus.txt
        levin split --input in/corpus.txt --output sentences
        levin prepare --model $BERT --input in/corpus.txt --output store
        levin prepare --model $BERT --input store --seq-length 16 --output out.tfrecord
        levin vocab --input in/corpus.txt --output vocab.txt
        new="levin pretrain --input in/corpus.txt --steps 2 --batch-size 4 --seq-length 16 --output new"
        $new --max-time 0.000001s && cp -rp new/unfinished-model stopped && $new && $new --model-output copy
      } >log
      stat -c %a {run,search}/{report.html,rows.hashes,saved.json} words/{report.html,tokens/*/*.tokens} \
        out.{csv,npy,tfrecord} sentences/* store/*.tokens vocab.txt {stopped,copy,new/model}/* \
        new/tokens/{vocab-*,*/vocab.txt} | sort -u)");
  }
};

TEST_F(NothingLeaks, OpenRowsGiveOpenFiles) { EXPECT_EQ(modes_after(":"), "644\n"); }

TEST_F(NothingLeaks, PrivateRowsGivePrivateFilesEvenInPlaceOfOpenOnes) {
  EXPECT_EQ(modes_after("chmod 600 in/*; mkdir sentences; touch out.csv sentences/sentences-00000.txt"),
            "600\n");
}

TEST_F(NothingLeaks, AGroupsRowsStayInTheGroup) { EXPECT_EQ(modes_after("chmod 640 in/*"), "640\n"); }

TEST_F(NothingLeaks, RowsInAPrivateFolderArePrivate) { EXPECT_EQ(modes_after("chmod 700 in"), "600\n"); }

TEST_F(NothingLeaks, TheHashesOfPrivateRowsStayPrivateInLaterRuns) {
  EXPECT_EQ(printed_by(R"(set -e; umask 022; chmod 600 in/t.csv; chmod 644 t.csv
    levin finetune --model $BERT --train in/t.csv --steps 1 --output first >log
    levin finetune --model first --train t.csv --steps 1 --output second >log
    stat -c %a second/{rows.hashes,report.html})"),
            "600\n644\n");
}

TEST_F(NothingLeaks, ARunsFilesNameNoFolderAndNoHost) {
  const std::string script = R"(set -e; cp -r $BERT in/bert
    levin finetune --model $PWD/in/bert/ --train $PWD/in/t.csv --steps 1 --output $PWD/run >log
    levin pretrain --model $PWD/in/bert --input $PWD/in/corpus.txt --validation $PWD/in/corpus.txt \
      --steps 1 --batch-size 4 --seq-length 16 --output $PWD/words >log
    levin finetune --model run --train in/t.csv --steps 1 --output apart --model-output $PWD/kept >log
    grep -rl "$PWD" run words kept apart/report.html || true)";
  EXPECT_EQ(printed_by(script), "");
  EXPECT_THAT(read_file(folder / "run/levin.lock"), ::testing::MatchesRegex("process [0-9]+\n"));
}

}  // namespace
}  // namespace levin::testing
