#include "cpu/chain.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "cpu/arena.hpp"
#include "cpu/packed_weight.hpp"

namespace levin::cpu {
namespace {

using graph::id_of;
using graph::Op;
using graph::ValueId;

// With fewer rows, a block would wait for the weights.
constexpr std::int64_t kLeastBlockRows = 2 * simd::kStripRows;

bool is_packed_product(const StageIo& io) {
  return io.stage.operation && is_product(io.stage.operation->op) && packed_input_of(io.reads[1]) != nullptr;
}

// 0 for a loop, which takes any that divide its elements. Nothing for a stage that does not work by rows.
std::optional<std::int64_t> rows_of(const StageIo& io) {
  const graph::NodePtr& node = io.stage.operation;
  if (std::ranges::any_of(io.writes, [](const Tensor& value) { return value.size() == 0; })) return {};
  if (!node) return 0;
  if (node->op != Op::layer_norm && node->op != Op::quantize && !is_packed_product(io)) return {};
  return node->operands[0].dim(0);
}

// Whether each row of the stage's results needs only that row of its read number `index`.
bool reads_by_rows(const StageIo& io, std::size_t index) {
  const std::size_t operands = io.reads.size() - io.loop_sources.size();
  if (index >= operands) return !io.loop_sources[index - operands].is_broadcast;
  return index == 0 || (io.stage.operation->op == Op::int8_matmul && index == 2);
}

class Joiner {
 public:
  explicit Joiner(int threads) : threads_(threads) {}

  std::vector<StageIo> run(std::vector<StageIo> stages, std::span<const Tensor> roots) {
    for (const Tensor& root : roots) ++reads_left_[id_of(stored_value(root))];
    for (const StageIo& io : stages) {
      for (const Tensor& value : io.reads) ++reads_left_[id_of(value)];
    }
    for (StageIo& io : stages) add(std::move(io));
    close();
    return std::move(done_);
  }

 private:
  bool is_made_here(const Tensor& value) const { return made_.contains(id_of(value)); }

  bool fits(const StageIo& io, std::int64_t own_rows) const {
    for (std::size_t index = 0; index < io.reads.size(); ++index) {
      if (is_made_here(io.reads[index]) && !reads_by_rows(io, index)) return false;
    }
    const std::int64_t rows = own_rows > 0 ? own_rows : rows_;
    if (rows == 0) return true;
    const auto divides = [&](const StageIo& link) { return link.loop.size() % rows == 0; };
    return (rows_ == 0 || rows_ == rows) && divides(io) && std::ranges::all_of(open_, divides);
  }

  void add(StageIo io) {
    const std::optional<std::int64_t> rows = rows_of(io);
    const bool follows = std::ranges::any_of(io.reads, [&](const Tensor& x) { return is_made_here(x); });
    const bool joins = rows && fits(io, *rows);
    // Other work, such as the slice of a bias, can come first.
    if (!joins && !follows && rows.value_or(0) == 0) return done_.push_back(std::move(io));
    if (!joins) close();
    if (!rows) return done_.push_back(std::move(io));
    rows_ = std::max(rows_, *rows);
    for (const Tensor& value : io.writes) made_.insert(id_of(value));
    open_.push_back(std::move(io));
  }

  void close() {
    if (rows_ >= kLeastBlockRows * threads_ && std::ranges::any_of(open_, is_packed_product)) {
      done_.push_back(joined());
    } else {
      std::ranges::move(open_, std::back_inserter(done_));
    }
    open_.clear();
    made_.clear();
    rows_ = 0;
  }

  // Its writes are the values that something else reads.
  StageIo joined() {
    StageIo chain({});
    for (const StageIo& link : open_) {
      for (const Tensor& value : link.reads) {
        if (!is_made_here(value)) chain.reads.push_back(value);
        if (is_made_here(value)) --reads_left_[id_of(value)];
      }
    }
    for (const StageIo& link : open_) {
      std::ranges::copy_if(link.writes, std::back_inserter(chain.writes),
                           [&](const Tensor& value) { return reads_left_[id_of(value)] > 0; });
    }
    chain.links = std::move(open_);
    chain.rows = rows_;
    return chain;
  }

  int threads_;
  std::map<ValueId, int> reads_left_;
  std::vector<StageIo> done_;
  std::vector<StageIo> open_;
  std::set<ValueId> made_;
  std::int64_t rows_ = 0;
};

// Blocks get shorter towards the end, so that the threads finish together. Each ends where the next starts.
std::vector<std::int64_t> block_starts(std::int64_t rows, int threads) {
  std::vector<std::int64_t> starts{0};
  for (std::int64_t left = rows; left > 0; left = rows - starts.back()) {
    const std::int64_t share = part_size(left, threads == 1 ? 1 : 2 * threads, simd::kStripRows);
    starts.push_back(starts.back() + std::min(left, std::clamp(share, kLeastBlockRows, kMostBlockRows)));
  }
  return starts;
}

class Chain {
 public:
  Chain(const StageIo& chain, std::vector<Kernel> kernels, int threads)
      : starts_(block_starts(chain.rows, threads)) {
    const std::map<ValueId, Place> places = place_values(chain);
    std::int64_t own_bytes = 0;
    std::int64_t pointers = 0;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      Link& link = links_.emplace_back(Link{std::move(kernels[i].run_rows), chain.links[i].reads.size()});
      for (const Tensor& value : chain.links[i].reads) link.places.push_back(places.at(id_of(value)));
      for (const Tensor& value : chain.links[i].writes) link.places.push_back(places.at(id_of(value)));
      own_bytes = std::max(own_bytes, kernels[i].thread_scratch);
      pointers = std::max(pointers, std::ssize(link.places));
    }
    values_ = scratch_.add<std::byte>(place_blocks(blocks_));
    pointers_ = scratch_.add<std::byte*>(pointers);
    own_ = scratch_.add<std::byte>(own_bytes);
  }

