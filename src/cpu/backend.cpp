#include "cpu/backend.hpp"

#include <mutex>
#include <utility>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/mapped_array.hpp"
#include "core/memory.hpp"
#include "cpu/host_buffer.hpp"
#include "cpu/plan.hpp"
#include "cpu/simd/targets.hpp"
#include "workers/mpi_group.hpp"

// After targets.hpp, which narrows the choice.
#include <hwy/targets.h>

namespace levin::cpu {
namespace {

using graph::BufferPtr;

// Large enough to hide a network's latency, and small enough to start early in the backward pass.
constexpr std::int64_t kBucketBytes = 4 << 20;

constexpr std::int64_t kMostSpareBytes = 64 << 20;

// What one run needs for itself.
struct Workspace {
  explicit Workspace(int threads) : pool(threads) {}

  ThreadPool pool;
  std::shared_ptr<std::byte> arena;
  std::int64_t arena_size = 0;
};

// Runs in turn reuse one workspace, whatever their programs. Runs at the same time get one each.
class Workspaces {
 public:
  explicit Workspaces(int threads) : threads_(threads) {}

  int threads() const { return threads_; }

  /// Held while a run finds or makes its packed weights.
  std::mutex packing;

  std::unique_ptr<Workspace> take(std::int64_t arena_size) {
    std::unique_ptr<Workspace> workspace;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      workspace = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!workspace) workspace = std::make_unique<Workspace>(threads_);
    if (!workspace->arena || workspace->arena_size < arena_size) {
      workspace->arena.reset();
      // Pages that are never touched cost nothing, and spare the next larger batch a new start.
      workspace->arena_size = arena_size + std::min(arena_size, kMostSpareBytes);
      workspace->arena = allocate_zeroed(workspace->arena_size);
    }
    return workspace;
  }

  void put_back(std::unique_ptr<Workspace> workspace) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(workspace));
  }

 private:
  int threads_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
};

// One run of a plan.
class Run {
 public:
  Run(const ExecutionPlan& plan, std::span<graph::Buffer* const> inputs, Workspace& workspace,
      workers::MpiGroup* group)
      : plan_(plan), inputs_(inputs), workspace_(workspace), group_(group) {}

  void find_packed_weights(std::mutex& packing) {
    if (plan_.packed.empty()) return;
    const std::scoped_lock lock(packing);
    packed_ = HostBuffer::packed(plan_.packed, inputs_, {.pool = &workspace_.pool});
  }

  /// Waits for the first `count` collectives, and returns whether any of them was still to be waited for.
  bool await(std::size_t count) {
    const bool any = awaited_ < count;
    while (awaited_ < count) collectives_[awaited_++]();
    return any;
  }

  void launch(const KernelLaunch& launch) {
    reads_.clear();
    writes_.clear();
    for (const Location& location : launch.reads) reads_.push_back(readable(location));
    for (const Location& location : launch.writes) writes_.push_back(writable(location));
    launch.kernel.run({reads_, writes_, writable(launch.shared_scratch), workspace_.arena.get(),
                       plan_.thread_scratch, &workspace_.pool});
    if (launch.collective) {
      collectives_.push_back(
          group_->start(*launch.collective, {workspace_.arena, writes_[0]}, launch.collective_count));
    }
  }

  std::vector<BufferPtr> finish() {
    await(collectives_.size());
    for (const auto& [input, value] : plan_.updates) fill(buffer(input).mutable_array(), value);
    std::vector<BufferPtr> outputs;
    for (std::size_t i = 0; i < plan_.outputs.size(); ++i) {
      Array output(plan_.output_types[i].dtype, plan_.output_types[i].shape);
      fill(output, plan_.outputs[i]);
      outputs.push_back(std::make_unique<HostBuffer>(std::move(output)));
    }
    expect_whole_files();
    return outputs;
  }

  HostBuffer& buffer(std::int64_t input) const { return *static_cast<HostBuffer*>(inputs_[input]); }

 private:
  void expect_whole_files() const {
    const std::byte* checked = nullptr;
    for (std::int64_t input = 0; input < std::ssize(inputs_); ++input) {
      const MappedFile* file = file_of(buffer(input).array());
      if (file != nullptr && std::exchange(checked, file->bytes().data()) != file->bytes().data())
        file->expect_whole();
    }
  }

  const std::byte* readable(const Location& location) const {
    if (location.space == Location::Space::arena) return writable(location);
    if (location.space == Location::Space::packed) return packed_[location.index];
    const bool is_input = location.space == Location::Space::input;
    return (is_input ? buffer(location.index).array() : plan_.literals[location.index]).bytes().data();
  }

