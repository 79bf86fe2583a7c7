#pragma once

#include <limits>

#include "levin/trainer.hpp"

/// The keys in `run.json` of the decisions that no option makes. A run records each, so that it resumes as it
/// began whatever the recipes have become since.
namespace levin::tasks::decision {

inline constexpr const char* kRecipe = "recipe";
inline constexpr const char* kPlainTokenizer = "plain tokenizer";
inline constexpr const char* kTokenizer = "tokenizer";
inline constexpr const char* kSpecialTokens = "special tokens in texts";
inline constexpr const char* kWordEmbeddings = "word embeddings";
inline constexpr const char* kFrozenWords = "word embeddings frozen above width";
inline constexpr const char* kMeanHead = "new head reads the mean";
inline constexpr const char* kHeadRate = "rate factor of a new head";
inline constexpr const char* kHeadDropout = "head dropout";
inline constexpr const char* kLeastValidations = "least validations";
inline constexpr const char* kCalibration = "calibrate";
inline constexpr const char* kRefit = "refit on all rows";
inline constexpr const char* kRefitContinues = "refit goes on from the first run";
inline constexpr const char* kClassNames = "class names guide the probe";
inline constexpr const char* kProbeScale = "scale of the probe in the head";
inline constexpr const char* kCrossValidation = "cross-validate the probe";
inline constexpr const char* kUnseenRows = "validate on unseen rows only";
inline constexpr const char* kWholeFile = "columns guessed from the whole file";
inline constexpr const char* kLabelOrder = "label order";
inline constexpr const char* kValueLabels = "labels keep their types";
inline constexpr const char* kWindows = "windows over long texts";
inline constexpr const char* kVocabularySuits = "vocabulary suits the corpus";
inline constexpr const char* kHeldOutShare = "held-out share of the corpus (--validation-fraction)";
inline constexpr const char* kKeepsBest = "keep the best model";
inline constexpr const char* kInitializerRange = "deviation of the starting weights";

/// These are recorded only by a run that chose its encoder.
inline constexpr const char* kEncoder = "chosen encoder";
inline constexpr const char* kEncoderReason = "reason for the encoder";

/// These are recorded only by a run that starts from the hub.
inline constexpr const char* kHubName = "name on the hub";
inline constexpr const char* kHubCommit = "commit on the hub";

/// Values of `kWordEmbeddings`, and the one of `kFrozenWords` that freezes none.
inline constexpr const char* kAllRows = "all rows";
inline constexpr const char* kUsedRows = "the rows in use";
inline constexpr std::int64_t kNoWidth = std::numeric_limits<int>::max();

/// What releases 0.1 and 0.2 decided, without recording it, for a run with the `stored` settings.
Settings of_older_run(const Settings& stored);

}  // namespace levin::tasks::decision