  std::int64_t scratch_bytes() const { return scratch_.size(); }

  void operator()(const Call& call) const {
    call.for_each(std::ssize(starts_) - 1, [&](std::int64_t block, std::byte* scratch) {
      const RowRange rows{starts_[block], starts_[block + 1] - starts_[block], starts_.back()};
      std::byte** pointers = pointers_.in(scratch);
      for (const Link& link : links_) {
        for (std::size_t i = 0; i < link.places.size(); ++i)
          pointers[i] = first_row(link.places[i], call, scratch, rows);
        link.run({.reads = {pointers, link.reads},
                  .writes = {pointers + link.reads, link.places.size() - link.reads}},
                 own_.in(scratch), rows);
      }
    });
  }

 private:
  struct Place {
    enum class Space : std::uint8_t { reads, writes, blocks };

    Space space = Space::reads;
    std::size_t index = 0;
    std::int64_t row_bytes = 0;
  };

  struct Link {
    RowWork run;
    std::size_t reads = 0;
    std::vector<Place> places;  // Of its reads, then its writes.
  };

  std::map<ValueId, Place> place_values(const StageIo& chain) {
    std::map<ValueId, Place> places;
    for (std::size_t i = 0; i < chain.reads.size(); ++i)
      places[id_of(chain.reads[i])] = {Place::Space::reads, i};
    for (std::size_t i = 0; i < chain.writes.size(); ++i)
      places[id_of(chain.writes[i])] = {Place::Space::writes, i};
    std::map<ValueId, int> last_read;
    for (int time = 0; time < std::ssize(chain.links); ++time) {
      for (const Tensor& value : chain.links[time].reads) last_read[id_of(value)] = time;
    }
    for (int time = 0; time < std::ssize(chain.links); ++time) {
      for (const Tensor& value : chain.links[time].writes) {
        if (places.contains(id_of(value))) continue;
        const std::int64_t row_bytes = graph::type_of(value).byte_size() / chain.rows;
        const std::size_t block = block_for(chain.links[time], time, value, row_bytes, places);
        blocks_[block].last = std::max(time, last_read[id_of(value)]);
        places[id_of(value)] = {Place::Space::blocks, block, row_bytes};
      }
    }
    return places;
  }

  // A loop's result takes the place of a source that ends there.
  std::size_t block_for(const StageIo& link, int time, const Tensor& value, std::int64_t row_bytes,
                        const std::map<ValueId, Place>& places) {
    for (const OperandView& view : link.loop_sources) {
      if (!is_elementwise(graph::node_of(value).op) || !link.loop_may_overwrite(view.source)) continue;
      const Place& old = places.at(id_of(view.source));
      if (old.row_bytes == row_bytes && blocks_[old.index].last == time) return old.index;
    }
    blocks_.push_back({starts_[1] * row_bytes + kCacheLine, time, time});  // A loop reads whole vectors.
    return blocks_.size() - 1;
  }

  // Kernels count from row 0. Of a value in scratch space, this is where that would be.
  std::byte* first_row(const Place& place, const Call& call, std::byte* scratch, const RowRange& rows) const {
    if (place.space == Place::Space::reads) return const_cast<std::byte*>(call.reads[place.index]);
    if (place.space == Place::Space::writes) return call.writes[place.index];
    return values_.in(scratch) + blocks_[place.index].offset - rows.first * place.row_bytes;
  }

  std::vector<std::int64_t> starts_;
  std::vector<Block> blocks_;
  std::vector<Link> links_;
  ScratchLayout scratch_;
  ScratchLayout::Slot<std::byte> values_, own_;
  ScratchLayout::Slot<std::byte*> pointers_;
};

}  // namespace

std::vector<StageIo> join_chains(std::vector<StageIo> stages, std::span<const Tensor> roots, int threads) {
  if (std::ranges::none_of(stages, is_packed_product)) return stages;
  return Joiner(threads).run(std::move(stages), roots);
}

Kernel chain_kernel(const StageIo& chain, std::vector<Kernel> links, int threads) {
  Chain kernel(chain, std::move(links), threads);
  const std::int64_t scratch = kernel.scratch_bytes();
  return {.run = std::move(kernel), .thread_scratch = scratch};
}

}  // namespace levin::cpu
