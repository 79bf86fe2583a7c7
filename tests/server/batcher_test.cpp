#include "server/batcher.hpp"

#include <gmock/gmock.h>

#include <future>
#include <map>

namespace levin::server {
namespace {

using ::testing::ElementsAre;

/// Its model doubles each letter, fails on "!", and holds its first batch until `finish`.
class Batches : public ::testing::Test {
 protected:
  Batches() {
    add("0");
    started_.get_future().wait();
  }

  void add(const std::string& letters, const std::string& kind = "", bool is_abandoned = false) {
    const auto done = std::make_shared<std::promise<std::shared_ptr<const Ticket>>>();
    if (!is_abandoned) outcomes_[letters] = done->get_future();
    Work work{.call = {.options = {.job = kind}},
              .compute = [this](std::span<const tasks::Text> texts, const auto* /*pause*/) {
                return compute(texts);
              }};
    for (const char letter : letters) work.texts.push_back({{letter}});
    batcher.add(
        std::make_shared<Ticket>(Ticket{.work = work,
                                        .is_abandoned = [=] { return is_abandoned; },
                                        .on_done =
                                            [=](const std::shared_ptr<const Ticket>& ticket) {
                                              done->set_value(std::make_shared<Ticket>(Ticket{
                                                  .outputs = ticket->outputs, .error = ticket->error}));
                                            }}));
  }

  /// The answers to each request.
  std::map<std::string, std::string> finish() {
    gate_.set_value();
    std::map<std::string, std::string> answers;
    for (auto& [letters, outcome] : outcomes_) {
      const std::shared_ptr<const Ticket> ticket = outcome.get();
      for (const Output& output : ticket->outputs) answers[letters] += answer_in<std::string>(output);
      if (ticket->error) answers[letters] = "failed";
    }
    return answers;
  }

  std::vector<std::string> batches;

 private:
  std::vector<Output> compute(std::span<const tasks::Text> texts) {
    if (batches.empty()) {
      started_.set_value();
      gate_.get_future().wait();
    }
    batches.emplace_back();
    std::vector<std::string> doubled;
    for (const tasks::Text& text : texts) {
      batches.back() += text.first;
      doubled.push_back(text.first + text.first);
    }
    if (batches.back().find('!') != std::string::npos) throw InputError("a bad text");
    return outputs_of(doubled);
  }

  std::promise<void> started_, gate_;
  std::map<std::string, std::future<std::shared_ptr<const Ticket>>> outcomes_;
  Metrics metrics_;

 protected:
  Batcher batcher{4, 512, metrics_};
};

TEST_F(Batches, HoldWhatCameMeanwhileAndIsOfOneKind) {
  add("a");
  add("x", "other");
  add("bc");
  EXPECT_EQ(batcher.load().texts, 5);
  EXPECT_EQ(finish()["bc"], "bbcc");
  EXPECT_THAT(batches, ElementsAre("0", "abc", "x"));
  EXPECT_EQ(batcher.load().requests, 0);
}

TEST_F(Batches, LetASmallJobPassALargeOne) {
  add("abcdefghi");
  add("x");
  EXPECT_EQ(finish()["abcdefghi"], "aabbccddeeffgghhii");
  EXPECT_THAT(batches, ElementsAre("0", "abcd", "xefg", "hi"));
}

TEST_F(Batches, KeepAFaultToItsOwnJob) {
  add("a");
  add("b!");
  add("cd");
  EXPECT_EQ(finish(),
            (std::map<std::string, std::string>{{"0", "00"}, {"a", "aa"}, {"b!", "failed"}, {"cd", "ccdd"}}));
  EXPECT_EQ(batcher.load().texts, 0);
}

TEST_F(Batches, LeaveOutAJobWhoseClientHasGone) {
  add("a", "", true);
  add("b");
  finish();
  EXPECT_THAT(batches, ElementsAre("0", "b"));
  EXPECT_EQ(batcher.load().requests, 0);
}

// A text's first letter names it, and it has as many windows as it has kilobytes.
class LongTexts : public ::testing::Test {
 protected:
  std::future<void> add(char name, std::size_t kilobytes) {
    const auto done = std::make_shared<std::promise<void>>();
    const auto compute = [this](std::span<const tasks::Text> texts, const std::function<void()>* pause) {
      for (std::size_t left = texts[0].first.size() / 1000; left > 0; --left) {
        on_window(texts[0].first[0]);
        (*pause)();
      }
      return std::vector<Output>(texts.size());
    };
    batcher.add(std::make_shared<Ticket>(
        Ticket{.work = {.texts = {{std::string(1 + 1000 * kilobytes, name)}}, .compute = compute},
               .is_abandoned = [this, name] { return abandoned == name; },
               .on_done = [done](const std::shared_ptr<const Ticket>& /*ticket*/) { done->set_value(); }}));
    return done->get_future();
  }

  std::function<void(char)> on_window;
  std::atomic<char> abandoned = 0;
  Metrics metrics;
  Batcher batcher{4, SIZE_MAX, metrics};
};

TEST_F(LongTexts, DoNotHoldUpAShortOneEvenWithinAWindow) {
  std::promise<void> answered;
  on_window = [awaited = answered.get_future().share()](char /*name*/) { awaited.wait(); };
  std::future<void> long_one = add('a', 20);
  add('b', 0).get();
  EXPECT_EQ(batcher.load().requests, 1);
  answered.set_value();
  long_one.get();
}

TEST_F(LongTexts, TakeTurnsByWindowAndEndWhenAbandoned) {
  std::string order;
  std::atomic<bool> has_begun = false;
  on_window = [&](char name) {
    has_begun = true;
    has_begun.notify_one();
    if (name == 'b' || !order.empty()) order += name;
    if (order.size() == 10) abandoned = 'a';
    if (order.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  add('a', 10000);
  has_begun.wait(false);
  add('b', 8).get();
  EXPECT_EQ(order,
            "bababababa"
            "bbb");
}

}  // namespace
}  // namespace levin::server
