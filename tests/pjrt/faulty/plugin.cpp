// XLA's real CPU plugin with one fault, which the name of this file's copy gives: see support/machines.hpp.
#include "plugin.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <utility>

PJRT_Api real;
PJRT_Api faulty;

std::filesystem::path own_file() {
  Dl_info self;
  dladdr(&faulty, &self);
  return self.dli_fname;
}

namespace {

// The one error that this file makes. The real plugin handles all others.
struct {
  PJRT_Error_Code code;
  std::string message;
} injected;

PJRT_Error* const kInjected = reinterpret_cast<PJRT_Error*>(&injected);

PJRT_Error* inject(PJRT_Error_Code code, const char* message) {
  injected = {code, message};
  return kInjected;
}

void handle_injected_errors() {
  faulty.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) {
    if (args->error != kInjected) real.PJRT_Error_Destroy(args);
  };
  faulty.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (args->error != kInjected) return real.PJRT_Error_Message(args);
    args->message = injected.message.data();
    args->message_size = injected.message.size();
  };
  faulty.PJRT_Error_GetCode = [](PJRT_Error_GetCode_Args* args) -> PJRT_Error* {
    if (args->error != kInjected) return real.PJRT_Error_GetCode(args);
    args->code = injected.code;
    return nullptr;
  };
}

void break_start(const std::string& fault) {
  if (fault == "aborts") std::abort();
  if (fault == "needs-bf16" && std::getenv("XLA_USE_BF16") == nullptr) {
    faulty.PJRT_Plugin_Initialize = [](auto*) {
      return inject(PJRT_Error_Code_INTERNAL, "XLA_USE_BF16 is unset");
    };
  } else if (fault == "needs-barrier") {
    faulty.PJRT_Plugin_Initialize = [](PJRT_Plugin_Initialize_Args* args) {
      const char* flags = std::getenv("LIBTPU_INIT_ARGS");
      return flags != nullptr && std::strstr(flags, "--xla_tpu_use_enhanced_launch_barrier=") != nullptr
                 ? real.PJRT_Plugin_Initialize(args)
                 : inject(PJRT_Error_Code_INTERNAL, "the launch barrier is unset");
    };
  } else if (fault == "busy") {
    faulty.PJRT_Plugin_Initialize = [](auto*) {
      return inject(PJRT_Error_Code_ABORTED, "The TPU is already in use by process with pid 77");
    };
  } else if (fault == "denied") {
    faulty.PJRT_Client_Create = [](auto*) {
      return inject(PJRT_Error_Code_UNKNOWN, "open(/dev/vfio/0): Permission denied");
    };
  } else if (fault == "hangs") {
    faulty.PJRT_Client_Create = [](auto*) -> PJRT_Error* {
      while (true) pause();
    };
  }
}

