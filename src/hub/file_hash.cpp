#include "hub/file_hash.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <span>

#include "core/fail.hpp"

namespace levin::hub {

FileHash::FileHash(std::string etag, std::int64_t size)
    : etag_(std::move(etag)), digest_(nullptr, EVP_MD_CTX_free) {
  const bool is_hex = etag_.find_first_not_of("0123456789abcdef") == std::string::npos;
  const bool is_sha256 = is_hex && etag_.size() == 64;
  const bool is_git_blob = is_hex && etag_.size() == 40 && size > 0;
  if (!is_sha256 && !is_git_blob) return;
  digest_.reset(EVP_MD_CTX_new());
  if (!digest_ || EVP_DigestInit_ex(digest_.get(), is_sha256 ? EVP_sha256() : EVP_sha1(), nullptr) != 1)
    fail("OpenSSL cannot compute the hash of a download");
  if (is_git_blob) add(fmt::format("blob {}", size) + '\0');
}

void FileHash::add(std::string_view bytes) {
  if (digest_) EVP_DigestUpdate(digest_.get(), bytes.data(), bytes.size());
}

bool FileHash::matches() {
  if (!digest_) return true;
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_DigestFinal_ex(digest_.get(), hash.data(), &size);
  return etag_ == fmt::format("{:02x}", fmt::join(std::span(hash).first(size), ""));
}

}  // namespace levin::hub
