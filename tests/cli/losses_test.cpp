// Nothing is lost: signals, closed logs, other writers, odd outputs and inputs that shrink.

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

class NothingIsLost : public FieldCase {
 protected:
  // The log's reader goes first, and the run must still write to it before the signal comes.
  std::string status_and_checkpoints(const std::string& signal, const std::string& flags = "") const {
    return printed_by(endless + flags + " > >(head -n 8 >log; touch gone) 2>&1 &\n" +
                      "job=$!; await '[ -e gone ]'; rows=$(wc -l <run/metrics.csv)\n"
                      "await '[ $(wc -l <run/metrics.csv) -gt $((rows + 30)) ]'\n"
                      "kill -" +
                      signal +
                      " $job; wait $job; echo $? $(ls run/checkpoints/*/manifest.json | wc -l)\n"
                      "rm -r run gone");
  }

  fs::path corpus = folder.write("corpus.txt", letter_corpus());
  fs::path texts = folder.write("texts.txt", "a b\nu v\n");
  std::string endless =
      "levin pretrain --input corpus.txt --model $BERT --output run --steps 10000000 --seq-length 16 "
      "--batch-size 4 --log-every 1 --threads 1 --accelerator cpu";
  std::string answer = "levin predict --model $CLASSIFIER --threads 1 ";
};

TEST_F(NothingIsLost, ASignalSavesACheckpointWhateverBecameOfTheLog) {
  EXPECT_EQ(status_and_checkpoints("INT"), "130 1\n");
  EXPECT_EQ(status_and_checkpoints("TERM"), "143 1\n");
  EXPECT_EQ(status_and_checkpoints("HUP"), "129 1\n");
}

TEST_F(NothingIsLost, SoItDoesForWorkers) {
  EXPECT_EQ(status_and_checkpoints("INT", " --workers 2"), "130 1\n");
  EXPECT_EQ(status_and_checkpoints("HUP", " --workers 2"), "129 1\n");
}

TEST_F(NothingIsLost, UnderNohupAHangupIsIgnored) {
  EXPECT_EQ(
      printed_by(
          "nohup " + endless +
          " &>log &\nawait 'grep -q \"step 3/\" log'; kill -HUP $!\n"
          "rows=$(wc -l <log); await '[ $(wc -l <log) -gt $((rows + 30)) ]'; kill $!; wait $!; echo $?"),
      "143\n");
}

TEST_F(NothingIsLost, AClosedOrFullLogChangesNoFile) {
  const std::string run = endless + " --steps 5 --output ";
  EXPECT_EQ(printed_by(run + "a &>log; " + run + "b 2>&- <&- >log; " + run +
                       "c 2>/dev/full >log\n"
                       "md5sum [abc]/model/model.safetensors | cut -c-32 | uniq -c | cut -c7; cat "
                       "[abc]/levin.lock | wc -l"),
            "3\n3\n");
}

TEST_F(NothingIsLost, AReaderThatLeavesEndsPredictionsWithoutAMessage) {
  const Outcome outcome = shell("yes a | " + answer + "--input - | head -n 1 >first; exit ${PIPESTATUS[1]}");
  EXPECT_EQ(outcome.status, 141);
  EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("error")));
}

TEST_F(NothingIsLost, TwoWritersLeaveOneWholeResult) {
  EXPECT_EQ(
      printed_by("mkfifo first second\n" + answer + "--input first --output out.csv & one=$!\n" + answer +
                 "--input second --output out.csv & two=$!\n"
                 "exec 3>first 4>second; yes a | head -n 30000 >&3; yes u | head -n 20000 >&4\n"
                 "exec 3>&-; wait $one; exec 4>&-; wait $two; cut -d, -f1 out.csv | uniq -c | tr -s ' '"),
      " 1 text\n 20000 u\n");
}

TEST_F(NothingIsLost, AnOutputIsWrittenThroughAndKeepsItsMode) {
  const std::string to = answer + "--input texts.txt --output ";
  const std::string whole = printed_by(to + "plain.csv; cat plain.csv");
  EXPECT_EQ(printed_by("mkfifo pipe; cat pipe & " + to + "pipe; wait; test -p pipe"), whole);
  EXPECT_EQ(printed_by("echo before >kept; " + to + "/dev/stdout >>kept; cat kept"), "before\n" + whole);
  EXPECT_EQ(printed_by("{ " + to + "/dev/stdout; echo after; } >kept; cat kept"), whole + "after\n");
  EXPECT_EQ(printed_by("mkdir s; ln -s ../shard s/sentences-00000.txt; levin split --input texts.txt "
                       "--output s >log; cat shard"),
            "a b\nu v\n");
  EXPECT_EQ(printed_by("ln -s /dev/null null.csv; " + to + "null.csv; stat -Lc %F null.csv"),
            "character special file\n");
  EXPECT_EQ(printed_by("mkdir d; ln -s d/real link.csv; " + to + "link.csv; test -L link.csv && cat d/real"),
            whole);
  EXPECT_EQ(printed_by("chmod 600 d/real; " + to + "link.csv; stat -c %a d/real; ls -A d"), "600\nreal\n");
  EXPECT_EQ(
      printed_by("levin vocab --input corpus.txt --output link.csv >log; head -n1 d/real; stat -c %a d/real"),
      "[PAD]\n600\n");
  EXPECT_THAT(shell(to + "/dev/full").err, HasSubstr("cannot write /dev/full: No space left"));
}

