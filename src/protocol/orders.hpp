#pragma once

#include "evidence/bench.hpp"
#include "evidence/evidence.hpp"
#include "measure/statistics/series.hpp"
#include "protocol/questions.hpp"

/// What passes to and from a worker that keeps its sessions, and runs them when it is told to.
namespace whereran::protocol {

enum class Action : uint8_t {
  /// Makes the next session, and runs it once.
  Load,
  Run,
  /// With the first shapes alone: from and to the host, or with the tensors left on the device.
  RunFirstShapes,
  RunOnDevice,
  /// Looks at its own devices and memory.
  Describe,
  /// See worker/outputs/trials.hpp.
  SaveOutputs,
  CheckOutputs,
  /// See protocol/questions.hpp.
  Answer,
  /// One round of tokens: with the cache on the host, or left on the device.
  Generate,
  GenerateOnDevice
};
constexpr auto names_of(Action /*tag*/) {
  return std::array{"load",         "run",           "run-first-shapes", "run-on-device", "describe",
                    "save-outputs", "check-outputs", "answer",           "generate",      "generate-on-device"};
}

struct SavedOutputs {
  std::string folder;
  /// The provider options that they were made with set the tolerance, so a coarser option gets no wider one.
  std::vector<ProviderChoice> providers;
  /// Which sets of inputs have outputs there. Empty if none is the same in each run.
  std::vector<size_t> sets;
  /// Other values in the inputs gave other outputs, so a stale one would show.
  bool follow_inputs = false;
};

struct GenerationOrder {
  /// The worker's sessions, in the order that model::read_generator gives.
  std::vector<size_t> parts;
  int64_t tokens = 0;
  /// Without these, the inputs keep their own.
  std::optional<int64_t> prompt_length;
  std::optional<int64_t> batch;
};

struct Generated {
  int64_t prompt_length = 0;
  int64_t batch = 0;
  bool has_given_inputs = false;
  /// Of the batch's first row, and the time that each took. The first's includes the encoder's.
  std::vector<int64_t> tokens;
  std::vector<double> token_ms;
  std::optional<double> encoder_ms;
  uint64_t cache_bytes = 0;
  /// As Python's IO binding names it.
  std::string device;
};

struct Order {
  Action action = Action::Run;
  /// Which of its sessions.
  size_t part = 0;
  measure::Burst burst;
  /// For Load. The request has the first shapes.
  std::optional<SessionSpec> request;
  std::vector<InputRequest> more_shapes;
  /// A fresh path for the graph as ORT has optimised it.
  std::string save_optimised_to;
  /// For CheckOutputs; and for SaveOutputs, its folder.
  std::optional<SavedOutputs> saved;
  std::optional<Question> question;
  std::optional<GenerationOrder> generation;
};

struct Reply {
  /// If not, the part's Observations say why; or for CheckOutputs and the runs on the device, `refusal` does.
  bool is_done = false;
  std::string refusal;
  measure::BurstResult runs;
  /// For Load.
  ColdStart cold_start;
  std::vector<measure::ShapeSet> shape_sets;
  uint64_t copied_bytes = 0;
  Strings outputs;
  std::optional<SavedOutputs> saved;
  /// For Describe.
  std::optional<Arena> arena;
  std::optional<uint64_t> peak_rss_bytes;
  Strings cache_written;
  std::optional<Answer> answer;
  std::optional<Generated> generated;
  /// The part that failed, if it is not the order's.
  std::optional<size_t> failed_part;
};

}  // namespace whereran::protocol
