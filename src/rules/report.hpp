#pragma once

#include "catalog/finding_codes.hpp"
#include "evidence/evidence.hpp"
#include "util/error.hpp"

/// What the rules conclude. Its JSON is described in schema/report.schema.json.
namespace whereran::rules {

enum class Verdict : uint8_t { Unproven, Cpu, Fallback, Emulated, Partial, Accelerated };
constexpr auto names_of(Verdict /*tag*/) {
  return std::array{"unproven", "cpu", "fallback", "emulated", "partial", "accelerated"};
}

enum class Placement : uint8_t { Unknown, Full, Partial, None };
constexpr auto names_of(Placement /*tag*/) { return std::array{"unknown", "full", "partial", "none"}; }

/// From best to worst.
enum class Hardware : uint8_t { Real, Unknown, Software };
constexpr auto names_of(Hardware /*tag*/) { return std::array{"real", "unknown", "software"}; }

enum class Basis : uint8_t { Measured, Predicted };
constexpr auto names_of(Basis /*tag*/) { return std::array{"measured", "predicted"}; }

enum class Severity : uint8_t { Error, Warning, Note };
constexpr auto names_of(Severity /*tag*/) { return std::array{"error", "warning", "note"}; }

struct Fact {
  std::string label;
  std::string text;

  bool operator==(const Fact&) const = default;
};

struct Finding {
  Code code{};
  Severity severity = Severity::Error;
  bool allowed = false;
  /// It stands alone, and holds no fix.
  std::string message;
  std::vector<Fact> evidence;
  /// Commands are between backticks.
  std::string help;
  /// The code of the earlier finding that this is an effect of.
  std::optional<Code> caused_by;
  /// Indices into Report::sessions. Empty if it is about none of them.
  std::vector<size_t> sessions;

  [[nodiscard]] bool is_root_error() const { return severity == Severity::Error && !caused_by; }
};

struct NodeResult {
  std::string name;
  std::string op;
  std::string provider;
  /// Only for a node on the CPU when an accelerator was asked for.
  std::optional<Reason> reason;
  std::optional<std::string> subgraph;
  /// The model's nodes inside a compiled partition.
  std::optional<Strings> members;
  std::optional<double> cpu_ms;
  std::optional<uint64_t> calls;
  bool inferred = false;
};

struct ProviderShare {
  std::string provider;
  /// Without copies.
  uint64_t nodes = 0;
  std::optional<double> arithmetic_share;
};

/// CPU nodes that have the same operator, reason and cure.
struct OperatorGroup {
  std::string op;
  Reason reason = Reason::Unknown;
  uint64_t nodes = 0;
  std::optional<double> cpu_ms;
  std::string example;
  std::string detail;
  /// The change with which the provider took it: "at opset 21". Nothing if the whole model was no better with that.
  std::optional<std::string> taken_when;
  /// What that change leaves, if it was tried on the whole model: "nothing on the CPU".
  std::optional<std::string> whole_model;
  /// That change leaves the model as it is. Only the rules read this, so it is not stored.
  bool needs_an_option = false;
  /// What fix can do about it. It is not stored either.
  KnownCure cure = KnownCure::None;
};

/// CPU nodes that pass data to each other.
struct Island {
  uint64_t nodes = 0;
  /// Its most costly node, and its operators from the most costly down.
  std::string main_node;
  Strings ops;
  std::optional<double> cpu_ms;
  uint64_t copies = 0;
  std::optional<uint64_t> copied_bytes;
};

/// What is on the host's side of a copy. A device's kernel may keep a tensor in host memory.
enum class CopyCause : uint8_t { Kernel, ShapeWork, CpuNode };
constexpr auto names_of(CopyCause /*tag*/) { return std::array{"kernel", "shape-work", "cpu-node"}; }

struct CopyResult {
  std::string tensor;
  bool is_to_cpu = false;
  CopyCause cause = CopyCause::Kernel;
  /// The node on the host's side. Nothing for an input or an output of the graph.
  std::optional<std::string> node;
  std::optional<std::string> op;
  std::optional<uint64_t> bytes;
};

/// Times and bytes are those of one run.
struct Cost {
  std::vector<ProviderShare> providers;
  /// Real work on the CPU, and what it costs.
  uint64_t cpu_nodes = 0;
  std::optional<double> cpu_ms;
  std::optional<double> cpu_arithmetic_share;
  uint64_t copies = 0;
  std::optional<uint64_t> copied_bytes;
  /// Harmless nodes on the CPU, and the copy nodes that no island causes.
  uint64_t shape_nodes = 0;
  uint64_t other_copies = 0;
  /// Both from the most costly down.
  std::vector<OperatorGroup> operators;
  std::vector<Island> islands;
  std::vector<CopyResult> every_copy;
  std::optional<std::string> graph_capture_obstacle;

