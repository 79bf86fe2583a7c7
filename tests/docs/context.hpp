#pragma once

// What the manual's C++ blocks take for granted. They are compiled and linked, but not run.

#include <fstream>
#include <iostream>
#include <levin/levin.hpp>

struct Classifier {
  levin::Scope scope;
  levin::Tensor forward(levin::Step& /*step*/, const levin::Batch& /*batch*/) const { return {}; }
  levin::Loss loss(levin::Step& /*step*/, const levin::Batch& /*batch*/) const { return {}; }
};

using TextModel = Classifier;

template <class T>
T& some() {
  throw levin::Error("not to be run");
}

inline auto& model = some<Classifier>();
inline auto& step = some<levin::Step>();
inline auto& batch = some<levin::Batch>();
inline auto& data = some<levin::Dataset>();
inline auto& train = some<levin::Dataset>();
inline auto& validation = some<levin::Dataset>();
inline auto& examples = some<std::vector<levin::Example>>();
inline auto& sentence = some<levin::Example>();
inline auto& logits = some<levin::Tensor>();
inline auto& word_logits = some<levin::Tensor>();

inline std::vector<levin::Example> next_batch() { return examples; }