  std::byte* writable(const Location& location) const {
    if (location.space == Location::Space::arena) return workspace_.arena.get() + location.index;
    return buffer(location.index).mutable_array().mutable_bytes().data();
  }

  void fill(Array& array, const Location& value) const {
    const auto bytes = array.mutable_bytes();
    if (readable(value) != bytes.data()) std::copy_n(readable(value), bytes.size(), bytes.data());
  }

  const ExecutionPlan& plan_;
  std::span<graph::Buffer* const> inputs_;
  Workspace& workspace_;
  workers::MpiGroup* group_;
  std::vector<workers::MpiGroup::Wait> collectives_;
  std::size_t awaited_ = 0;
  std::vector<const std::byte*> packed_;
  std::vector<const std::byte*> reads_;
  std::vector<std::byte*> writes_;
};

class NativeExecutable final : public graph::Executable {
 public:
  NativeExecutable(ExecutionPlan plan, std::shared_ptr<Workspaces> workspaces, workers::MpiGroup* group)
      : plan_(std::move(plan)), workspaces_(std::move(workspaces)), group_(group) {}

  std::vector<BufferPtr> run(std::span<graph::Buffer* const> inputs,
                             const graph::ProfileSink& profile) const override {
    using Clock = std::chrono::steady_clock;
    graph::check_arguments(plan_.input_types, inputs);
    auto workspace = workspaces_->take(plan_.arena_size);
    Run run(plan_, inputs, *workspace, group_);
    // Updated inputs part from any copies of them now, so that none moves while a kernel reads it.
    for (const ExecutionPlan::Update& update : plan_.updates)
      run.buffer(update.input).mutable_array().mutable_bytes();
    run.find_packed_weights(workspaces_->packing);
    for (const KernelLaunch& launch : plan_.launches) {
      auto start = profile ? Clock::now() : Clock::time_point();
      if (run.await(launch.collectives_needed) && profile) {
        const auto waited_from = std::exchange(start, Clock::now());
        profile("waiting for workers", waited_from, start);
      }
      run.launch(launch);
      if (profile) profile(launch.name, start, Clock::now());
    }
    auto outputs = run.finish();
    workspaces_->put_back(std::move(workspace));
    return outputs;
  }

  graph::MemoryUse memory() const override {
    graph::MemoryUse use{.temporary = plan_.arena_size};
    for (const graph::Type& type : plan_.input_types) use.inputs += type.byte_size();
    for (const graph::Type& type : plan_.output_types) use.outputs += type.byte_size();
    for (const PackedInput& form : plan_.packed) use.packed += form.weight.byte_size();
    return use;
  }

 private:
  ExecutionPlan plan_;
  std::shared_ptr<Workspaces> workspaces_;
  workers::MpiGroup* group_;
};

class NativeBackend final : public graph::Backend {
 public:
  NativeBackend(int threads, workers::MpiGroup* group)
      : workspaces_(std::make_shared<Workspaces>(threads)), group_(group) {
    if (group == nullptr) return;
    traits_.replicas = traits_.hosts = group->size();
    traits_.host = group->rank();
  }

  const graph::BackendTraits& traits() const override { return traits_; }

  BufferPtr upload(std::span<const Array> arrays) override {
    if (arrays.size() != 1) fail("the CPU has one replica, but was given {} arrays", arrays.size());
    return std::make_unique<HostBuffer>(arrays[0]);
  }

  Array download(const graph::Buffer& buffer, int /*replica*/) override {
    return static_cast<const HostBuffer&>(buffer).array();
  }

  std::unique_ptr<graph::Executable> compile(const graph::Program& program) override {
    return std::make_unique<NativeExecutable>(
        make_plan(program, workspaces_->threads(), traits_.host, traits_.hosts), workspaces_, group_);
  }

  std::optional<std::int64_t> free_memory() const override {
    return available_memory() / (group_ == nullptr ? 1 : std::ssize(group_->ranks_on_host()));
  }

 private:
  graph::BackendTraits traits_{.platform = "native",
                               .bucket_bytes = kBucketBytes,
                               .prefers_tight_shapes = true,
                               .runs_synchronously = true,
                               .shares_host_memory = true,
                               .multiplies_int8 = true,
                               .instruction_set = instruction_set()};
  std::shared_ptr<Workspaces> workspaces_;
  workers::MpiGroup* group_;
};

}  // namespace

std::unique_ptr<graph::Backend> make_backend(int threads, workers::MpiGroup* group) {
  if (threads < 1) refuse("the CPU needs at least one thread, not {}", threads);
  return std::make_unique<NativeBackend>(threads, group);
}

std::string instruction_set() {
  const std::int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const std::int64_t best = usable & -usable;  // better targets have lower bits
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

}  // namespace levin::cpu
