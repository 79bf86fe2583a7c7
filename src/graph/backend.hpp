#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/node.hpp"
#include "graph/program.hpp"

namespace levin::graph {

/// One array on each replica of a back end. It must not outlive the back end.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual const Type& type() const = 0;
};

using BufferPtr = std::unique_ptr<Buffer>;

/// Bytes on each replica.
struct MemoryUse {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// Needed only during a run. Programs that run in turn share it.
  std::int64_t temporary = 0;
  /// Other forms of the fixed inputs. Programs share those too.
  std::int64_t packed = 0;
};

/// Is told of each kernel that ran, or of the whole program where a back end cannot see inside it.
using ProfileSink = std::function<void(std::string_view name, std::chrono::steady_clock::time_point start,
                                       std::chrono::steady_clock::time_point end)>;

class Executable {
 public:
  virtual ~Executable() = default;

  /// Takes a buffer for each input, applies the updates to them, and returns the outputs. It may return
  /// before the device is done. Threads may run at once if none updates a buffer that another uses.
  virtual std::vector<BufferPtr> run(std::span<Buffer* const> inputs, const ProfileSink& profile) const = 0;

  virtual MemoryUse memory() const = 0;

  /// Why it lacks the kernel for `flash_attention` that it was to have, or nothing.
  virtual std::string refusal_of_flash_attention() const { return {}; }
};

/// A compile that goes on in the background. One that has begun cannot be ended, so it may outlive this.
class Compilation {
 public:
  virtual ~Compilation() = default;

  /// Whether it is over by then. Asking puts it ahead of those that nobody waits for.
  virtual bool wait_for(std::chrono::milliseconds time) = 0;

  /// Waits, and gives the result once, or throws its error each time.
  virtual std::unique_ptr<Executable> take() = 0;
};

struct BackendTraits {
  /// For people: "native", or the name that a PJRT plugin gives itself. Code asks for the traits below.
  std::string platform;
  std::string platform_version;
  /// Devices that run each program together, each on its own data.
  int replicas = 1;
  /// They are spread evenly over so many processes, of which this is number `host`. Buffers reach only the
  /// local ones, which `upload` and `download` count from zero.
  int hosts = 1;
  int host = 0;
  /// Collectives on fewer bytes than this are best joined beforehand. XLA does that by itself.
  std::int64_t bucket_bytes = 0;
  /// A compile takes milliseconds and attention skips what lies outside a segment. So batches are best
  /// packed tightly into one long row, in many sizes.
  bool prefers_tight_shapes = false;

  /// `Executable::run` returns when the work is done, so reading a result costs no wait.
  bool runs_synchronously = false;

  /// A buffer shares the memory of the array that it was uploaded from.
  bool shares_host_memory = false;

  /// It has kernels for `int8_matmul`, whose decomposition is slower than a plain product.
  bool multiplies_int8 = false;

  /// A compile can take minutes, so the back end has `start_compile`.
  bool compiles_slowly = false;

  /// It tries a vendor's kernel for `flash_attention`.
  bool has_flash_attention = false;

  /// Its products are so fast that the time goes into moving what they give.
  bool is_memory_bound = false;

  /// Of the kernels, if they depend on the processor. Workers must agree on it, or their replicas drift
  /// apart.
  std::string instruction_set;

  int local_replicas() const { return replicas / hosts; }
  int first_local_replica() const { return host * local_replicas(); }
};

/// Owns buffers, compiles and runs. All members may be called from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendTraits& traits() const = 0;

  /// Takes an array for each replica, or one for all. On the CPU the buffer shares the array's memory, and
  /// copies it at its first update only if the caller has kept the array.
  virtual BufferPtr upload(std::span<const Array> arrays) = 0;

  /// Waits for the value. On the CPU the array shares the buffer's memory in the same way.
  virtual Array download(const Buffer& buffer, int replica) = 0;

  /// Allocates no memory for the program's values, so `memory()` can be checked first.
  virtual std::unique_ptr<Executable> compile(const Program& program) = 0;

  virtual std::unique_ptr<Compilation> start_compile(const Program& /*program*/) { return nullptr; }

  /// For how long a thread has been waiting for the devices, if one is and the back end can tell.
  virtual std::chrono::steady_clock::duration time_waited() const { return {}; }

  /// Bytes still free on each replica, if that is known.
  virtual std::optional<std::int64_t> free_memory() const = 0;
};

/// Throws unless `buffers` match `types` in number and type.
void check_arguments(std::span<const Type> types, std::span<Buffer* const> buffers);

}  // namespace levin::graph