// What the CUDA plugin does before it opens its devices. XLA's CPU plugin calls none of these callbacks.
PJRT_Error* meet_other_host(PJRT_Client_Create_Args* create) {
  static PJRT_CallbackError on_error = [](PJRT_Error_Code code, const char* message, std::size_t size) {
    return inject(code, std::string(message, size).c_str());
  };
  const std::string own = std::getenv("OMPI_COMM_WORLD_RANK");
  const std::string other = own == "0" ? "1" : "0";
  const std::string greeting = "hello from " + own;
  PJRT_KeyValuePutCallback_Args put{0,
                                    nullptr,
                                    own.data(),
                                    own.size(),
                                    greeting.data(),
                                    greeting.size(),
                                    &on_error,
                                    create->kv_put_user_arg};
  PJRT_KeyValueGetCallback_Args get{0,      nullptr,   other.data(),           other.size(),
                                    60'000, &on_error, create->kv_get_user_arg};
  PJRT_KeyValueTryGetCallback_Args absent{0, nullptr, "x", 1, &on_error, create->kv_try_get_user_arg};
  if (create->kv_put_callback(&put) != nullptr || create->kv_get_callback(&get) != nullptr) return kInjected;
  const bool is_absent =
      create->kv_try_get_callback(&absent) != nullptr && injected.code == PJRT_Error_Code_NOT_FOUND;
  std::fprintf(
      stderr, "%s\n",
      (own + " got " + std::string(get.value, get.value_size) + (is_absent ? " and no x" : "")).c_str());
  get.value_deleter_callback(get.value);
  return real.PJRT_Client_Create(create);
}

void break_later(const std::string& fault) {
  if (fault == "full") {
    faulty.PJRT_Client_Compile = [](auto*) {
      return inject(PJRT_Error_Code_RESOURCE_EXHAUSTED, "Used 17G of 16G");
    };
  } else if (fault == "forgets") {
    faulty.PJRT_Executable_DeserializeAndLoad = [](auto*) {
      return inject(PJRT_Error_Code_INVALID_ARGUMENT, "made by another version");
    };
  } else if (fault == "halts") {
    faulty.PJRT_Event_Await = [](PJRT_Event_Await_Args* args) {
      PJRT_Error* error = real.PJRT_Event_Await(args);
      return error != nullptr ? error : inject(PJRT_Error_Code_INTERNAL, "the core halted");
    };
  }
}

// "stalls-2" leaves stalls-2.stalled at its second compile, and waits for as long as that file is there.
PJRT_Error* stall(PJRT_Client_Compile_Args* args) {
  static std::atomic<int> compiles = 0;
  if (own_file().stem() == "stalls-" + std::to_string(++compiles)) {
    const std::filesystem::path mark = own_file().replace_extension("stalled");
    std::ofstream(mark).put('\n');
    while (exists(mark)) usleep(10'000);
  }
  return real.PJRT_Client_Compile(args);
}

PJRT_LoadedExecutable* last_with_cudnn = nullptr;

// Takes cuDNN's calls, which XLA's CPU plugin would refuse, and has each give zeros.
PJRT_Error* compile_with_broken_cudnn(PJRT_Client_Compile_Args* args) {
  std::istringstream lines(std::string(args->program->code, args->program->code_size));
  std::string code;
  int zeros = 0;
  for (std::string line; std::getline(lines, line); code += line + '\n') {
    if (line.find("__cudnn$") == std::string::npos) continue;
    const std::string types = line.substr(line.rfind('('));
    std::string operands;
    for (std::size_t start = types.find("tensor<"); start != std::string::npos;
         start = types.find("tensor<", start + 1)) {
      const std::string name = "%zeros" + std::to_string(zeros++);
      const std::string type = types.substr(start, types.find('>', start) + 1 - start);
      code.append(name).append(" = stablehlo.constant dense<").append(type.ends_with("ui8>") ? "" : "0.0");
      code.append("> : ").append(type).append("\n");
      operands.append(operands.empty() ? "" : ", ").append(name);
    }
    line.erase(line.find('"')).append("\"stablehlo.optimization_barrier\"(").append(operands);
    line.append(") : ").append(types).append(" -> ").append(types);
  }
  PJRT_Program program = *args->program;
  program.struct_size = sizeof program;
  program.code = code.data();
  program.code_size = code.size();
  const PJRT_Program* given = std::exchange(args->program, &program);
  PJRT_Error* error = real.PJRT_Client_Compile(args);
  args->program = given;
  last_with_cudnn = zeros > 0 ? args->executable : nullptr;
  return error;
}

void break_cudnn(const std::string& fault) {
  faulty.PJRT_Client_Compile = compile_with_broken_cudnn;
  if (fault != "cudnn-fails") return;
  faulty.PJRT_LoadedExecutable_Execute = [](PJRT_LoadedExecutable_Execute_Args* args) {
    return args->executable == last_with_cudnn
               ? inject(PJRT_Error_Code_INTERNAL, "CUDNN_STATUS_EXECUTION_FAILED")
               : real.PJRT_LoadedExecutable_Execute(args);
  };
}

// Each device is a host, and no run ends: as on a pod of which a host has died.
void act_as_host() {
  faulty.PJRT_Client_ProcessIndex = [](PJRT_Client_ProcessIndex_Args* args) -> PJRT_Error* {
    args->process_index = std::stoi(std::getenv("TPU_WORKER_ID"));
    return nullptr;
  };
  faulty.PJRT_DeviceDescription_ProcessIndex = [](PJRT_DeviceDescription_ProcessIndex_Args* args) {
    PJRT_DeviceDescription_Id_Args id{sizeof id, nullptr, args->device_description};
    PJRT_Error* error = real.PJRT_DeviceDescription_Id(&id);
    args->process_index = id.id;
    return error;
  };
  faulty.PJRT_LoadedExecutable_Execute = [](auto*) -> PJRT_Error* {
    while (true) pause();
  };
}

void change_version(const std::string& fault) {
  if (fault == "incompatible") {
    faulty.pjrt_api_version.major_version = 1;
  } else if (fault == "older") {
    faulty.struct_size = offsetof(PJRT_Api, PJRT_TopologyDescription_Create);
    faulty.PJRT_Executable_GetCompiledMemoryStats = [](auto*) -> PJRT_Error* { std::abort(); };
  } else if (fault == "newer") {
    faulty.pjrt_api_version.minor_version += 100;
    faulty.PJRT_Client_Compile = [](PJRT_Client_Compile_Args* args) {
      const bool has_new_field =
          args->struct_size > sizeof *args && *reinterpret_cast<void**>(args + 1) == nullptr;
      return has_new_field ? real.PJRT_Client_Compile(args)
                           : inject(PJRT_Error_Code_INVALID_ARGUMENT, "too short");
    };
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const PJRT_Api* GetPjrtApi() {
  if (faulty.struct_size != 0) return &faulty;
  void* library = dlopen(LEVIN_REAL_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  faulty = real = *reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"))();
  const std::string fault = own_file().stem();
  handle_injected_errors();
  break_start(fault);
  break_later(fault);
  change_version(fault);
  if (fault == "hosts") faulty.PJRT_Client_Create = meet_other_host;
  if (fault.starts_with("cudnn-")) break_cudnn(fault);
  if (fault == "pod") act_as_host();
  if (fault.starts_with("stalls-")) faulty.PJRT_Client_Compile = stall;
  add_tracing(fault);
  return &faulty;
}
