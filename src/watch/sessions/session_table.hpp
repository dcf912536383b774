#pragma once

#include <deque>
#include <memory>
#include <set>

#include "host/process_facts.hpp"
#include "os/kept_file.hpp"
#include "watch/sessions/listed_models.hpp"
#include "watch/sessions/observed_session.hpp"
#include "watch/time/timeline.hpp"

namespace whereran::watch::inline sessions {

/// An application's sessions, in memory that is bounded however many it makes.
class SessionTable {
 public:
  static constexpr size_t kMostGroups = 1024;
  /// Under --strict, later groups give up their places once they have passed and are released.
  static constexpr size_t kLastingGroups = 256;
  static constexpr size_t kMostEntriesInGroup = 8;

  struct Files {
    std::shared_ptr<const os::KeptFile> model;
    /// The path of `model`, if the application had it in memory. The file lasts as long as `model` does.
    std::string model_copy;
    /// The runtime's library first, and then its providers'.
    std::vector<std::shared_ptr<const os::KeptFile>> runtime;
  };

  /// Sessions that are alike, and so share one review.
  struct Group {
    /// The first of them, with all that has been found out since.
    ObservedSession observed;
    Files files;
    std::vector<uint16_t> entries;
    std::set<std::string> shapes;
    /// The least and the greatest of each input.
    std::vector<ShapeRange> ranges;
    /// The inputs of the largest run that completed, and those for which its graph was last worked out.
    std::map<std::string, Dims> largest_shapes;
    std::map<std::string, Dims> reviewed_shapes;
    /// By nanoseconds_now: when the last of its sessions ended its first run.
    std::optional<int64_t> first_run_end;
    bool has_looked_for_engine = false;
    bool is_identified = false;
    std::optional<ListedModels::Match> match;
    WeightFiles weights;
    /// Under --predict: its review for each compute capability after the first.
    std::vector<SessionEvidence> other_predictions;
    bool is_reviewed = false;
    /// A review has worked out its placement, as far as `depth` allows.
    bool is_placed = false;
    /// The furthest that a review has gone.
    protocol::Depth depth = protocol::Depth::Aside;

    /// Its place is free for another.
    [[nodiscard]] bool is_vacant() const { return entries.empty(); }
  };

  struct InProcess {
    uint64_t made = 0;
    uint64_t open = 0;
  };

  /// The shapes of a run that has begun, with the entry's counts of runs before it.
  struct BegunRun {
    std::map<std::string, Dims> shapes;
    uint64_t completed = 0;
    uint64_t failed = 0;
  };

  /// A session of the report.
  struct Entry {
    size_t group = 0;
    Watched watched;
    std::optional<double> load_ms;
    std::optional<DeviceUse> devices;
    host::GpuTimes gpu_times_at_start;
    bool has_run = false;
    /// It was still open and had not run when the application had done loading.
    bool is_waiting = false;
    bool is_vacant = false;
    std::map<int, InProcess> processes;
    std::optional<BegunRun> begun;
    /// It has changed since it was judged, and has done so in a way that --strict must look at first.
    bool is_stale = true;
    bool is_urgent = true;

    [[nodiscard]] bool is_open() const;
  };

  /// Whether the hook should send the model's bytes before the observed is added.
  [[nodiscard]] bool wants_model(const ObservedSession& observed) const;

  /// A session that is like earlier ones, but for its files of weights, begins a group of its own.
  void part_from_other_weights(const ObservedSession& observed);

  /// Gives the observed the failures that came before it in its process.
  void take_failures(ObservedSession& observed);

  /// Returns the entry's number; nothing if there is no room.
  std::optional<uint16_t> add_session(ObservedSession observed, const std::string& model_copy);
  void add_failure(ObservedSession failure);

  /// Makes entries of the failures that no session followed.
  void flush_failures();

  /// Each takes an entry's number.
  void note_run(uint16_t number, int pid, const std::vector<Record>& records);
  void note_failed_run(uint16_t entry, const std::string& error);
  void note_shapes(uint16_t entry, const std::map<std::string, Dims>& shapes, const Timeline& timeline);
  void note_host_inputs(uint16_t entry, bool Alike::* which);
  void note_fork(uint16_t entry);
  void note_release(uint16_t entry, int pid);

  /// Keeps the shapes of the begun runs that have completed. A client may have chosen those of one that failed.
  void settle_begun_runs(const Timeline& timeline);
  void forget_ended_processes();
  /// The application has done loading, so the sessions that it still holds are those that it means to run.
  void note_loading_is_over();

  [[nodiscard]] bool is_open(const Group& group) const;

  /// Frees the places of the group and of its entries.
  void vacate(size_t index, Timeline& timeline);

  /// Those with a session that is open.
  [[nodiscard]] std::vector<int> processes() const;

  [[nodiscard]] SessionEvidence evidence(uint16_t number, const Timeline& timeline) const;

  /// Inference by model and provider, in the order in which they were first loaded.
  [[nodiscard]] std::vector<TimePart> inference(const Timeline& timeline) const;

  /// Otherwise only those that a review will need are held open.
  bool keeps_every_model = false;
  std::deque<Group> groups;
  std::deque<Entry> entries;
  /// Of the groups that were vacated.
  uint64_t omitted_sessions = 0;
  bool asked_for_accelerator = false;

 private:
  [[nodiscard]] size_t free_group() const;
  uint16_t add_entry(Entry entry);
  Group& add_group(size_t index, ObservedSession observed, Files files);
  void release_old_models();
  void look_at_mapped_weights(size_t index);
  void keep_begun_shapes(Entry& entry);
  Alike& alike(uint16_t entry) { return groups[entries[entry].group].observed.session.watched->alike; }
  void mark_replaced(const ObservedSession& observed, size_t group);
  [[nodiscard]] bool has_accelerated_twin(const Entry& entry) const;
  void mark(size_t group, bool is_urgent);

  std::map<uint64_t, size_t> by_likeness_;
  std::map<std::string, std::vector<std::shared_ptr<const os::KeptFile>>> runtimes_;
  std::deque<ObservedSession> failures_;
  std::vector<uint16_t> vacant_entries_;
};

}  // namespace whereran::watch::inline sessions
