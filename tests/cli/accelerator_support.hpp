#pragma once

#include <gmock/gmock.h>

#include "cli/results.hpp"
#include "devices/listing.hpp"
#include "formats/json.hpp"
#include "pjrt/backend.hpp"
#include "support/bert_samples.hpp"
#include "support/machines.hpp"

namespace levin::testing {

using formats::JsonObject;
using Variables = decltype(Launch::environment);

class Accelerators : public ::testing::Test {
 protected:
  Accelerators() {
    machine.write("corpus.txt", letter_corpus());
    create_directory_symlink(bert_fixture(), machine / "start");
  }

  // Seven sequences, so that no number of devices gets equal shares.
  static constexpr const char* kPretrain =
      "pretrain --input corpus.txt --model start --seq-length 16 --batch-size 7 --steps 20 --lr 3e-3 "
      "--dropout 0.1 --log-every 1 --threads 1 --json ";

  Process start(const std::string& line, const Variables& variables = {}) const {
    Launch launch = machine.launch(variables);
    launch.folder = machine.path();
    launch.program = program;
    return Process(devices::split_list(line, ' '), launch);
  }

  Outcome levin(const std::string& line, const Variables& variables = {}) const {
    return start(line, variables).wait();
  }

  Outcome pretrain(const std::string& flags, const Variables& variables = {}) const {
    return levin(kPretrain + flags, variables);
  }

  static JsonObject result_of(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    return JsonObject::parse(outcome.out, "the result");
  }

  std::vector<double> losses(const std::string& run) const { return logged_losses(machine / run); }

  std::vector<double> native_losses(const std::string& precision = "32") const {
    result_of(pretrain("--output native --accelerator cpu --precision " + precision));
    EXPECT_EQ(losses("native").size(), 20);
    return losses("native");
  }

  std::string failure(const Variables& variables, const std::string& flags = "", int status = 1) const {
    const Outcome outcome = pretrain("--output run " + flags, variables);
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_FALSE(exists(machine / "run/model"));
    return outcome.err;
  }

  Variables as_libtpu(const std::string& fault) const {
    return {{"TPU_LIBRARY_PATH", machine.faulty_plugin(fault)}};
  }

  StagedMachine machine;
  std::filesystem::path program = Launch().program;
  const Variables stand_in{{"TPU_LIBRARY_PATH", pjrt::cpu_plugin_of_build()}};
};

}  // namespace levin::testing
