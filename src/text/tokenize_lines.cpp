#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/thread_pool.hpp"
#include "formats/line_reader.hpp"
#include "levin/corpus.hpp"
#include "text/characters.hpp"
#include "text/corpus_pass.hpp"
#include "text/pipeline/pipeline.hpp"

namespace levin {
namespace {

constexpr std::size_t kSampledBytes = std::size_t{32} << 10;

// Printing a number costs as much as finding it, so each id is printed once and then copied.
class IdPrinter {
 public:
  explicit IdPrinter(std::int32_t count) : printed_(count) {
    for (std::int32_t id = 0; id < count; ++id) {
      auto& [digits, size] = printed_[id];
      digits.fill(' ');
      size = std::to_chars(digits.begin(), digits.end(), id).ptr - digits.begin() + 1;
    }
  }

  /// Appends each id and a space.
  void print(std::span<const std::int32_t> ids, std::string& output) const {
    const std::size_t start = output.size();
    output.resize(start + ids.size() * sizeof(Printed));
    char* end = &output[start];
    for (const std::int32_t id : ids) {
      std::memcpy(end, &printed_[id], sizeof(Printed));
      end += printed_[id].size;
    }
    output.resize(end - output.data());
  }

 private:
  struct Printed {
    std::array<char, 11> digits;
    std::uint8_t size;
  };

  std::vector<Printed> printed_;
};

void print_with_offsets(const Tokenizer& tokenizer, std::string_view line, bool as_tokens,
                        std::string& output) {
  const char* space = "";
  for (const auto [id, start, end] :
       text::Pipeline::of(tokenizer).locate(line, text::RoleTokens::are_tokens)) {
    output += fmt::format("{}{}:{}:{}", std::exchange(space, " "),
                          as_tokens ? tokenizer.vocabulary().token(id) : std::to_string(id), start, end);
  }
  output += '\n';
}

struct Piece {
  std::string input, output;
  std::vector<std::int32_t> ids;  // of one line
};

// Fills pieces with the lines that have arrived, and returns how many it used. It waits only for the first.
std::size_t read_pieces(formats::LineReader& reader, std::vector<Piece>& pieces) {
  constexpr std::size_t kPieceBytes = std::size_t{4} << 10;
  std::size_t used = 0;
  while (used == 0 || (reader.ready() && used < pieces.size())) {
    const auto line = reader.next();
    if (!line) break;
    if (used == 0 || pieces[used - 1].input.size() >= kPieceBytes) pieces[used++].input.clear();
    pieces[used - 1].input.append(*line) += '\n';
  }
  return used;
}

}  // namespace

void tokenize_lines(const Tokenizer& tokenizer, const std::filesystem::path& input,
                    const std::function<void(std::string_view)>& write, const TokenizeOptions& options) {
  formats::LineReader reader(input, {.encoding = options.encoding});
  const IdPrinter printer(tokenizer.vocabulary().size());
  const auto print_line = [&](std::string_view line, std::vector<std::int32_t>& ids, std::string& output) {
    if (options.with_offsets) return print_with_offsets(tokenizer, line, options.as_tokens, output);
    ids.clear();
    text::Pipeline::of(tokenizer).append(line, text::RoleTokens::are_tokens, ids);
    if (options.as_tokens) {
      for (const std::int32_t id : ids) output.append(tokenizer.vocabulary().token(id)) += ' ';
    } else {
      printer.print(ids, output);
    }
    if (!ids.empty()) output.pop_back();
    output += '\n';
  };
  ThreadPool pool(text::thread_count(options.threads));
  std::vector<Piece> pieces(64);
  text::Coverage coverage(tokenizer);
  std::size_t sampled = 0;
  std::string done;
  while (const std::size_t used = read_pieces(reader, pieces)) {
    pool.for_each(static_cast<std::int64_t>(used), [&](std::int64_t index, int) {
      Piece& piece = pieces[index];
      piece.output.clear();
      for (std::string_view rest = piece.input; !rest.empty();)
        print_line(text::take_line(rest), piece.ids, piece.output);
    });
    done.clear();
    for (const Piece& piece : std::span(pieces).first(used)) done += piece.output;
    write(done);
    if (sampled >= kSampledBytes) continue;
    coverage.add(pieces.front().input);
    sampled += pieces.front().input.size();
  }
  if (options.on_warning) std::ranges::for_each(coverage.warnings(), options.on_warning);
}

}  // namespace levin