  [[nodiscard]] uint64_t all_copies() const { return copies + other_copies; }
};

struct RuntimeUsed {
  std::optional<std::string> version;
  std::string path;
  std::string found_by;
};

struct Device {
  std::optional<std::string> name;
  /// What the hardware was judged on, or why it could not be.
  std::string proof;
};

enum class OutputResult : uint8_t { NotCompared, Match, Mismatch };
constexpr auto names_of(OutputResult /*tag*/) { return std::array{"not-compared", "match", "mismatch"}; }

struct OutputCheck {
  OutputResult result = OutputResult::NotCompared;
  std::string detail;
  std::optional<double> tolerance;
  std::optional<double> largest_error;
  std::optional<std::string> first_wrong_node;
  /// What finding that node did to the model: it undid a fusion, and that made the fault vanish.
  bool changed_fusion = false;
  bool hid_fault = false;
  /// "the CPU's", "those of model.onnx on the CPU"
  std::string reference = "the CPU's";
  /// These two are only for compare.
  std::vector<OutputMetrics> metrics;
  std::optional<std::string> saved_to;
};

struct LibraryResult {
  std::string name;
  std::optional<std::string> needed_by;
  bool on_demand = false;
  /// The copy that wins, and why. Nothing if none is found.
  std::optional<std::string> path;
  std::optional<std::string> version;
  std::optional<std::string> found_by;
  /// The copies that it wins over.
  Strings shadows;
};

/// Where an application made a session.
struct MadeBy {
  int pid = 0;
  std::string program;
  /// Equal for sessions with the same model, runtime, providers and options.
  uint64_t group = 0;
  /// More than one, if it also stands for later sessions of its group.
  uint64_t sessions = 1;
  bool was_replaced = false;
  bool named_no_provider = false;
};

enum class Kernel : uint8_t { Attention, LayerNorm, Gelu, GroupNorm, ConvActivation };
constexpr auto names_of(Kernel /*tag*/) {
  return std::array{"attention", "layer-norm", "gelu", "group-norm", "conv-activation"};
}

struct Fusion {
  Kernel kind = Kernel::Attention;
  /// Nodes that are such a kernel, and patterns that could be one.
  uint64_t fused = 0;
  uint64_t unfused = 0;
  double unfused_node_share = 0;
  std::optional<double> unfused_arithmetic_share;
  /// A node in such a pattern, and what would fuse it.
  std::optional<std::string> example;
  std::optional<std::string> step;
};

struct EngineResult {
  std::string folder;
  /// Nothing for a cache that has no manifest.
  std::optional<Artifact> kind;
  /// Nothing if that could not be found out.
  std::optional<bool> is_current;
  std::optional<bool> was_rebuilt;
  std::vector<Fact> changes;
};

struct SessionReport {
  /// Empty for doctor, which runs a model of one node.
  std::string model;
  RuntimeUsed runtime;
  Strings built_in;
  Strings requested;
  /// whereran chose what to request.
  bool automatic = false;
  Strings active;
  Basis basis = Basis::Measured;
  Verdict verdict = Verdict::Unproven;
  /// The verdict in one sentence.
  std::string summary;
  Placement placement = Placement::Unknown;
  Hardware hardware = Hardware::Unknown;
  Device device;
  Timing timing;
  OutputCheck outputs;
  std::vector<InputUsed> inputs;
  std::optional<Cost> cost;
  std::vector<NodeResult> nodes;
  /// Empty unless what lies below the providers was looked at. `libraries` then has those that were loaded.
  std::vector<Fact> stack;
  std::vector<LibraryResult> libraries;
  std::optional<MadeBy> made_by;
  /// What sets it apart, as a part of a pipeline or beside others in a bench.
  std::optional<std::string> label;
  std::optional<std::string> first_divergence;
  std::optional<Bench> bench;
  /// The requested providers that were given options: "cuda:use_tf32=0".
  Strings options;
  /// For a prediction: the compute capability, if one was given, and whether the build lacks code for it.
  std::optional<int> sm;
  bool lacks_code_for_sm = false;
  Options settings;
  std::optional<std::vector<Fusion>> fusions;
  std::optional<EngineResult> engine;

