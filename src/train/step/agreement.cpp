#include "train/step/agreement.hpp"

#include "core/fail.hpp"
#include "train/files/differences.hpp"
#include "train/files/records.hpp"
#include "workers/message.hpp"

namespace levin::train {
namespace {

using workers::Message;
using workers::MessageReader;
using workers::Patience;

Settings read_settings(std::string_view bytes) {
  Settings settings;
  for (MessageReader reader(bytes); !reader.empty();) {
    const std::string name = reader.text();
    settings[name] = reader.text();
  }
  return settings;
}

}  // namespace

void expect_same_settings(workers::Group& group, const Settings& settings) {
  Message own;
  for (const auto& [name, value] : settings) own.text(name).text(setting_text(value));
  const std::vector<std::string> all = group.gather(own.bytes(), Patience::limited);
  for (int worker = 1; worker < group.size(); ++worker) {
    std::string list;
    for (const auto& [name, first, other] : changes(read_settings(all[0]), read_settings(all[worker])))
      list += fmt::format("\n  {} is {} on worker 0, and {} on worker {}", name, first, other, worker);
    if (!list.empty()) refuse("all workers need the same version, settings and data, but{}", list);
  }
}

std::string from_leader(workers::Group& group, const std::string& text) {
  return group.gather(group.leads() ? text : "", Patience::limited).front();
}

void leader_first(workers::Group& group, const std::function<void()>& work) {
  std::exception_ptr error;
  std::string news;
  try {
    if (group.leads()) work();
  } catch (const std::exception& thrown) {
    error = std::current_exception();
    news = fmt::format("on the first worker: {}", thrown.what());
  }
  news = group.gather(news, workers::Patience::endless).front();
  if (error) std::rethrow_exception(error);
  if (!news.empty()) fail("{}", news);
  if (!group.leads()) work();
}

nn::BatchContents join_contents(workers::Group& group, const nn::BatchContents& contents,
                                const std::vector<bool>& own) {
  Message message;
  message.number(std::ssize(contents.fields));
  for (const auto& [name, per, dtype, row] : contents.fields)
    message.text(name).number(static_cast<int>(per)).number(static_cast<int>(dtype)).shape(row);
  for (std::int64_t place = 0; place < std::ssize(own); ++place) {
    if (own[place])
      message.number(place).number(contents.sizes[place].tokens).number(contents.sizes[place].targets);
  }

  nn::BatchContents whole{.sizes = contents.sizes};
  for (const std::string& bytes : group.gather(message.bytes(), Patience::limited)) {
    MessageReader reader(bytes);
    std::vector<nn::Field> fields(reader.number());
    for (nn::Field& field : fields)
      field = {reader.text(), static_cast<nn::Per>(reader.number()), static_cast<DType>(reader.number()),
               reader.shape()};
    if (whole.fields.empty()) whole.fields = fields;
    while (!reader.empty()) {
      const std::int64_t place = reader.number();
      nn::expect_same_fields(whole.fields, fields, place);
      whole.sizes.at(place) = {reader.number(), reader.number()};
    }
  }
  return whole;
}

std::vector<std::vector<Array>> download_everywhere(workers::Group* group, graph::Backend& backend,
                                                    std::span<const graph::BufferPtr> buffers) {
  const graph::BackendTraits& traits = backend.traits();
  std::vector<std::vector<Array>> arrays(buffers.size(), std::vector<Array>(traits.replicas));
  const auto fill_host = [&](std::int64_t first_replica, const auto& array_of) {
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      for (int local = 0; local < traits.local_replicas(); ++local)
        arrays[i].at(first_replica + local) = array_of(i, local);
    }
  };
  // A plugin may number its hosts otherwise than MPI does, so each says which replicas are its own.
  Message own;
  own.number(traits.first_local_replica());
  fill_host(traits.first_local_replica(), [&](std::size_t i, int local) {
    Array array = backend.download(*buffers[i], local);
    if (traits.hosts > 1) own.array(array);
    return array;
  });
  if (traits.hosts == 1 || buffers.empty()) return arrays;
  for (const std::string& bytes : group->gather(own.bytes(), Patience::limited)) {
    MessageReader reader(bytes);
    fill_host(reader.number(), [&](std::size_t /*i*/, int /*local*/) { return reader.array(); });
  }
  return arrays;
}

}  // namespace levin::train
