// The flags that fit a large model in memory, and those that find a setting.

#include <gmock/gmock.h>

#include "cli/finetune_support.hpp"
#include "formats/safetensors.hpp"
#include "levin/parameters.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

class LargeModels : public FinetuneCommand {
 protected:
  static NamedArrays tensors_in(const std::filesystem::path& model) {
    return formats::read_safetensors(model / "model.safetensors").tensors;
  }

  formats::JsonObject memory_of(const Words& flags) const {
    return result_of(Words{"plan", "--recipe", "classic", "--model-size", "mini", "--vocab-size", "1000"} +
                     flags)
        .get<formats::JsonObject>("memory");
  }
};

TEST_F(LargeModels, LoraAndFreezingSaveAnOrdinaryModelAndResumeWithoutTheirFlags) {
  const Words flags{"--lora-rank",       "2",   "--freeze", "*.layer.0", "*.query",
                    "--average-weights", "0.5", "--lr",     "auto"};
  const double rate = result_of(on_table + flags).get<double>("found_lr");
  EXPECT_THAT(read_file(folder / "run/run.json"),
              HasSubstr(fmt::format("\"found_learning_rate\": {}", rate)));
  const NamedArrays start = tensors_in(model);
  for (const auto& [name, values] : tensors_in(folder / "run/model")) {
    if (!start.contains(name) || name.starts_with("bert.pooler")) continue;
    const bool is_adapted = name.starts_with("bert.encoder.layer.1.") && values.shape().size() == 2 &&
                            !name.ends_with("query.weight");
    EXPECT_EQ(values != start.at(name), is_adapted) << name;
  }

  const Words again = finetune + Words{"--train", "t.csv", "--output", "again"};
  EXPECT_EQ(result_of(again + flags + Words{"--max-time", "0.001s"}).get<std::string>("status"),
            "time_limit");
  EXPECT_THAT(refusal(again + Words{"--lora-rank", "3"}), HasSubstr("--lora-rank was 2; now it is 3"));
  result_of(again + Words{"--recompute", "--accumulate", "auto"});
  EXPECT_EQ(weights_in("again"), weights_in("run"));
}

TEST_F(LargeModels, WrongValuesAreRefusedByTheirFlags) {
  EXPECT_THAT(refusal(on_table + Words{"--freeze", "embedding"}),
              HasSubstr("matches --freeze \"embedding\""));
  EXPECT_THAT(refusal(on_table + Words{"--average-weights", "1"}), HasSubstr("--average-weights is 1, but"));
  EXPECT_THAT(refusal(on_table + Words{"--lr", "auto", "1e-3"}), HasSubstr("auto finds one rate"));
  EXPECT_THAT(refusal(on_table + Words{"--accumulate", "0"}), HasSubstr("at least 1, or auto"));
}

TEST_F(LargeModels, APlanAccountsForEach) {
  const auto bytes = [&](const std::string& kind, const Words& flags) {
    return memory_of(flags).get<double>(kind);
  };
  const double weights = bytes("weights", {});
  EXPECT_NEAR(bytes("optimizer", {"--average-weights", "0.9"}) / weights, 3, 0.01);
  EXPECT_LT(bytes("optimizer", {"--freeze", "bert"}) / weights, 0.1);
  EXPECT_LT(bytes("optimizer", {"--lora-rank", "4"}) / weights, 0.1);
  EXPECT_LT(bytes("temporary", {"--recompute"}) / bytes("temporary", {}), 0.5);

  const auto divided = json_of(run_levin({"plan", "--recipe=classic", "--model-size", "mini", "--vocab-size",
                                          "1000", "--accelerator", "xla-cpu", "--devices", "4", "--strategy",
                                          "fully-sharded", "--accumulate", "2", "--json"}))
                           .get<formats::JsonObject>("memory");
  for (const char* kind : {"weights", "gradient_sums"})
    EXPECT_NEAR(divided.get<double>(kind) / weights, 0.25, 0.01);
  EXPECT_NEAR(divided.get<double>("optimizer") / weights, 0.5, 0.01);

  const auto large = result_of({"plan", "--model-size", "small", "--seq-length", "512", "--batch-size",
                                "16384", "--accumulate", "auto"});
  EXPECT_GT(large.get<int>("accumulate"), 1);
  EXPECT_TRUE(large.get<bool>("fits"));
}

}  // namespace
}  // namespace levin::testing
