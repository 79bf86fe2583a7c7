#include "hub/file_hash.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <span>

#include "core/fail.hpp"

namespace levin::hub {
namespace {

constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

// The hub keeps files of up to 10 MB in Git.
constexpr std::int64_t kMostHeldBytes = 32 << 20;

// Git's name for a file is the hash of this and the contents.
std::string git_header(std::int64_t size) { return fmt::format("blob {}", size) + '\0'; }

}  // namespace

// The contents are held if their size is not known yet, or if a SHA-256 may be of either kind.
FileHash::FileHash(std::string etag, std::int64_t size)
    : etag_(std::move(etag)), digest_(nullptr, EVP_MD_CTX_free) {
  const bool is_hex = etag_.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_hex || (etag_.size() != kSha1Digits && etag_.size() != kSha256Digits)) return;
  start();
  if (etag_.size() == kSha1Digits && size > 0) {
    update(git_header(size));
  } else if (size <= kMostHeldBytes) {
    held_.emplace();
  }
}

void FileHash::add(std::string_view bytes) {
  if (digest_) update(bytes);
  if (held_ && std::ssize(*held_) + std::ssize(bytes) > kMostHeldBytes) held_.reset();
  if (held_) held_->append(bytes);
}

bool FileHash::matches() {
  if (!digest_ || finish() == etag_) return true;
  if (!held_) return false;
  start();
  update(git_header(std::ssize(*held_)));
  update(*held_);
  return finish() == etag_;
}

void FileHash::start() {
  digest_.reset(EVP_MD_CTX_new());
  const EVP_MD* kind = etag_.size() == kSha256Digits ? EVP_sha256() : EVP_sha1();
  if (!digest_ || EVP_DigestInit_ex(digest_.get(), kind, nullptr) != 1)
    fail("OpenSSL cannot compute the hash of a download");
}

void FileHash::update(std::string_view bytes) { EVP_DigestUpdate(digest_.get(), bytes.data(), bytes.size()); }

std::string FileHash::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_DigestFinal_ex(digest_.get(), hash.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(hash).first(size), ""));
}

}  // namespace levin::hub
