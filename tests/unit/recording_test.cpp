#include "fuzzing.hpp"
#include "hook/protocol.hpp"
#include "watch/recording/coverage.hpp"
#include "watch/recording/run_values.hpp"

namespace whereran {
namespace {

TEST(RunValues, DamageIsReadOrRefused) {
  hook::Records layout;
  layout.add("values").add("input", "x").add("tensor", "1", "2x1").add("input", "words").add("sequence", "1");
  layout.add("tensor", "8", "2").add("text", "1").add("text", "2").add("output", "y").add("map");
  layout.add("tensor", "7", "1").add("tensor", "1", "1");
  const std::string bytes = "12345678abcKKKKKKKKVVVV";
  const watch::RunValues values = watch::read_run_values(watch::read_records(layout.bytes()), bytes);
  EXPECT_EQ(values.inputs.at(0).bytes, "12345678");
  EXPECT_EQ(values.inputs.at(1).parts.at(0).strings, Strings({"a", "bc"}));
  EXPECT_EQ(values.outputs.at(0).parts.at(1).bytes, "VVVV");
  expect_reads_or_refuses(layout.bytes(),
                          [&](const auto& damaged) { watch::read_run_values(watch::read_records(damaged), bytes); });
}

/// Returns how many were taken.
int offer_all(const std::vector<uint64_t>& sizes, std::vector<watch::KeptRun>& kept) {
  int taken = 0;
  for (const uint64_t size : sizes) {
    const watch::KeptRun run{.shapes_hash = size, .elements = size, .number = static_cast<uint64_t>(taken)};
    const auto place = watch::place_for(kept, run);
    if (place) (*place == kept.size() ? kept.emplace_back() : kept.at(*place)) = run;
    taken += place ? 1 : 0;
  }
  return taken;
}

TEST(Coverage, TheKeptRunsReachBothEndsWhateverTheOrder) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    std::vector<uint64_t> sizes(1 + dice.below(200));
    for (uint64_t& size : sizes) size = 100 + dice.below(size_t{1} << dice.below(20));
    std::vector<watch::KeptRun> kept;
    offer_all(sizes, kept);
    ASSERT_LE(kept.size(), watch::kMostRunsOfAModel);
    const auto [least, most] = std::ranges::minmax(kept, {}, &watch::KeptRun::elements);
    EXPECT_LE(static_cast<double>(least.elements), 1.26 * static_cast<double>(std::ranges::min(sizes)));
    EXPECT_GE(1.26 * static_cast<double>(most.elements), static_cast<double>(std::ranges::max(sizes)));
  }
}

TEST(Coverage, AGrowingCacheIsNotSavedAtEveryStep) {
  std::vector<uint64_t> sizes;
  for (uint64_t tokens = 1; tokens <= 4000; ++tokens) sizes.push_back(1000 * tokens);
  std::vector<watch::KeptRun> kept;
  EXPECT_LT(offer_all(sizes, kept), 50);
}

}  // namespace
}  // namespace whereran