TEST_F(NothingIsLost, AFailedOrKilledWriteLeavesTheEarlierFileAndNoOther) {
  folder.write("d/out.csv", "earlier\n");
  const Outcome full =
      shell("ulimit -f 1; yes a | head -n 9000 | " + answer + "--input - --output d/out.csv");
  EXPECT_THAT(full.err, HasSubstr("cannot write d/out.csv: File too large"));
  EXPECT_EQ(printed_by("mkfifo rows\n" + answer +
                       "--input rows --output d/out.csv &\n"
                       "exec 3>rows; yes a | head -n 50000 >&3; kill -KILL $!; wait $!; cat d/out.csv\n" +
                       answer + "--input texts.txt --output d/out.csv; ls -A d"),
            "earlier\nout.csv\n");
}

TEST_F(NothingIsLost, TheNextCallClearsWhatAKilledOneLeft) {
  EXPECT_EQ(printed_by("mkfifo text; levin split --input text --output out --threads 1 &\n"
                       "exec 3>text; yes 'A word.' | head -c 3000000 >&3; await 'ls -A out | grep -q .'\n"
                       "kill -KILL $!; wait $!; levin split --input corpus.txt --output out >log; ls -A out"),
            "sentences-00000.txt\n");

  const std::string left =
      printed_by(endless +
                 " --workers 2 &>log &\nawait 'grep -q \"step 3/\" log'\n"
                 "shared=$(ls -l /proc/$!/fd | grep -o '/.*levin-workers.*'); ls $shared | grep -c segment\n"
                 "kill -KILL $!; wait $!\n" +
                 endless +
                 " --workers 2 --steps 1 --output other &>log\n"
                 "test -e $shared; echo $?");
  EXPECT_EQ(left, "2\n1\n");
}

// Root is not bound by a limit on processes, but a thread's stack needs room.
TEST_F(NothingIsLost, ThreadsThatCannotStartAreNamed) {
  const std::string cramped = "prlimit --stack=2000000000 --as=1500000000 ";
  for (const std::string& command :
       {answer + "--input texts.txt --threads 4", endless + " --threads 4", endless,
        std::string("levin vocab --input corpus.txt --output v --threads 4")}) {
    const Outcome outcome = shell(cramped + command);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("(--threads)"));
  }
  EXPECT_THAT(refusal_in(shell(answer + "--input texts.txt --threads 100000")),
              HasSubstr("--threads is at most 1024"));
}

TEST_F(NothingIsLost, AnInputThatIsCutShortIsNamed) {
  const auto cut_while = [&](const std::string& command, const std::string& file, const std::string& size) {
    return shell(command + " 2>log &\nawait 'grep -q \"step 3/\" log'; truncate -s " + size + " " + file +
                 "; wait $!; status=$?; tail -n1 log; rm -r run; exit $status");
  };
  for (const char* size : {"0", "-8"}) {
    const Outcome store = cut_while(endless, "run/tokens/*/*.tokens", size);
    EXPECT_EQ(store.status, 1) << store;
    EXPECT_THAT(store.out, HasSubstr("-00000.tokens was cut short"));
  }
  printed_by("levin prepare --input corpus.txt --model $BERT --seq-length 16 --output a.tfrecord");
  const std::string on_records =
      "levin pretrain --input a.tfrecord" + endless.substr(endless.find(" --model"));
  EXPECT_THAT(cut_while(on_records, "a.tfrecord", "100").out, HasSubstr("a.tfrecord was cut short"));

  const Outcome rows =
      shell("yes 'a b c d' | head -n 300000 >long.txt\n" + answer +
            "--input long.txt | { head -n1 >first; truncate -s 400000 long.txt; cat >rest; }\n"
            "exit ${PIPESTATUS[0]}");
  EXPECT_EQ(rows.status, 1);
  EXPECT_THAT(rows.err, AllOf(HasSubstr("long.txt"), HasSubstr("cut short")));
}

}  // namespace
}  // namespace levin::testing
