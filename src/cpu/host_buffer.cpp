#include "cpu/host_buffer.hpp"

#include "core/mapped_array.hpp"
#include "core/memory.hpp"

namespace levin::cpu {

// New ones share one block, in the order of their use: that is worth huge pages, and fetching past the end of
// one weight brings the start of the next.
std::vector<const std::byte*> HostBuffer::packed(std::span<const PackedInput> forms,
                                                 std::span<graph::Buffer* const> inputs, const Call& call) {
  const auto buffer_of = [&](const PackedInput& form) {
    return static_cast<HostBuffer*>(inputs[form.input]);
  };
  std::vector<std::pair<PackedInput, std::int64_t>> missing;  // with their offsets
  std::int64_t size = 0;
  for (const PackedInput& form : forms) {
    if (buffer_of(form)->packed_.contains(form.weight)) continue;
    missing.emplace_back(form, size);
    size += form.weight.byte_size();
  }
  if (!missing.empty()) {
    const std::shared_ptr<std::byte> block = allocate_zeroed(size);
    // Threads start far apart, so that each has pages of its own to wait for.
    const std::int64_t runs = call.pool->size();
    const std::int64_t length = divide_up(std::ssize(missing), runs);
    call.for_each(runs * length, [&](std::int64_t task, std::byte* /*scratch*/) {
      const std::int64_t index = task % runs * length + task / runs;
      if (index >= std::ssize(missing)) return;
      const auto& [form, offset] = missing[index];
      pack_weight(form.weight, buffer_of(form)->array_, block.get() + offset);
      release_pages(buffer_of(form)->array_);
    });
    for (const auto& [form, offset] : missing) {
      expect_whole(buffer_of(form)->array_);
      buffer_of(form)->packed_[form.weight] = {block, block.get() + offset};
    }
  }
  std::vector<const std::byte*> places;
  places.reserve(forms.size());
  for (const PackedInput& form : forms) places.push_back(buffer_of(form)->packed_.at(form.weight).get());
  return places;
}

}  // namespace levin::cpu
