#include "text/abbreviations.hpp"

#include <algorithm>
#include <array>

#include "formats/table_layout.hpp"
#include "formats/utf8.hpp"
#include "text/characters.hpp"
#include "text/word_table.hpp"

namespace levin::text {
namespace {

// Words in which the case of ASCII letters does not matter.
class WordList {
 public:
  explicit WordList(std::string_view spaced_words) {
    for (const std::string& word : formats::split_plainly(spaced_words, ' ')) words_.set(word, 1);
  }

  bool has(std::string_view word) const {
    std::array<char, 16> lower{};
    if (word.empty() || word.size() > lower.size()) return false;
    std::ranges::transform(word, lower.begin(), to_ascii_lower);
    return words_.find({lower.data(), word.size()}) != nullptr;
  }

 private:
  WordTable words_;
};

// Such as "U.S", "a.m" and "Ph.D", but not "example.com" or "3.5".
bool is_dotted(std::string_view word) {
  if (word.find('.') == std::string_view::npos) return false;
  for (int run = 0; !word.empty();) {
    const char32_t character = formats::take_character(word);
    run = character == '.' ? 0 : run + 1;
    if (run > 2 || (character != '.' && !is_alphabetic(character))) return false;
  }
  return true;
}

bool is_initial(std::string_view word) {
  if (word.empty()) return false;
  const char32_t first = formats::take_character(word);
  return word.empty() && (is_upper(first) || is_lower(first));
}

}  // namespace

Abbreviation abbreviation_kind(std::string_view word) {
  static const WordList leading(
      "mr mrs mme mlle messrs prof e.g i.e eg ie cf viz vs approx incl esp z.b bzw vgl sog d.h p.ej");
  // In lower case these are words or units.
  static const WordList titles(
      "ms dr drs rev fr hon gov sen rep pres gen col lt maj capt cpt sgt cpl pvt adm cmdr brig supt insp mt "
      "ste "
      "sra srta");
  static const WordList before_number(
      "no nos nr p pp vol vols fig figs eq eqs ch chap sec sect art para op ref tab ext tel ver est ca circ "
      "rs "
      "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri sat sun max min "
      "abs");
  static const WordList may_end(
      "etc al inc ltd co corp bros jr sr esq st ave blvd rd dept univ assn govt ed eds ft lb lbs oz sq hr "
      "hrs "
      "yr yrs mos pt misc attn ibid lit pl sp spp subsp var syn trans transl resp calif fla usw");
  if (leading.has(word) || word == "v" || (titles.has(word) && is_upper(word.front())))
    return Abbreviation::leading;
  if (word != "P" && before_number.has(word)) return Abbreviation::before_number;
  if (may_end.has(word) || is_initial(word) || is_dotted(word)) return Abbreviation::may_end;
  return Abbreviation::none;
}

bool is_common_opener(std::string_view word) {
  static const WordList openers(
      "a according after all also although an and another any are as at because before both but by can could "
      "despite did do does during each even finally for from he her here his how however i if in instead is "
      "it "
      "its later let many meanwhile more moreover most much my no not now of on once one only other our "
      "please "
      "several she since so some such thank thanks that the their then there therefore these they this those "
      "though thus to today under unlike until we what when where whether which while who why with would yes "
      "yet "
      "you your");
  return openers.has(word);
}

bool is_common_closer(std::string_view word) {
  static const WordList closers(
      "ago all am are away back bad be best can day days did do done down else end for fun go good had has "
      "have "
      "help her here him home in is it job know life like lot me more much nice not now off ok on one out "
      "over "
      "said see so that them then this time to too up us use want was way week well will with work year yes "
      "yet "
      "you");
  return closers.has(word);
}

bool follows_ordinal(std::string_view word) {
  static const WordList nouns(
      "januar februar märz mai juni juli oktober dezember jahrhundert jahrhunderts auflage");
  return nouns.has(word);
}

}  // namespace levin::text
