#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "plugin.hpp"

namespace {

// A line is the time in microseconds, an event, and its numbers.
struct Trace {
  std::mutex mutex;
  std::ofstream file{own_file().replace_extension("trace")};
  std::map<const PJRT_Buffer*, std::int64_t> makers;
  std::map<const PJRT_Buffer*, std::int64_t> last_users;
  std::map<const PJRT_Event*, std::int64_t> ends;
  std::int64_t last_awaited = 0;
  std::int64_t runs = 0;

  void note(const std::string& event, std::int64_t number, std::int64_t other = 0) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
    file << now << ' ' << event << ' ' << number << ' ' << other << '\n' << std::flush;
  }
};

Trace& trace() {
  static auto& one = *new Trace;
  return one;
}

std::size_t count_results(PJRT_LoadedExecutable* loaded) {
  PJRT_LoadedExecutable_GetExecutable_Args get{sizeof get, nullptr, loaded};
  real.PJRT_LoadedExecutable_GetExecutable(&get);
  PJRT_Executable_NumOutputs_Args count{sizeof count, nullptr, get.executable};
  real.PJRT_Executable_NumOutputs(&count);
  PJRT_Executable_Destroy_Args destroy{sizeof destroy, nullptr, get.executable};
  real.PJRT_Executable_Destroy(&destroy);
  return count.num_outputs;
}

void note_end(PJRT_Error* /*error*/, void* run) {
  const std::unique_ptr<std::int64_t> number(static_cast<std::int64_t*>(run));
  const std::scoped_lock lock(trace().mutex);
  trace().note("done", *number);
}

PJRT_Error* execute(PJRT_LoadedExecutable_Execute_Args* args) {
  if (PJRT_Error* error = real.PJRT_LoadedExecutable_Execute(args)) return error;
  std::unique_lock lock(trace().mutex);
  const std::int64_t run = ++trace().runs;
  trace().note("queue", run, args->options->launch_id);
  for (const PJRT_Buffer* result : std::span(args->output_lists[0], count_results(args->executable)))
    trace().makers[result] = run;
  for (const PJRT_Buffer* argument : std::span(args->argument_lists[0], args->num_args))
    trace().last_users[argument] = run;
  trace().ends[args->device_complete_events[0]] = run;
  lock.unlock();
  PJRT_Event_OnReady_Args ready{sizeof ready, nullptr, args->device_complete_events[0], note_end,
                                new std::int64_t(run)};
  return real.PJRT_Event_OnReady(&ready);
}

PJRT_Error* read(PJRT_Buffer_ToHostBuffer_Args* args) {
  {
    const std::scoped_lock lock(trace().mutex);
    trace().note("read", trace().makers[args->src]);
  }
  return real.PJRT_Buffer_ToHostBuffer(args);
}

PJRT_Error* await(PJRT_Event_Await_Args* args) {
  {
    const std::scoped_lock lock(trace().mutex);
    if (const auto end = trace().ends.extract(args->event)) trace().last_awaited = end.mapped();
  }
  return real.PJRT_Event_Await(args);
}

PJRT_Error* destroy(PJRT_Buffer_Destroy_Args* args) {
  {
    const std::scoped_lock lock(trace().mutex);
    const auto user = trace().last_users.extract(args->buffer);
    if (user && user.mapped() > trace().last_awaited) trace().note("drop", user.mapped());
  }
  return real.PJRT_Buffer_Destroy(args);
}

// The CPU's plugin would refuse the options.
PJRT_Error* print_options(PJRT_Client_Create_Args* args) {
  std::string line;
  for (const PJRT_NamedValue& option : std::span(args->create_options, args->num_options)) {
    line.append(option.name, option.name_size).append("=");
    if (option.type == PJRT_NamedValue_kFloat) line += std::to_string(option.float_value);
    if (option.type == PJRT_NamedValue_kBool) line += option.bool_value ? "true" : "false";
    if (option.type == PJRT_NamedValue_kInt64) line += std::to_string(option.int64_value);
    for (std::size_t i = 0; option.type == PJRT_NamedValue_kInt64List && i < option.value_size; ++i)
      line += std::to_string(option.int64_array_value[i]) + ',';
    line += ' ';
  }
  std::fprintf(stderr, "%s\n", line.c_str());
  // The CUDA plugin asks for NVIDIA's libraries by name.
  if (void* cudnn = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_NOLOAD)) {
    Dl_info file;
    dladdr(dlsym(cudnn, "cudnnGetVersion"), &file);
    std::fprintf(stderr, "the plugin gets %s\n", file.dli_fname);
  }
  args->num_options = 0;
  return real.PJRT_Client_Create(args);
}

}  // namespace

void add_tracing(const std::string& name) {
  if (name == "xla_cuda_plugin") faulty.PJRT_Client_Create = print_options;
  if (name != "traces") return;
  faulty.PJRT_LoadedExecutable_Execute = execute;
  faulty.PJRT_Buffer_ToHostBuffer = read;
  faulty.PJRT_Event_Await = await;
  faulty.PJRT_Buffer_Destroy = destroy;
}
