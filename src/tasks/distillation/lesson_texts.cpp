#include "tasks/distillation/lesson_texts.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/random.hpp"
#include "tasks/distillation/text_maker.hpp"
#include "tasks/distillation/transfer_rows.hpp"

namespace levin::tasks {
namespace {

// The teacher reads each token once, and these bound that time and the memory of its targets.
constexpr std::int64_t kMostOwnTokens = 4'000'000;
constexpr std::int64_t kMostTargets = 100'000'000;

// Texts are made until there are so many tokens in all. Beyond so many times their source, they teach little.
constexpr std::int64_t kWantedTokens = 700'000;
constexpr std::int64_t kLeastMadeTokens = 200'000;
constexpr std::int64_t kMostMadeFactor = 40;

constexpr int kSpecialTokens = 2;

// Of about equal lengths, and each within `room` tokens unless one word is longer.
std::vector<Words> passages_of(const Words& words, std::int64_t room) {
  const std::int64_t length =
      divide_up(tokens_in(words), divide_up(std::max<std::int64_t>(tokens_in(words), 1), room));
  std::vector<Words> passages(1);
  std::int64_t tokens = 0;
  for (const TextWord& word : words) {
    if (tokens >= length || (tokens > 0 && tokens + word.tokens > room)) {
      passages.emplace_back();
      tokens = 0;
    }
    passages.back().push_back(word);
    tokens += word.tokens;
  }
  return passages;
}

class Collector {
 public:
  Collector(const DistillationTask& task, const TransferRows& rows) : task_(task) {
    for (const Text& text : inputs_of(task, rows.held_out)) known_.insert(row_hash(text));
  }

  /// Gives whether it is new.
  bool add(Text text, std::int64_t tokens) {
    if (tokens == 0 || !known_.insert(row_hash(text)).second) return false;
    tokens = std::min<std::int64_t>(tokens + kSpecialTokens, task_.teacher().own().options().sequence_length);
    lessons.texts.push_back(std::move(text));
    lessons.tokens += tokens;
    targets_ += task_.target_size(tokens);
    return true;
  }

  bool has_room(std::int64_t tokens, std::int64_t targets) const {
    return lessons.tokens < tokens && targets_ < targets;
  }

  LessonTexts lessons;

 private:
  const DistillationTask& task_;
  std::unordered_set<std::uint64_t> known_;
  std::int64_t targets_ = 0;
};

}  // namespace

LessonTexts lesson_texts(const DistillationTask& task, const TransferRows& rows, std::uint64_t seed) {
  constexpr int kFrame = 8;  // Room for the special tokens and a prompt.
  const TextModel& teacher = task.teacher().own();
  const std::int64_t room = std::max(teacher.options().sequence_length - kFrame, kFrame);
  const std::vector<Text> texts = inputs_of(task, rows.training);
  Collector collector(task, rows);
  std::vector<WordRow> sources;
  for (const Text& text : texts) {
    if (!collector.has_room(kMostOwnTokens, kMostTargets * 3 / 4)) break;
    if (teacher.options().stop.stop_requested()) throw Interrupted();
    const WordRow row = word_row(text, teacher.tokenizer());
    if (text.second || row.tokens() <= room) {
      if (collector.add(text, row.tokens())) sources.push_back(row);
      continue;
    }
    for (Words& words : passages_of(row.first, room)) {
      WordRow passage{std::move(words)};
      if (collector.add(passage.text(), passage.tokens())) sources.push_back(std::move(passage));
    }
  }
  if (sources.empty()) refuse("the teacher's tokenizer finds nothing to read in `inputs`");
  LessonTexts& lessons = collector.lessons;
  lessons.own = lessons.texts.size();

  const std::int64_t wanted = std::min(std::max(kWantedTokens, lessons.tokens + kLeastMadeTokens),
                                       lessons.tokens * (1 + kMostMadeFactor));
  const TextMaker maker(sources, task.body(), teacher.options());
  // Texts of one word can be varied in only so many ways.
  for (std::int64_t draw = 0; draw < wanted && collector.has_room(wanted, kMostTargets); ++draw) {
    const WordRow made = maker.make(random::draw64(seed, draw));
    collector.add(made.text(), made.tokens());
  }
  return std::move(lessons);
}

}  // namespace levin::tasks
