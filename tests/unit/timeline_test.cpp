#include "watch/time/timeline.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>
#include <thread>

#include "evidence/evidence.hpp"
#include "measure/statistics/statistics.hpp"
#include "watch/time/ring_reader.hpp"

namespace whereran {
namespace {

using hook::Activity;
using hook::Event;
using hook::Mark;
using hook::Ring;

/// Each span has its start and its end.
watch::Timeline timeline_of(const std::vector<Event>& spans, uint64_t end,
                            std::function<void(const watch::Timeline::Span&)> on_span = {}) {
  std::vector<Event> events;
  for (Event span : spans) {
    events.emplace_back(span).time = span.start;
    if (span.mark == Mark::Begin) span.mark = Mark::End;
    events.back().mark = Mark::Begin;
    events.push_back(span);
  }
  std::ranges::stable_sort(events, {}, &Event::time);
  watch::Timeline timeline(0, std::move(on_span));
  for (const Event& event : events) timeline.take(event);
  timeline.advance(end);
  return timeline;
}

Event span(Activity activity, uint16_t subject, uint32_t thread, uint64_t start, uint64_t end) {
  return {.activity = activity, .subject = subject, .process = 1, .thread = thread, .start = start, .time = end};
}

TEST(Timeline, AStagesWholeTimeHasItsOwnRunsAndThoseOfAPool) {
  // Stage 0 holds stage 1 and a run. Thread 3 has no stage, and thread 2 has one of its own.
  const watch::Timeline timeline = timeline_of(
      {span(Activity::Stage, 0, 1, 0, 100), span(Activity::Stage, 1, 1, 10, 50), span(Activity::Run, 0, 1, 20, 40),
       span(Activity::Stage, 2, 2, 55, 75), span(Activity::Run, 0, 2, 60, 70), span(Activity::Run, 0, 3, 80, 85)},
      100);
  const auto whole = [&](uint16_t stage) {
    return std::pair(timeline.stages().at(stage).total, timeline.stages().at(stage).in_models);
  };
  using Times = std::pair<uint64_t, uint64_t>;
  EXPECT_EQ(whole(0), Times(100, 25));
  EXPECT_EQ(whole(1), Times(40, 20));
  EXPECT_EQ(whole(2), Times(20, 10));
}

TEST(Timeline, ConcurrentRunsShareTheirMoments) {
  const watch::Timeline timeline = timeline_of({span(Activity::Load, 0, 1, 10, 30), span(Activity::Run, 0, 1, 40, 80),
                                                span(Activity::Run, 1, 2, 60, 90), span(Activity::Load, 0, 3, 85, 95)},
                                               100);
  EXPECT_EQ(std::tuple(timeline.start_up(), timeline.loading(), timeline.other()), std::tuple(10, 25, 15));
  EXPECT_EQ(std::pair(timeline.runs(0).wall, timeline.runs(1).wall), std::pair(30.0, 20.0));
  EXPECT_EQ(timeline.runs(0).first, 40U);
}

TEST(Timeline, StagesNameOnlyTheRestAndTheInnermostCounts) {
  const watch::Timeline timeline =
      timeline_of({span(Activity::Stage, 0, 1, 0, 100), span(Activity::Stage, 1, 1, 10, 50),
                   span(Activity::Run, 0, 1, 20, 30), span(Activity::Stage, 2, 2, 80, 100)},
                  100);
  const auto wall = [&](uint16_t stage) { return timeline.stages().at(stage).wall; };
  EXPECT_EQ(std::tuple(wall(0), wall(1), wall(2), timeline.runs(0).wall), std::tuple(50.0, 30.0, 10.0, 10.0));
}

TEST(Timeline, OnlySpansThatDoNotNestAreAstray) {
  std::vector<bool> astray;
  timeline_of(
      {span(Activity::Stage, 0, 1, 0, 20), span(Activity::Stage, 1, 1, 10, 40), span(Activity::Run, 0, 1, 25, 30)}, 50,
      [&](const watch::Timeline::Span& ended) { astray.push_back(ended.is_astray); });
  EXPECT_EQ(astray, (std::vector{true, false, false}));
}

TEST(Timeline, RandomSpansAgreeWithCountingEachMoment) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Event> spans;
    std::vector<bool> is_inference(300);
    for (uint32_t thread = 0; thread < 12; ++thread) {
      const uint64_t start = (random() % 16 * 12) + thread + 1;
      const Event& added = spans.emplace_back(
          span(static_cast<Activity>(random() % 5), random() % 3, thread % 4, start, start + 1 + (random() % 90)));
      if (added.activity == Activity::Run || added.activity == Activity::AsyncRun)
        std::fill_n(is_inference.begin() + static_cast<int>(start), added.time - start, true);
    }
    const watch::Timeline timeline = timeline_of(spans, 300);
    const double inference = timeline.runs(0).wall + timeline.runs(1).wall + timeline.runs(2).wall;
    double total = inference + timeline.start_up() + timeline.loading() + timeline.held() + timeline.other();
    for (const auto& [subject, stage] : timeline.stages()) total += stage.wall;
    ASSERT_NEAR(inference, std::ranges::count(is_inference, true), 1e-9);
    ASSERT_NEAR(total, 300, 1e-9);
  }
}

