#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/descriptor.hpp"

namespace levin {

/// Writes a whole file through `AtomicFile`.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Throws `InputError` if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

/// False too where that cannot be told, as in a folder without permission. Reading or writing then says why.
bool is_present(const std::filesystem::path& path);

/// Whether this process has the permission.
bool may_read(const std::filesystem::path& path);
bool may_run(const std::filesystem::path& path);
bool may_open_device(const std::filesystem::path& node);

/// A file that is absent is no error.
void remove_file(const std::filesystem::path& path);

/// The same, with what an `AtomicFile` that was killed has left of it.
void remove_own_file(const std::filesystem::path& path);

/// What `errno` means.
std::string last_error();

/// Takes `flock` on an open file or folder, unless another holds it. A file system that has no locks stops
/// nobody.
bool try_lock(int descriptor);
void wait_for_lock(int descriptor, const std::stop_token& stop);

/// Waits for its turn in a folder, which lasts until the result is closed.
Descriptor lock_folder(const std::filesystem::path& folder, const std::stop_token& stop);

/// Makes a folder if need be, and marks it as in use by this run until the result is closed. Throws
/// `InputError` if it cannot be written or another run has it. The lock is the kernel's, so the file that a
/// dead host leaves behind holds nobody up.
Descriptor claim_folder(const std::filesystem::path& folder);

/// Whether `path` still names the file that is open.
bool has_name(int descriptor, const std::filesystem::path& path);

/// Makes a folder and those above it. Throws `InputError` if that is not possible.
void make_folder(const std::filesystem::path& path);

/// Throws `InputError`, with advice to mount it, if `path` is a URL such as gs://bucket rather than a file.
void refuse_url(const std::filesystem::path& path);

}  // namespace levin
