#include "cache/disk_store.h"

#include <sys/wait.h>

#include <thread>

#include "tests/support/support.h"

namespace kiln::cache {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t cap = 400 << 10;

Key key(int number) { return Key().add("number", std::to_string(number)); }
std::string value(int number) { return std::string(3900, static_cast<char>(number)); }

class Disk : public testing::Test {
 protected:
  DiskStore open() const {
    return {folder.path(), cap, [](std::string_view warning) { ADD_FAILURE() << warning; }};
  }
  std::uint64_t bytes_stored() const {
    std::uint64_t bytes = 0;
    for (const StoredFile& file : Folder(folder.path()).entries()) bytes += file.bytes;
    return bytes;
  }

  test::Folder folder;
};

TEST_F(Disk, StaysUnderItsCapWhileOthersRead) {
  std::vector<std::jthread> readers;
  for (int i = 0; i < 2; ++i) {
    readers.emplace_back([&](const std::stop_token& stop) {
      DiskStore store = open();
      for (int number = 0; !stop.stop_requested(); number = (number + 7) % 500)
        EXPECT_EQ(store.get(key(number)).value_or(value(number)), value(number));
    });
  }
  DiskStore store = open();
  for (int number = 0; number < 500; ++number) {
    store.put(key(number), value(number));
    if (number % 25 == 24) {
      EXPECT_LE(bytes_stored(), cap);
    }
  }
  EXPECT_GT(bytes_stored(), cap * 3 / 4);
}

TEST_F(Disk, EvictsWhatWasUsedLongestAgo) {
  DiskStore store = open();
  for (int number = 0; number < 100; ++number) {
    store.put(key(number), value(number));
    last_write_time(store.folder().entry(key(number).digest()),
                    std::chrono::file_clock::now() - 1000s + number * 1s);
  }
  ASSERT_TRUE(store.get(key(0)));
  store.put(key(100), value(100));
  EXPECT_TRUE(store.get(key(0)));
  EXPECT_FALSE(store.get(key(1)));
  EXPECT_TRUE(store.get(key(99)));
}

TEST_F(Disk, KeepsItsCapAfterLosingTheLedger) {
  DiskStore store = open();
  for (int number = 0; number < 150; ++number) {
    if (number == 90) remove(store.folder().ledger());
    store.put(key(number), value(number));
  }
  EXPECT_LE(bytes_stored(), cap);
}

TEST_F(Disk, ALockExcludesOthersUntilItsHolderDiesEvenIfItForked) {
  const std::filesystem::path path = folder.path() / "a.kiln-lock";
  {
    const Lock held(path, 0ms);
    EXPECT_TRUE(Lock(path, 20ms).contended());
  }
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  const pid_t holder = ::fork();
  if (holder == 0) {
    const Lock held(path, 0ms);
    ::close(pipe[1]);
    char ignored = 0;
    ::_exit(::fork() == 0 ? static_cast<int>(::read(pipe[0], &ignored, 1)) : 0);
  }
  ::waitpid(holder, nullptr, 0);
  EXPECT_FALSE(Lock(path, 0ms).contended());
  for (const int end : pipe) ::close(end);  // The holder's child has lived until now.
}

}  // namespace
}  // namespace kiln::cache