TEST(Histogram, PercentilesAreWithinItsPrecision) {
  std::mt19937 random(2);
  std::lognormal_distribution<> duration(13, 2);
  measure::Histogram histogram;
  std::vector<double> exact;
  for (int i = 0; i < 20'000; ++i) {
    const auto nanoseconds = static_cast<uint64_t>(duration(random));
    histogram.add(nanoseconds);
    exact.push_back(nanoseconds / 1e6);
  }
  for (const double percent : {1, 50, 95, 100})
    EXPECT_NEAR(histogram.percentile_ms(percent).value_or(0) / measure::percentile(exact, percent), 1, 0.004);
  uint64_t runs = 0;
  for (const Bucket& bucket : histogram.buckets()) {
    runs += bucket.runs;
    EXPECT_NEAR(runs, std::ranges::count_if(exact, [&](double time) { return time <= bucket.up_to_ms; }), 20);
  }
  EXPECT_FALSE(measure::Histogram().percentile_ms(50));
}

TEST(Histogram, CoarserBoundsAreExactlyAmongTheFinest) {
  for (const int parts : {1, 2, 5}) EXPECT_TRUE(std::ranges::includes(bucket_bounds(), bucket_bounds(parts)));
}

Ring& ring_of(const watch::RingReader& reader) {
  return *static_cast<Ring*>(mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, reader.descriptor(), 0));
}

TEST(Ring, ManyWritersLoseNothingThatItTook) {
  watch::RingReader reader;
  Ring& ring = ring_of(reader);
  watch::Timeline timeline(0);
  constexpr uint64_t kRuns = 50'000;
  std::vector<std::jthread> writers;
  for (uint16_t subject = 0; subject < 3; ++subject) {
    writers.emplace_back([&ring, subject] {
      for (uint64_t run = 1; run <= kRuns; ++run) {
        Event event{.activity = Activity::Run, .subject = subject, .start = run, .time = run};
        while (!ring.push(event, Ring::kRoomToBegin)) std::this_thread::yield();
        event.mark = Mark::End;
        ASSERT_TRUE(ring.push(event, Ring::kSize));
      }
    });
  }
  for (uint64_t events = 0; events + reader.lost_spans() < 6 * kRuns;) events += reader.drain(timeline);
  for (uint16_t subject = 0; subject < 3; ++subject) EXPECT_EQ(timeline.runs(subject).later.count(), kRuns - 1);
}

TEST(Ring, ASlotThatIsNeverFilledIsPassedOver) {
  watch::RingReader reader;
  Ring& ring = ring_of(reader);
  watch::Timeline timeline(0);
  ++ring.head;
  ring.push({.activity = Activity::Stage}, Ring::kSize);
  EXPECT_EQ(reader.drain(timeline), 0U);
  while (reader.drain(timeline) == 0) usleep(50'000);
  EXPECT_EQ(std::pair(reader.lost_spans(), timeline.open().size()), std::pair(uint64_t{1}, size_t{1}));
}

}  // namespace
}  // namespace whereran
