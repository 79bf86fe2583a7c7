#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace levin::hub {

/// Checks a file against its ETag as it arrives. The hub's ETag is the SHA-256 of a large file, and Git's
/// name for a small one. One of another form, as a mirror may give, says nothing of the contents.
class FileHash {
 public:
  /// `size` is 0 if it is not known.
  FileHash(std::string etag, std::int64_t size);

  void add(std::string_view bytes);

  /// Once, after the last bytes.
  bool matches();

 private:
  void start();
  void update(std::string_view bytes);
  std::string finish();

  std::string etag_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> digest_;
  std::optional<std::string> held_;  // The bytes so far, while Git's name for them may still be needed.
};

}  // namespace levin::hub
