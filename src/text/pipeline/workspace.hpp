#pragma once

#include <array>
#include <string>
#include <vector>

#include "text/pipeline/pipeline.hpp"
#include "text/word_table.hpp"

namespace levin::text {

/// The memory of one thread's work in a pipeline.
struct Pipeline::Workspace {
  Workspace(std::size_t normalizers, std::size_t pre_tokenizers)
      : normalized(normalizers), rewritten(pre_tokenizers) {}

  std::string valid;
  std::vector<Range> origins;
  std::vector<Rewriter> normalized, rewritten;  // one for each stage
  std::array<Words, 2> words;
  std::string word;
  std::vector<Piece> pieces;

  // Short words that have been cut: each gives 256 times its place in `known_pieces`, plus their number.
  WordTable known;
  std::vector<Piece> known_pieces;
};

}  // namespace levin::text
