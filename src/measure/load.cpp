#include "measure/load.hpp"

#include <random>
#include <utility>

#include "os/clock.hpp"
#include "os/own_process.hpp"

namespace whereran::measure {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

/// The end is spun, because the time that a sleeper takes to wake would count as the model's.
void wait_until(uint64_t due) {
  constexpr uint64_t kSpun = 200'000;
  for (uint64_t at = 0; (at = os::monotonic_ns()) < due - kSpun;)
    os::sleep_ms(static_cast<double>(due - kSpun - at) / 1e6);
  while (os::monotonic_ns() < due) {
  }
}

/// What a burst's threads share. Each run takes a ticket, which gives its place and its shape.
class Traffic {
 public:
  Traffic(const Burst& burst, size_t shapes, const LoadGenerator::Call& call)
      : burst_(burst),
        shapes_(shapes),
        call_(call),
        arrivals_(burst.rate ? arrival_times(burst) : std::vector<uint64_t>{}),
        lanes_(static_cast<size_t>(burst.concurrency)),
        end_(burst.rate ? arrivals_.size() : (burst.runs > 0 ? burst.runs : UINT64_MAX)),
        timing_(burst.concurrency) {}

  void drive(size_t thread) {
    Lane& lane = lanes_[thread];
    // Otherwise the first to wake could make all of a short burst's runs alone.
    for (++awake_; awake_ < burst_.concurrency;) std::this_thread::yield();
    for (uint64_t run = 0; (run = lead_in_.fetch_add(1)) < burst_.lead_in && !has_failed_;)
      lane.untimed.push_back(call(lane, run));
    burst_.rate ? open_loop(lane) : closed_loop(lane);
  }

  /// Whether a call has ended since it was last asked, or none is under way.
  bool shows_life() {
    bool is_waiting = true;
    uint64_t edges = 0;
    for (const Lane& lane : lanes_) {
      edges += lane.edges.load(kRelaxed);
      is_waiting &= lane.edges.load(kRelaxed) % 2 == 0;
    }
    return std::exchange(edges_seen_, edges) != edges || is_waiting;
  }

  [[nodiscard]] std::optional<BurstResult> result() const {
    if (has_failed_) return std::nullopt;
    BurstResult result{.wall_ms = static_cast<double>(os::monotonic_ns() - start_) / 1e6,
                       .cpu_ms = static_cast<double>(os::own_cpu_ns() - cpu_start_) / 1e6};
    for (const Lane& lane : lanes_) {
      result.serving_ms += static_cast<double>(lane.serving) / 1e6;
      for (const auto& [ticket, nanoseconds] : lane.times) {
        if (ticket >= result.nanoseconds.size()) result.nanoseconds.resize(ticket + 1);
        result.nanoseconds[ticket] = nanoseconds;
      }
    }
    // A thread may have given up a ticket just before another took a later one.
    result.nanoseconds.erase(std::ranges::find(result.nanoseconds, 0), result.nanoseconds.end());
    if (!burst_.rate) {
      add_span(result);
      return result;
    }
    result.unserved = arrivals_.size() - result.nanoseconds.size();
    if (burst_.runs == 0) result.wall_ms = std::max(result.wall_ms, burst_.milliseconds);
    result.span_ms = result.wall_ms;
    // So many arrivals take this long on average, whatever these few happened to.
    if (burst_.runs > 0)
      result.span_ms +=
          (1000 * static_cast<double>(burst_.runs) / *burst_.rate) - (static_cast<double>(arrivals_.back()) / 1e6);
    result.runs_in_span = static_cast<double>(result.nanoseconds.size());
    return result;
  }

 private:
  using Span = std::pair<uint64_t, uint64_t>;

  struct alignas(64) Lane {
    std::vector<std::pair<uint64_t, uint64_t>> times;
    Span span{UINT64_MAX, 0};
    std::vector<Span> untimed;
    uint64_t serving = 0;
    /// The starts and ends of its calls.
    std::atomic<uint64_t> edges = 0;
  };

  void add_span(BurstResult& result) const {
    Span all{UINT64_MAX, 0};
    for (const Lane& lane : lanes_)
      all = {std::min(all.first, lane.span.first), std::max(all.second, lane.span.second)};
    result.span_ms = static_cast<double>(all.second - all.first) / 1e6;
    for (const Lane& lane : lanes_) {
      result.runs_in_span += static_cast<double>(lane.times.size());
      for (const auto& [begin, end] : lane.untimed) {
        const uint64_t inside = std::clamp(end, all.first, all.second) - std::clamp(begin, all.first, all.second);
        result.runs_in_span += static_cast<double>(inside) / static_cast<double>(end - begin);
      }
    }
  }

