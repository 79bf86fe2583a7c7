#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "core/child_process.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "core/machine.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin {
namespace {

using ::testing::ElementsAre;
using testing::error_from;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;
using testing::TempDir;

[[noreturn]] void exit_with_status_of(const std::string& script, const OutputFilter& filter = {}) {
  std::_Exit(run_child({"/bin/sh", "-c", script}, filter));
}

TEST(ChildProcess, GivesItsStatusAndItsFilteredErrors) {
  const OutputFilter mark_end = [](std::string_view block) {
    return block.empty() ? "<end>" : std::string(block);
  };
  EXPECT_EXIT(exit_with_status_of("printf oops >&2; exit 3", mark_end), ExitedWithCode(3), "^oops<end>$");
}

TEST(ChildProcess, GetsAStopAsSigusr1AndTheStatusNamesTheSignalThatCame) {
  EXPECT_EXIT(exit_with_status_of("kill -TERM $PPID; exec sleep 60"), ExitedWithCode(128 + SIGTERM), "");
}

TEST(ClaimFolder, NamesTheHolderUntilThatLetsGo) {
  const TempDir folder;
  {
    const Descriptor claim = claim_folder(folder.path());
    EXPECT_THAT(error_from([&] { claim_folder(folder.path()); }),
                HasSubstr("(process " + std::to_string(process_id()) + ")"));
  }
  EXPECT_TRUE(claim_folder(folder.path()));
}

TEST(Listing, PutsNumbersInTheirOrderAndFindsNothingInAnAbsentFolder) {
  const TempDir folder;
  for (const char* name : {"step-10", "step-9", "notes"}) folder.write(name, "");
  EXPECT_THAT(entries(folder.path(), "step-"), ElementsAre(folder / "step-9", folder / "step-10"));
  EXPECT_THAT(checked_entries(folder / "absent"), ElementsAre());
}

}  // namespace
}  // namespace levin
