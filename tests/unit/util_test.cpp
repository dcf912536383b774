#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "evidence/evidence.hpp"
#include "fuzzing.hpp"
#include "os/file.hpp"
#include "os/process.hpp"
#include "util/encoding.hpp"
#include "util/pattern_search.hpp"
#include "util/redaction.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

TEST(Text, PrintableSpellsOutWhatATerminalWouldObey) {
  EXPECT_EQ(printable("é\x1b[0m\n\xFF\xC2\x9B"), "é\\x1b[0m\\x0a\\xff\\u009b");
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string shown = printable(dice.bytes(dice.below(20)));
    EXPECT_TRUE(std::ranges::all_of(shown, [](unsigned char c) { return c >= 0x20 && c != 0x7F; }));
    EXPECT_EQ(printable(shown), shown);
  }
}

TEST(Text, AShellGivesBackWhatWasQuoted) {
  Dice dice(1);
  std::string script = "printf %s";
  std::string expected;
  for (int round = 0; round < 300; ++round) {
    const std::string word = dice.word("az=~#*? '\"\\$`;&|(){}<>!\n", 8);
    script += " " + shell_quote(word);
    expected += word;
  }
  EXPECT_EQ(os::run_child({.command = {"sh", "-c", script}}).output, expected);
}

TEST(Text, OnlyACloseWordIsSuggested) {
  EXPECT_EQ(nearest("CUDE", {"cpu", "cuda"}), "cuda");
  EXPECT_EQ(nearest("vulkan", {"cpu", "cuda"}), std::nullopt);
}

TEST(Units, RoundingNeverChangesTheMeaning) {
  EXPECT_EQ(count_text(1234567), "1,234,567");
  EXPECT_EQ(time_text(0.9996), "1.0 ms");
  EXPECT_EQ(time_text(999.7), "1.0 s");
  EXPECT_EQ(bytes_text(999.9e3), "1.0 MB");
  EXPECT_EQ(share_text(0.99999), ">99.9%");
  EXPECT_EQ(share_text(1e-9), "<0.1%");
}

TEST(Encoding, Utf16InEitherOrderGivesTheSameText) {
  const std::vector<std::pair<std::string, std::u16string>> letters{
      {"a", u"a"}, {"é", u"é"}, {"€", u"€"}, {"\U0001F600", u"\U0001F600"}};
  Dice dice(1);
  for (int round = 0; round < 500; ++round) {
    std::string text = "{";
    std::u16string units = u"\uFEFF{";
    for (size_t left = dice.below(9); left > 0; --left) {
      const auto& [narrow, wide] = letters[dice.below(letters.size())];
      text += narrow;
      units += wide;
    }
    const bool big_endian = dice.below(2) == 0;
    std::string bytes;
    for (const unsigned unit : units) {
      bytes += {static_cast<char>(unit >> (big_endian ? 8U : 0U)), static_cast<char>(unit >> (big_endian ? 0U : 8U))};
    }
    EXPECT_EQ(decode_text(bytes), text);
    EXPECT_EQ(decode_text("\xEF\xBB\xBF" + text), text);
    EXPECT_LE(decode_text(dice.damaged(bytes)).size(), 2 * (bytes.size() + 100));
  }
}

TEST(PatternSearch, ItFindsWhatAPlainSearchDoes) {
  Dice dice(1);
  for (int round = 0; round < 500; ++round) {
    const Strings patterns{"abab" + dice.word("ab", 3), "ba" + dice.word("ab", 1) + "a", "aaaaaa"};
    const std::string text = dice.word("ab", 200);
    std::vector<std::pair<size_t, size_t>> expected;
    std::vector<std::pair<size_t, size_t>> found;
    for (size_t at = 0; at < text.size(); ++at) {
      for (size_t i = 0; i < patterns.size(); ++i) {
        if (text.substr(at).starts_with(patterns[i])) expected.emplace_back(i, at);
      }
    }
    PatternSearch({patterns.begin(), patterns.end()}).scan(text, [&](size_t i, size_t at) {
      found.emplace_back(i, at);
    });
    std::ranges::sort(found, {}, [](const auto& hit) { return std::pair(hit.second, hit.first); });
    EXPECT_EQ(found, expected);
  }
}

TEST(Redaction, NamesAndSecretsGoAndTheRestStays) {
  EXPECT_EQ(redacted("/home/ann/env:/Users/Bo/x C:\\Users\\Ann Lee\\a.dll hostname=box ; API_KEY=abcdefgh1 hf_cache "
                     "gpu-arch-unsupported"),
            "/home/USER/env:/Users/USER/x C:\\Users\\USER\\a.dll hostname=HOST ; API_KEY=SECRET hf_cache "
            "gpu-arch-unsupported");
  EXPECT_EQ(without_word("ann annex /ann/ joann", "ann", "USER"), "USER annex /USER/ joann");
  Dice dice(1);
  for (int round = 0; round < 1000; ++round) {
    const std::string text = redacted(dice.word("a /:=", 9) + " /home/zzz/" + dice.word("a /:=", 9) + " token=zzz");
    EXPECT_FALSE(text.contains('z')) << text;
    EXPECT_EQ(redacted(text), text);
  }
}

TEST(File, AnAtomicWriteKeepsTheLinkAndTheMode) {
  const os::ScratchFolder folder;
  const std::string file = folder.path() + "/file";
  const std::string link = folder.path() + "/link";
  os::write_new_file(file, "old");
  ASSERT_EQ(symlink("file", link.c_str()), 0);
  os::write_atomically(link, "new");
  struct stat status{};
  stat(file.c_str(), &status);
  EXPECT_EQ(os::read_text(file), "new");
  EXPECT_EQ(status.st_mode & 0777U, 0600U);
  EXPECT_EQ(os::link_target(link), "file");
  EXPECT_EQ(os::find_paths(folder.path(), ".w*"), Strings{});
  EXPECT_THROW(os::write_atomically(folder.path(), "x"), InputError);
}

TEST(File, AScratchFolderGoesWithoutFollowingItsLinks) {
  const os::ScratchFolder kept;
  os::write_new_file(kept.path() + "/file", "kept");
  std::string path;
  {
    const os::ScratchFolder folder;
    path = folder.path();
    ASSERT_EQ(symlink(kept.path().c_str(), (path + "/link").c_str()), 0);
  }
  EXPECT_FALSE(os::exists(path));
  EXPECT_EQ(os::read_text(kept.path() + "/file"), "kept");
}

TEST(Process, MessagesComeApartFromOutputAndSurviveACrash) {
  Strings messages;
  const os::ChildResult result =
      os::run_child({.command = {"sh", "-c", "echo one >&3; echo $WORD; printf half >&3; kill -SEGV $$"},
                     .variables = {{"WORD", "said"}},
                     .on_message = [&](std::string_view line) { messages.emplace_back(line); }});
  EXPECT_EQ(messages, Strings{"one"});
  EXPECT_EQ(result.output, "said\n");
  EXPECT_EQ(result.end, os::ChildResult::End::Signalled);
  EXPECT_EQ(result.number, SIGSEGV);
}

TEST(Process, OutputAloneDoesNotHoldOffTheTimeOut) {
  const os::ChildResult result =
      os::run_child({.command = {"sh", "-c", "while :; do echo x; done"}, .silence_seconds = 0.1});
  EXPECT_EQ(result.end, os::ChildResult::End::TimedOut);
}

}  // namespace
}  // namespace whereran
