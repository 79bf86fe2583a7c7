#pragma once

#include <gmock/gmock.h>

#include "cli/finetune_support.hpp"
#include "support/bert_samples.hpp"

namespace levin::testing {

/// For cases as users report them: a shell, the command and a few small files.
class FieldCase : public FinetuneCommand {
 protected:
  // In the folder of its run, which is stopped, the classifier would be loaded with a warning.
  FieldCase() { std::filesystem::copy(source_dir() / "tests/fixtures/finetune_version_1/model", classifier); }

  /// The script has `levin` on its path, a classifier of "early" and "late" in $CLASSIFIER, and a pretrained
  /// model in $BERT. `await CONDITION` polls for up to two minutes.
  Outcome shell(const std::string& script) const {
    const std::string await =
        "await() { for _ in $(seq 12000); do eval \"$1\" && return; sleep 0.01; done; exit 99; }\n";
    Launch bash = launch();
    bash.program = "bash";
    bash.environment = {{"CLASSIFIER", classifier}, {"BERT", model}, {"BINARIES", binary_dir()}};
    return Process({"-c", "PATH=$BINARIES:$PATH; set -m\n" + await + script}, bash).wait();
  }

  /// What the script prints, if it succeeds.
  std::string printed_by(const std::string& script) const {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  /// Those of `--json`, each of which must be on standard error too.
  static Words warnings_in(const Outcome& outcome) {
    auto warnings = json_of(outcome).get<Words>("warnings");
    for (const std::string& warning : warnings)
      EXPECT_THAT(outcome.err, ::testing::HasSubstr("warning: " + warning));
    return warnings;
  }

  TempDir classifier_folder;
  std::string classifier = classifier_folder.path();
  Words predict{"predict", "--model", classifier};
  Words briefly{"finetune", "--model", model, "--steps", "1", "--output", "run"};
};

inline std::string repeated(std::string_view piece, int count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

}  // namespace levin::testing
