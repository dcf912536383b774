#include "watch/time/timeline.hpp"

#include <cmath>
#include <ranges>
#include <set>

#include "client/session_process.hpp"
#include "os/dynamic_library.hpp"

namespace whereran::watch::inline time {
namespace {

using hook::Activity;
using hook::Event;
using hook::Mark;

constexpr size_t kMostOpen = 8192;

bool is_run(const Event& event) { return event.activity == Activity::Run || event.activity == Activity::AsyncRun; }

}  // namespace

void Timeline::take(const Event& event) {
  advance(event.time);
  if (event.mark == Mark::Begin) {
    // Stages that are never ended must not keep runs out.
    if (open_.size() >= (event.activity == Activity::Stage ? kMostOpen / 2 : kMostOpen)) {
      ++lost_spans_;
      return;
    }
    open_.push_back(event);
    return count(event, 1);
  }
  const auto is_its_begin = [&](const Event& begin) {
    return begin.start == event.start && begin.process == event.process && begin.activity == event.activity &&
           (!is_run(event) || begin.subject == event.subject);
  };
  const auto begin = std::ranges::find_if(open_.rbegin(), open_.rend(), is_its_begin);
  if (begin == open_.rend() || event.time < event.start) return;
  if (is_run(event)) {
    Runs& runs = runs_[event.subject];
    runs.failed_in_a_row = event.mark == Mark::Failure ? runs.failed_in_a_row + 1 : 0;
    if (event.mark == Mark::FirstStepEnd || event.mark == Mark::CachedStepEnd)
      runs.steps.at(event.mark == Mark::CachedStepEnd ? 1 : 0).add(event.time - event.start);
    if (event.mark == Mark::Failure) {
      ++runs.failed;
    } else if (runs.first) {
      runs.later.add(event.time - event.start);
    } else {
      runs.first = event.time - event.start;
    }
  }
  close(static_cast<size_t>(open_.rend() - begin - 1), event.time);
}

void Timeline::end_process(uint32_t process, uint64_t time) {
  advance(time);
  for (size_t index = open_.size(); index-- > 0;) {
    if (open_[index].process == process) close(index, cursor_);
  }
}

void Timeline::close(size_t index, uint64_t time) {
  Event event = open_[index];
  open_.erase(open_.begin() + static_cast<ptrdiff_t>(index));
  count(event, -1);
  if (!on_span_) return;
  const auto began_inside = [&](const Event& other) {
    return other.thread == event.thread && other.process == event.process && other.activity != Activity::AsyncRun;
  };
  event.time = time;
  on_span_({event, event.activity == Activity::AsyncRun ||
                       std::ranges::any_of(open_ | std::views::drop(index), began_inside)});
}

void Timeline::count(const Event& begin, int change) {
  const Thread thread{begin.process, begin.thread};
  has_started_ |= begin.activity != Activity::Wait;
  if (is_run(begin)) {
    all_running_ += change;
    running_[begin.subject] += change;
    if (running_[begin.subject] == 0) running_.erase(begin.subject);
    if (change > 0) running_threads_.push_back(thread);
    if (change < 0) running_threads_.erase(std::ranges::find(running_threads_, thread));
  }
  if (begin.activity == Activity::Load) loads_ += change;
  if (begin.activity == Activity::Wait) waits_ += change;
  if (begin.activity == Activity::Stage) {
    innermost_.reset();
    if (change > 0) ++stages_[begin.subject].count;
    std::map<uint16_t, int>& open = open_stages_[thread];
    open[begin.subject] += change;
    if (open[begin.subject] == 0) open.erase(begin.subject);
    if (open.empty()) open_stages_.erase(thread);
  }
}

/// A run belongs to the stages of its own thread. If that has none, as in a pool, it belongs to those of its process.
void Timeline::add_to_stage_totals(uint64_t nanoseconds) {
  std::map<uint16_t, bool> are_in_a_model;
  for (const auto& [thread, stages] : open_stages_) {
    const bool has_run = std::ranges::any_of(running_threads_, [&](const Thread& other) {
      return other == thread || (other.first == thread.first && !open_stages_.contains(other));
    });
    for (const uint16_t stage : stages | std::views::keys) are_in_a_model[stage] |= has_run;
  }
  for (const auto& [stage, is_in_a_model] : are_in_a_model) {
    stages_[stage].total += nanoseconds;
    stages_[stage].in_models += is_in_a_model ? nanoseconds : 0;
  }
}

const std::vector<uint16_t>& Timeline::innermost_stages() {
  if (innermost_) return *innermost_;
  std::vector<uint16_t>& subjects = innermost_.emplace();
  std::set<std::pair<uint32_t, uint32_t>> threads;
  for (const Event& event : open_ | std::views::reverse) {
    if (event.activity == Activity::Stage && threads.emplace(event.process, event.thread).second)
      subjects.push_back(event.subject);
  }
  return subjects;
}

/// From `from` up to the cursor.
void Timeline::spread(Slices& slices, uint64_t from, double share) const {
  for (uint64_t at = from - start_; at < wall();) {
    const uint64_t index = at / slice_;
    const uint64_t end = std::min(wall(), (index + 1) * slice_);
    if (slices.size() <= index) slices.resize(index + 1);
    slices[index] += share * static_cast<double>(end - std::exchange(at, end));
  }
}

void Timeline::widen_slices() {
  const auto halve = [](Slices& slices) {
    Slices wider((slices.size() + 1) / 2);
    for (size_t i = 0; i < slices.size(); ++i) wider[i / 2] += slices[i];
    slices = std::move(wider);
  };
  for (Slices& slices : slices_) halve(slices);
  for (auto& [subject, runs] : runs_) halve(runs.slices);
  for (auto& [subject, stage] : stages_) halve(stage.slices);
  slice_ *= 2;
}

void Timeline::advance(uint64_t time) {
  constexpr uint64_t kMostSlices = 256;
  if (time <= cursor_) return;
  const uint64_t from = std::exchange(cursor_, time);
  while (wall() / kMostSlices >= slice_) widen_slices();
  if (!open_stages_.empty()) add_to_stage_totals(time - from);
  const auto share_out = [&](auto& part, double share) {
    part.wall += static_cast<double>(time - from) * share;
    spread(part.slices, from, share);
  };
  const auto spend = [&](uint64_t& total, Spent on) {
    total += time - from;
    spread(slices_.at(static_cast<size_t>(on)), from, 1);
  };
  if (all_running_ > 0) {
    for (const auto& [subject, count] : running_) share_out(runs_[subject], static_cast<double>(count) / all_running_);
  } else if (loads_ > 0) {
    spend(loading_, Spent::Loading);
  } else if (waits_ > 0) {
    spend(held_, Spent::Held);
  } else if (const auto& stages = innermost_stages(); !stages.empty()) {
    for (const uint16_t stage : stages) share_out(stages_[stage], 1.0 / stages.size());
  } else {
    has_started_ ? spend(other_, Spent::Other) : spend(start_up_, Spent::StartUp);
  }
}

void Timeline::forget(uint16_t subject) {
  const auto runs = runs_.extract(subject);
  if (!runs) return;
  other_ += static_cast<uint64_t>(std::llround(runs.mapped().wall));
  const Slices& own = runs.mapped().slices;
  Slices& other = slices_.at(static_cast<size_t>(Spent::Other));
  other.resize(std::max(other.size(), own.size()));
  for (size_t i = 0; i < own.size(); ++i) other[i] += own[i];
}

void add_slices(const Timeline::Slices& slices, TimePart& part) {
  part.over_time.resize(std::max(part.over_time.size(), slices.size()));
  for (size_t i = 0; i < slices.size(); ++i) part.over_time[i] += std::round(slices[i]) / 1e6;
}

const Timeline::Runs& Timeline::runs(uint16_t subject) const {
  static const Runs none;
  const auto found = runs_.find(subject);
  return found == runs_.end() ? none : found->second;
}

}  // namespace whereran::watch::inline time
