#include "core/files.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/atomic_file.hpp"
#include "core/mapped_file.hpp"
#include "core/scratch_folder.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;
using testing::error_from;
using ::testing::HasSubstr;
using testing::TempDir;
using Staging = AtomicFile::Staging;

std::ptrdiff_t entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

class StagedFile : public ::testing::TestWithParam<Staging> {
 protected:
  static void write(const fs::path& path, const std::string& contents) {
    AtomicFile output(path, GetParam());
    output.write(contents);
    output.commit();
  }

  TempDir folder;
  fs::path file = folder.write("file", "old");
};

TEST_P(StagedFile, ChangesNothingWithoutACommit) {
  AtomicFile(file, GetParam()).write(std::string(1 << 20, 'x'));
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(entries_in(folder.path()), 1);
  EXPECT_THROW(read_file(folder.path()), InputError);
  EXPECT_THAT(error_from<InputError>([&] { write(folder.path(), ""); }), HasSubstr("Is a directory"));
}

TEST_P(StagedFile, FollowsLinksAndKeepsTheMode) {
  const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(file, own);
  fs::create_symlink("file", folder / "near");
  fs::create_symlink(folder / "near", folder / "far");
  write(folder / "far", "new");
  EXPECT_EQ(read_file(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), own);
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(error_from<InputError>([&] { write(folder / "loop", ""); }), HasSubstr("symbolic links"));
}

TEST_P(StagedFile, ClearsWhatAKilledWriterLeftButFollowsNoLinkThere) {
  folder.write("file.levin-partial", "half of it");
  write(file, "new");
  EXPECT_EQ(entries_in(folder.path()), 1);
  fs::create_symlink(folder.write("precious", "kept"), folder / "file.levin-partial");
  EXPECT_THAT(error_from<InputError>([&] { write(file, "newer"); }), HasSubstr("cannot write"));
  EXPECT_EQ(read_file(folder / "precious"), "kept");
}

TEST_P(StagedFile, WritersAtOnceNeverMix) {
  const auto keep_writing = [&](char letter) {
    for (int round = 0; round < 20; ++round) {
      const std::string error = error_from<InputError>([&] { write(file, std::string(300'000, letter)); });
      EXPECT_THAT(error, ::testing::AnyOf(HasSubstr("nothing was thrown"), HasSubstr("another process")));
      const std::string contents = read_file(file);
      EXPECT_TRUE(contents == std::string(300'000, contents.front()));
    }
  };
  write(file, std::string(300'000, 'a'));
  auto other = std::async(std::launch::async, keep_writing, 'b');
  keep_writing('c');
  other.get();
  EXPECT_EQ(entries_in(folder.path()), 1);
}

INSTANTIATE_TEST_SUITE_P(Stagings, StagedFile, ::testing::Values(Staging::unnamed, Staging::named));

TEST(NamedStaging, RefusesASecondWriter) {
  const TempDir folder;
  AtomicFile first(folder / "file", Staging::named);
  first.write("first");
  EXPECT_THAT(error_from<InputError>([&] { write_file(folder / "file", "second"); }),
              HasSubstr("another process is writing"));
  first.commit();
  EXPECT_EQ(read_file(folder / "file"), "first");
}

TEST(MappedFile, OutlivesItsFileBeingCutAndThenRestoresTheHandler) {
  struct sigaction before {};
  sigaction(SIGBUS, nullptr, &before);
  const TempDir folder;
  for (const std::size_t size : {0, 50'000, 99'999}) {
    const MappedFile file(folder.write("file", std::string(100'000, 'x')));
    file.expect_whole();
    fs::resize_file(folder / "file", size);
    EXPECT_EQ(file.text().back(), '\0');
    EXPECT_THAT(error_from([&] { file.expect_whole(); }), HasSubstr("file was cut short"));
  }
  struct sigaction after {};
  sigaction(SIGBUS, nullptr, &after);
  EXPECT_EQ(after.sa_handler, before.sa_handler);
}

TEST(MappedFileDeathTest, LeavesOtherBusErrorsToTheEarlierHandler) {
  const TempDir folder;
  const auto raise_beside_a_mapping = [&] {
    std::signal(SIGBUS, [](int) { _exit(7); });
    const MappedFile file(folder.write("file", "x"));
    std::raise(SIGBUS);
  };
  EXPECT_EXIT(raise_beside_a_mapping(), ::testing::ExitedWithCode(7), "");
}

TEST(ScratchFolder, RemovesItselfAndAbandonedOnesButNoOther) {
  const TempDir parent;
  parent.write("job-notes", "kept");
  {
    const ScratchFolder alive(parent.path(), "job");
    fs::create_directory(alive.path().string() + "-abandoned");
    const ScratchFolder next(parent.path(), "job");
    EXPECT_TRUE(fs::exists(alive.path()));
    EXPECT_EQ(entries_in(parent.path()), 3);
  }
  EXPECT_EQ(entries_in(parent.path()), 1);
}

}  // namespace
}  // namespace levin
