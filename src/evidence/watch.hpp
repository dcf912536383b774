#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "evidence/gate.hpp"
#include "evidence/setup.hpp"

/// What is seen only inside a running application.
namespace whereran::inline evidence {

/// When a session was made again with fewer providers, after an error.
enum class Switch : uint8_t { AtCreation, InRun };
constexpr auto names_of(Switch /*tag*/) { return std::array{"creation", "run"}; }

/// What is true of all the sessions that have the same model, runtime, providers and options.
struct Alike {
  uint64_t sessions = 0;
  /// Those that were made after another was released, and the most that one process made.
  uint64_t remade = 0;
  uint64_t most_in_a_process = 0;
  uint64_t runs = 0;
  uint64_t failed_runs = 0;
  std::string last_error;
  double loading_ms = 0;
  double running_ms = 0;
  /// How many sets of input shapes were seen, and the first few.
  uint64_t shapes = 0;
  Strings shape_examples;
  bool ran_after_fork = false;
  /// A run was given inputs in the CPU's memory.
  bool ran_from_host = false;
  /// A decoder's key-value cache was among them.
  bool has_cache_on_host = false;
  /// It takes such a cache, so its shapes change by design.
  bool is_decoder = false;
  /// Some runs had bound inputs, or came after too many other shapes.
  bool has_unseen_sizes = false;
};

/// What a lock holds a service's session to.
struct Locked {
  std::string file;
  std::string runtime;
  /// Versions, by stem.
  Options libraries;
  std::string hardware;
  Hold runtime_hold = Hold::Exact;
  Hold libraries_hold = Hold::Exact;
  /// The CPU's nodes of real work, and those of shape work that the gate saw beside them.
  std::optional<uint64_t> cpu_nodes;
  uint64_t shape_nodes = 0;
};

/// A model that --require or the gate's config names.
struct ListedModel {
  std::string name;
  /// Otherwise the gate admitted it on the CPU.
  bool is_required = true;
  /// The rest comes from the gate. The providers are those that it proved.
  std::optional<uint64_t> max_cpu_nodes;
  Strings providers;
  std::optional<Locked> locked;
  /// With which it checked the outputs: the providers' narrowing settings, and the inputs' shapes.
  std::optional<Strings> narrowing;
  std::map<std::string, Dims> shapes;
};

/// A session that an application made.
struct Watched {
  /// Equal for sessions that are alike.
  uint64_t group = 0;
  int pid = 0;
  std::string program;
  /// The model's path from the root, with every link followed. Empty for one from bytes.
  std::string model_file;
  /// How many sessions this stands for. Past the first few that are alike, one stands for all the rest.
  uint64_t sessions = 1;
  /// The process was forked, and has run no other program since.
  bool is_forked = false;
  /// intra_op_num_threads: 0 leaves it to ORT, and -1 is the environment's shared pool.
  int threads = 0;
  std::optional<Switch> switched;
  std::string switched_by;
  /// It never ran, and its process then loaded the model again with other providers.
  bool was_replaced = false;
  /// It has only the CPU and has never run, so it may serve only to read the model's inputs.
  bool is_unused = false;
  /// Even so, the application kept it when it had done loading, and its model has no session on an accelerator.
  bool is_only_session = false;
  /// Its provider has failed a run, and no run has completed, or many in a row have failed.
  bool is_failing = false;
  /// Many runs have failed since the last that completed, whatever the cause.
  bool keeps_failing = false;
  /// It was handed over once it was made, so what it asked for is not known.
  bool request_is_unknown = false;
  /// If it asked for no provider: those that load in its environment. Nothing if they were not tried.
  std::optional<Strings> usable;
  /// The process's own values of Machine::variables.
  Options variables;
  Alike alike;
  std::optional<ListedModel> listed;
  /// It was loaded in the place of the listed model, and has other contents.
  bool differs_from_listed = false;
  /// It has the listed model's graph, and weights that could not be compared with that model's.
  bool has_unverified_weights = false;
  /// The hook kept NVIDIA's providers out of the application, so that CUDA is predicted for it.
  bool is_under_prediction = false;
  /// Providers that the session asked for, and that the hook kept out although they cannot be predicted.
  Strings unpredicted;
  /// Before this process was forked, a session had asked for CUDA.
  bool follows_cuda_in_parent = false;
};

enum class Spent : uint8_t { StartUp, Loading, Inference, Stage, Held, Other };
constexpr auto names_of(Spent /*tag*/) {
  return std::array{"start-up", "loading", "inference", "stage", "held", "other"};
}

/// The runs that took more than the bound before, and up to this one.
struct Bucket {
  double up_to_ms = 0;
  uint64_t runs = 0;
};

/// The bounds that buckets have, in milliseconds. The last bucket also takes all that is longer. Those with one part
/// are 1, 1.5, 2, 3, 5 and 7.5 times a power of ten, and more parts divide each of those steps equally.
constexpr int kBucketParts = 10;
std::vector<double> bucket_bounds(int parts = kBucketParts);

/// A GPU at one moment. What its driver did not tell is left out.
struct GpuPoint {
  /// Since the first.
  double at_ms = 0;
  std::optional<double> duty_cycle;
  std::optional<uint64_t> memory_bytes;
};

struct GpuHistory {
  std::string name;
  bool is_device_wide = true;
  std::vector<GpuPoint> points;
};

/// A decoder's first step reads the prompt. A cached one adds one token.
enum class DecoderStep : uint8_t { First, Cached };
constexpr auto names_of(DecoderStep /*tag*/) { return std::array{"first", "cached"}; }

struct StepTimes {
  DecoderStep kind = DecoderStep::First;
  uint64_t count = 0;
  double p50_ms = 0;
  double p95_ms = 0;
};

/// A share of the wall time. The parts add up to it.
struct TimePart {
  Spent on = Spent::Other;
  /// The model or the stage.
  std::optional<std::string> name;
  /// For inference: the first of the sessions' providers. A model has a part for each.
  std::optional<std::string> provider;
  double ms = 0;
  /// Runs that completed, or times that the stage was entered.
  std::optional<uint64_t> count;
  std::optional<double> first_run_ms;
  std::optional<double> p50_ms;
  std::optional<double> p95_ms;
  /// The runs' own times, which overlap if they are concurrent.
  std::optional<double> total_run_ms;
  /// Empty buckets are left out.
  std::vector<Bucket> buckets;
  /// Its milliseconds in each slice of the wall time, up to the last that has any.
  std::vector<double> over_time;
  /// For a stage: all the time in which it was open, and the part of that in which it was running a model.
  std::optional<double> total_ms;
  std::optional<double> model_ms;
  /// For a decoder.
  std::vector<StepTimes> steps;
};

/// What was saved of one model's runs.
struct RecordedModel {
  /// Of its folder.
  std::string name;
  /// Its file, which is in that folder if the application had the model in memory. Empty if it is not known.
  std::string model;
  uint64_t data_sets = 0;
  uint64_t bytes = 0;
  /// What it lacks, and why.
  std::optional<std::string> trouble;
  /// For the commands that use it. Without a provider, whereran chooses one.
  std::string runtime;
  /// As --provider takes them, with the options that are safe to show and to use again.
  Strings providers;
  Strings custom_ops;
  Options settings;
  bool is_predicted = false;
};

struct Recording {
  std::string folder;
  std::vector<RecordedModel> models;
  /// The folder of models of which they are all parts, if there is one.
  std::optional<std::string> pipeline;
  /// Past the limit.
  uint64_t models_left_out = 0;
  /// The compute capabilities that were predicted for.
  std::vector<int> sms;
};

struct Application {
  /// The program, and an interpreter's script. Other arguments may be private.
  std::string command;
  /// One of the two, once it has ended.
  std::optional<int> exit_status;
  std::optional<std::string> signal;
  /// --strict ended it.
  bool was_stopped = false;
  double wall_ms = 0;
  std::vector<TimePart> time;
  double slice_ms = 0;
  /// Only if they were sampled, for metrics or for an HTML report.
  std::vector<GpuHistory> gpus;
  std::optional<Recording> recording;
};

struct WatchEvidence {
  Application application;
  Container container;
  /// The copies of ORT that were loaded.
  Strings runtimes;
  /// Why sessions may have gone unseen.
  Strings blind_spots;
  /// The same, where it is certain that ONNX Runtime was in use and was not watched.
  Strings losses;
  /// Required models that no session had, and those whose sessions completed no run.
  Strings never_loaded;
  Strings never_run;
  /// Those of them that are listed for the CPU too, and ran there.
  Strings only_run_on_cpu;
  /// Models that ran and are not listed, if any are listed.
  Strings unlisted;
  /// The list is the gate's, so every model should be on it.
  bool is_gated = false;
  /// A run was given a LoRA adapter, which replaces some of its model's weights.
  bool uses_adapter = false;
  /// The plugin providers that are installed beside its runtimes.
  Strings plugins;
  /// Any session asked for one, also among those that the report leaves out.
  bool asked_for_accelerator = false;
  /// The gate admitted every model on the CPU, or no model but those in its config has run.
  bool is_meant_for_cpu = false;
  /// Sessions that passed and were released, and are left out to make room.
  uint64_t omitted_sessions = 0;
  uint64_t lost_spans = 0;
  /// What ORT was doing in the main process as that died of a fault: Loading or Inference.
  std::optional<Spent> crashed_in;
  /// That was on another thread than the first, so the fault may have been in neither.
  bool crashed_beside = false;
  /// Processes with sessions outlived the main one.
  bool left_processes = false;
};

/// One look at how busy a GPU is. What its driver does not tell is left out.
struct GpuLoad {
  /// NVML's index, or a PCI address.
  std::string id;
  std::string name;
  /// Otherwise the figures are those of the application's processes.
  bool is_device_wide = true;
  std::optional<double> duty_cycle;
  std::optional<uint64_t> memory_used;
  std::optional<uint64_t> memory_total;
  /// On the monotonic clock.
  double at_ms = 0;
  std::string pci_address;
  /// The driver lists one of those processes on it, with this much memory if the figures above are device-wide.
  bool has_process = false;
  std::optional<uint64_t> process_memory;
  std::optional<double> clock_mhz;
  std::optional<double> top_clock_mhz;
  std::optional<double> power_watts;
  /// What holds its clocks down.
  std::optional<Strings> throttled_by;
};

}  // namespace whereran::inline evidence
