#pragma once

#include <pjrt_c_api.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "pjrt/backend.hpp"

namespace levin::pjrt {

/// A struct of the C API with zeros after it, which its stated size covers. A newer plugin refuses a struct
/// that is shorter than its own, and reads zeros as the defaults of the fields that it has added.
template <class Struct>
struct Padded {
  explicit Padded(const Struct& given) : fields(given) { fields.struct_size = sizeof(Padded); }

  Struct fields;
  std::array<std::byte, 512> newer_fields{};
};

template <class Handle>
using Owned = std::unique_ptr<Handle, std::function<void(Handle*)>>;

/// A loaded plugin: the C API with errors as exceptions, and handles that free themselves.
class Plugin {
 public:
  template <class Args>
  using Function = PJRT_Error* (*PJRT_Api::*)(Args*);

  /// Loads and initializes a file once, under whatever name. It is never unloaded.
  static const Plugin& load(const std::filesystem::path& file);

  /// Returns `args` with its results filled in. An error reads "cannot <task>: <the plugin's message>".
  template <class Args>
  Args call(std::string_view task, Function<Args> function, const std::type_identity_t<Args>& args) const {
    if (api_.*function == nullptr) fail_as_too_old(task);
    Padded padded(args);
    if (PJRT_Error* error = (api_.*function)(&padded.fields)) fail_with(task, error);
    return padded.fields;
  }

  /// For what a plugin need not offer, and for clean-up. Returns whether it worked.
  template <class Args>
  bool try_call(Function<Args> function, Args& args) const noexcept {
    if (api_.*function == nullptr) return false;
    Padded padded(args);
    PJRT_Error* error = (api_.*function)(&padded.fields);
    args = padded.fields;
    discard(error);
    return error == nullptr;
  }

  /// Each function that destroys a handle takes it as its one argument after the common two.
  template <class Handle, class Args>
  Owned<Handle> own(Handle* handle, Function<Args> destroy) const {
    return {handle, [this, destroy](Handle* doomed) {
              Args args{0, nullptr, doomed};
              try_call(destroy, args);
            }};
  }

  Owned<PJRT_Event> own(PJRT_Event* event) const { return own(event, &PJRT_Api::PJRT_Event_Destroy); }
  Owned<PJRT_Buffer> own(PJRT_Buffer* buffer) const { return own(buffer, &PJRT_Api::PJRT_Buffer_Destroy); }

  const std::filesystem::path& file() const { return file_; }

  void await(std::string_view task, const Owned<PJRT_Event>& event) const;
  void discard(PJRT_Error* error) const noexcept;

 private:
  Plugin(std::filesystem::path file, const PJRT_Api& api);

  [[noreturn]] void fail_as_too_old(std::string_view task) const;
  [[noreturn]] void fail_with(std::string_view task, PJRT_Error* error) const;

  std::filesystem::path file_;
  PJRT_Api api_{};  // null where an older plugin's table ends
};

/// Views of `options`, which must outlive them.
std::vector<PJRT_NamedValue> named_values(const Options& options);

}  // namespace levin::pjrt
