#include "train/loop/compile_wait.hpp"

#include <algorithm>
#include <chrono>

#include "core/fail.hpp"

namespace levin::train {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kRound{200};

// A shape that is rarer than this is left to compile when it comes.
constexpr std::int64_t kMostBatches = 1000;

}  // namespace

void CompileWait::expect(Purpose purpose, const Batches& batches, std::int64_t first, std::int64_t end) {
  if (first < end) coming_.push_back({purpose, batches, first, std::min(end, first + kMostBatches)});
}

// Unlike what is compiled by now, this is the same on all workers.
bool CompileWait::meets_new_shape(Purpose purpose, const PreparedBatch& batch) {
  const std::size_t known = met_.size();
  for (const PreparedBatch::Part& part : batch.parts)
    met_.emplace(purpose, batch.parts.size() > 1, part.plan.layout);
  return met_.size() > known;
}

void CompileWait::read_ahead(CompiledModel& model) {
  for (const auto end = Clock::now() + kRound; !coming_.empty() && Clock::now() < end;) {
    Coming& list = coming_.front();
    try {
      model.expect(list.purpose,
                   list.batches.at(list.next, std::vector(list.batches.size_at(list.next), true)));
      ++list.next;
    } catch (const std::exception&) {
      list.next = list.end;  // The error comes again at its own batch.
    }
    if (list.next == list.end) coming_.pop_front();
  }
}

// Programs that differ might not order their collectives alike.
void CompileWait::note_refusal(workers::Group& group, const std::string& own) {
  const std::vector<std::string> all = group.gather(own, workers::Patience::generous);
  const auto refused = std::ranges::find_if_not(all, &std::string::empty);
  if (refused != all.end() && std::ranges::any_of(all, &std::string::empty)) {
    fail(
        "worker {} cannot use cuDNN's attention, and others can ({}). Mend that, or set "
        "LEVIN_CUDNN_ATTENTION=0 for all",
        refused - all.begin(), *refused);
  }
  if (refusal_.empty()) refusal_ = own;
}

bool CompileWait::wait(CompiledModel& model, workers::Group& group, Purpose purpose,
                       const PreparedBatch& batch, const std::function<bool()>& is_stopped) {
  if (!model.traits().compiles_slowly || !meets_new_shape(purpose, batch)) return true;
  while (true) {
    const bool is_compiled = model.wait_for_compile(purpose, batch, kRound);
    const auto waiting = group.gather(is_compiled ? "" : "waits", workers::Patience::generous);
    if (std::ranges::all_of(waiting, &std::string::empty)) break;
    if (is_stopped()) return false;
    if (!is_compiled) read_ahead(model);
  }
  if (model.traits().has_flash_attention)
    note_refusal(group, model.refusal_of_flash_attention(purpose, batch));
  return true;
}

}  // namespace levin::train
