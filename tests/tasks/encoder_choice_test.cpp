#include "tasks/driver/encoder_choice.hpp"

#include <gtest/gtest.h>

namespace levin::tasks {
namespace {

Language language(int english, int others, const std::string& other) {
  const Tokenizer tokenizer(Vocabulary({"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "card", "lost", "where",
                                        "k", "m", "##a", "##r", "##t", "##e", "##i", "##n"}));
  std::vector<Text> texts(english, {"Where is my card? I lost it 🙂"});
  texts.resize(english + others, {other});
  return language_of(texts, tokenizer);
}

TEST(Language, GoesByTheWordsThatTheVocabularyHasWhole) {
  EXPECT_EQ(language(20, 0, ""), Language::english);
  EXPECT_EQ(language(0, 20, "Wo ist meine Karte?"), Language::other);
  EXPECT_EQ(language(0, 20, "Где моя карта?"), Language::other);
  EXPECT_EQ(language(0, 20, "我的卡在哪里，我找不到我的 card"), Language::other);
  EXPECT_EQ(language(0, 20, "🙂 🎉"), Language::other);
  EXPECT_EQ(language(0, 20, "Where is Okonkwo Szymanski?"), Language::english);
  EXPECT_EQ(language(14, 6, "Wo ist meine Karte?"), Language::mixed);
}

TEST(Language, IsNotChangedByAStrayTextOrByTextsWithoutWords) {
  EXPECT_EQ(language(19, 1, "Wo ist meine Karte?"), Language::english);
  EXPECT_EQ(language(2, 18, "k k ?"), Language::english);
  EXPECT_EQ(language(0, 20, ""), Language::english);
}

}  // namespace
}  // namespace levin::tasks