  Span call(Lane& lane, uint64_t ticket) {
    const size_t shape = ticket % shapes_;
    lane.edges.store(lane.edges.load(kRelaxed) + 1, kRelaxed);
    const uint64_t begin = os::monotonic_ns();
    const bool has_run = call_(shape);
    const uint64_t end = os::monotonic_ns();
    lane.edges.store(lane.edges.load(kRelaxed) + 1, kRelaxed);
    if (!has_run) has_failed_ = true;
    return {begin, std::max(end, begin + 1)};
  }

  void closed_loop(Lane& lane) {
    const uint64_t deadline = os::monotonic_ns() + static_cast<uint64_t>(burst_.milliseconds * 1e6);
    for (uint64_t ticket = 0; (ticket = next_.fetch_add(1, kRelaxed)) < end_.load(kRelaxed) && !has_failed_;) {
      const auto [begin, end] = call(lane, ticket);
      lane.times.emplace_back(ticket, end - begin);
      lane.span = {std::min(lane.span.first, begin), end};
      if (burst_.runs > 0 || end < deadline) continue;
      uint64_t open = UINT64_MAX;
      end_.compare_exchange_strong(open, (next_.load() + shapes_ - 1) / shapes_ * shapes_);
    }
    // The last timed runs must meet the same load as the others.
    --timing_;
    for (int filler = 0; filler < 2 && timing_ > 0 && !has_failed_; ++filler)
      lane.untimed.push_back(call(lane, next_.fetch_add(1)));
  }

  void open_loop(Lane& lane) {
    os::wake_punctually();
    const uint64_t give_up =
        burst_.runs > 0 ? UINT64_MAX : start_ + static_cast<uint64_t>(2 * burst_.milliseconds * 1e6);
    for (uint64_t ticket = 0;
         (ticket = next_.fetch_add(1)) < end_ && !has_failed_ && (ticket == 0 || os::monotonic_ns() < give_up);) {
      const uint64_t due = start_ + arrivals_[ticket];
      wait_until(due);
      const auto [begin, end] = call(lane, ticket);
      lane.times.emplace_back(ticket, end - due);
      lane.serving += end - begin;
    }
  }

  const Burst& burst_;
  size_t shapes_;
  const LoadGenerator::Call& call_;
  std::vector<uint64_t> arrivals_;
  std::vector<Lane> lanes_;
  std::atomic<int> awake_ = 0;
  std::atomic<uint64_t> lead_in_ = 0;
  std::atomic<uint64_t> next_ = 0;
  /// The first ticket that is not timed.
  std::atomic<uint64_t> end_;
  /// The threads that are still timing runs.
  std::atomic<int> timing_;
  std::atomic<bool> has_failed_ = false;
  uint64_t edges_seen_ = 0;
  uint64_t start_ = os::monotonic_ns();
  uint64_t cpu_start_ = os::own_cpu_ns();
};

}  // namespace

std::vector<uint64_t> arrival_times(const Burst& burst) {
  // Time for the threads to wake before the first.
  constexpr double kLead = 1e6;
  std::mt19937_64 random(burst.seed);
  std::exponential_distribution<double> gap(burst.rate.value_or(1) / 1e9);
  std::vector<uint64_t> times;
  for (double time = kLead; times.size() < (burst.runs > 0 ? burst.runs : kMostArrivals); time += gap(random)) {
    if (burst.runs == 0 && !times.empty() && time > burst.milliseconds * 1e6) break;
    times.push_back(static_cast<uint64_t>(time));
  }
  return times;
}

LoadGenerator::~LoadGenerator() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  started_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void LoadGenerator::serve(size_t index) {
  std::unique_lock lock(mutex_);
  while (true) {
    started_.wait(lock, [&] { return is_ending_ || has_work_[index]; });
    if (is_ending_) return;
    lock.unlock();
    work_(index);
    lock.lock();
    has_work_[index] = false;
    finished_.notify_one();
  }
}

std::optional<BurstResult> LoadGenerator::run(const Burst& burst, size_t shapes, const Call& call,
                                              const std::function<void()>& on_life) {
  const auto count = static_cast<size_t>(burst.concurrency);
  std::unique_lock lock(mutex_);
  while (threads_.size() < count) {
    has_work_.push_back(false);
    threads_.emplace_back(&LoadGenerator::serve, this, threads_.size());
  }
  Traffic traffic(burst, shapes, call);
  work_ = [&](size_t thread) { traffic.drive(thread); };
  std::fill_n(has_work_.begin(), count, true);
  started_.notify_all();
  while (!finished_.wait_for(lock, std::chrono::milliseconds(200), [&] { return !has(has_work_, true); })) {
    if (traffic.shows_life()) on_life();
  }
  return traffic.result();
}

}  // namespace whereran::measure