  /// doctor runs a model of one node, which has no path.
  [[nodiscard]] bool has_test_model() const { return model.empty(); }
};

struct PipelineReport : Pipeline {
  Verdict verdict = Verdict::Unproven;
  std::optional<std::string> label;
};

struct Policy {
  uint64_t max_cpu_nodes = 0;
  std::vector<Code> allow;
  /// A session that is on the CPU because nothing else was asked for fails, although its finding is no error.
  bool is_strict = false;
  /// Real paths of models, and of folders of them, for which an application may not ask for the CPU alone.
  Strings required;
  /// unfused-pattern is raised.
  bool notes_fusion = false;
};

constexpr int kReportSchema = 1;

struct LogSummary {
  std::string name;
  uint64_t lines = 0;
};

enum class Topic : uint8_t { Versions, Libraries, Environment, Placement, Timing, Findings };
constexpr auto names_of(Topic /*tag*/) {
  return std::array{"versions", "libraries", "environment", "placement", "timing", "findings"};
}

struct Change {
  /// Nothing if it is about the whole report.
  std::optional<std::string> model;
  Topic topic = Topic::Versions;
  std::string what;
  std::optional<std::string> before;
  std::optional<std::string> after;
  bool is_regression = false;
};

struct Difference {
  /// The two files.
  std::string before;
  std::string after;
  bool has_prediction = false;
  std::vector<Change> changes;
};

struct BudgetResult {
  std::string model;
  /// As in the config.
  std::string key;
  double limit = 0;
  /// Both are nothing if it could not be measured.
  std::optional<double> measured;
  std::optional<bool> is_met;
  std::string detail;
};

struct Admission {
  std::optional<std::string> lock;
  /// Empty if an error came first.
  std::vector<BudgetResult> budgets;
};

struct ImageRuntimeResult {
  std::string path;
  std::string version;
  /// The providers whose files it ships, and those whose libraries were followed.
  Strings built_in;
  Strings checked;
  /// These three are only for NVIDIA's.
  std::optional<int> cuda;
  std::optional<int> minimum_driver;
  std::optional<std::string> architectures;
  std::vector<LibraryResult> libraries;
};

struct Saving {
  Code code{};
  std::string what;
  uint64_t bytes = 0;
  /// To the Dockerfile.
  std::string change;
};

struct WorkloadResult {
  std::string name;
  /// How it gets one.
  std::optional<std::string> gpu;
};

/// What is unknown is empty. A manifest has only the first two, and `workloads`.
struct ImageReport {
  std::string target;
  std::string format;
  std::string tag;
  std::string platform;
  Strings others;
  std::string os;
  uint64_t layers = 0;
  /// Of the files in every layer.
  uint64_t bytes = 0;
  std::vector<ImageRuntimeResult> runtimes;
  std::vector<Saving> savings;
  std::vector<WorkloadResult> workloads;
};

struct Report {
  int schema = kReportSchema;
  Command command = Command::Check;
  /// Of the whereran whose rules judged it.
  std::string version;
  Status status = Status::Undecided;
  std::vector<SessionReport> sessions;
  std::vector<PipelineReport> pipelines;
  std::vector<Finding> findings;
  /// A report on a log says nothing of the machine that read it.
  std::optional<Machine> environment;
  std::optional<LogSummary> log;
  /// Only for watch.
  std::optional<Application> application;
  /// Only for diff.
  std::optional<Difference> difference;
  /// Only for gate and lock.
  std::optional<Admission> admission;
  std::optional<ImageReport> image;
  std::optional<Tuning> tuning;
  std::optional<Prebuild> prebuild;
  /// Only for fix: what it did, and for each session the check of the model as it was.
  std::optional<Fix> fix;
  std::vector<SessionReport> unfixed;
  /// Only for bench --generate.
  std::vector<Generation> generations;
  Policy policy;
  Evidence evidence;
  /// For HTML, and not in the JSON: the bytes of the images and clips that compare has just written, by path.
  Options media;
};

}  // namespace whereran::rules
