#pragma once

#include <optional>
#include <string>

#include "catalog/finding_codes.hpp"
#include "rules/report.hpp"

/// Each command takes its arguments as they were typed, returns the exit status, and throws InputError.
namespace whereran {

struct ListedFiles;

/// How a report is judged and shown.
struct ReportFlags {
  Strings allow;
  std::optional<std::string> max_cpu_nodes;
  bool json = false;
  bool verbose = false;
  Strings outputs;
};

/// What to load, and how to run it.
struct SessionFlags {
  std::string model;
  Strings runtimes;
  std::optional<std::string> preload;
  Strings providers;
  Strings provider_libraries;
  Strings custom_ops;
  Strings session_config;
  Strings settings;
  std::optional<std::string> prebuilt;
  std::optional<std::string> tolerance;
  Strings shapes;
  Strings dims;
  Strings inputs;
  std::optional<std::string> seed;
  std::optional<std::string> runs;
  std::optional<std::string> timeout;
  bool predict = false;
  std::optional<std::string> sm;
  /// It gives what these flags leave out.
  std::optional<std::string> config;
};

struct BenchFlags {
  Strings models;
  Strings rivals;
  Strings concurrencies;
  Strings rates;
  std::optional<std::string> duration;
  std::optional<std::string> cold_starts;
  std::optional<std::string> price_per_hour;
  std::optional<std::string> steps;
};

struct CompareFlags {
  std::optional<std::string> other;
  std::optional<std::string> golden;
  std::optional<std::string> save;
  std::optional<std::string> media;
  std::optional<std::string> sample_rate;
  std::optional<std::string> top_k;
};

struct TuneFlags {
  std::optional<std::string> goal;
  std::optional<std::string> budget;
  std::optional<std::string> concurrency;
  Strings tries;
  Strings skips;
};

struct PrebuildFlags {
  std::optional<std::string> out;
  std::optional<std::string> kind;
  bool verifies = false;
  Strings min_shapes;
  Strings max_shapes;
  Strings min_dims;
  Strings max_dims;
};

/// For gate and lock.
struct GateFlags {
  std::optional<std::string> config;
  Strings models;
  Strings command;
  bool watches = false;
  std::optional<std::string> metrics;
  std::optional<std::string> termination_log;
};

struct ImageFlags {
  std::string target;
  std::optional<std::string> tag;
  std::optional<std::string> platform;
  Strings environment;
  std::optional<std::string> driver;
  std::optional<std::string> sm;
};

struct DiffFlags {
  std::string before;
  std::string after;
  bool fails = false;
  std::optional<std::string> max_slowdown;
};

struct WatchFlags {
  Strings command;
  bool is_strict = false;
  Strings required;
  std::optional<std::string> trace;
  std::optional<std::string> metrics;
};

enum class Rules : uint8_t { AsSaved, Current };

Status run_check(const SessionFlags& session, const ReportFlags& flags);
Status run_bench(const BenchFlags& given, const SessionFlags& given_session, const ReportFlags& given_flags);
Status run_compare(const CompareFlags& compare, const SessionFlags& session, const ReportFlags& flags);
Status run_tune(const TuneFlags& tuning, const SessionFlags& session, const ReportFlags& flags);
Status run_prebuild(const PrebuildFlags& prebuilding, const SessionFlags& given, const ReportFlags& given_flags);
/// If it admits and there is a command, it does not return.
Status run_gate(const GateFlags& gate, const SessionFlags& session, const ReportFlags& flags);
Status run_lock(const GateFlags& gate, const SessionFlags& session, const ReportFlags& flags);
Status run_image(const ImageFlags& image, const SessionFlags& session, const ReportFlags& flags);
Status run_doctor(const SessionFlags& session, const ReportFlags& flags);
Status run_doctor_on_log(const std::string& path, const ReportFlags& flags);
/// Ends this process as the application ended, unless --strict has something else to say.
[[noreturn]] void run_watch(const WatchFlags& watch, const SessionFlags& session, const ReportFlags& flags);
/// The same for the gate's service. `policy` has what the flags ask for.
[[noreturn]] void watch_service(const WatchFlags& watch, const Policy& policy, const std::vector<ListedFiles>& listed,
                                double timeout_seconds, const ReportFlags& flags);

/// For python/whereran, which is the parent process, and has described a live session in `folder`.
Status run_inspect(const std::string& folder, const SessionFlags& session, const ReportFlags& flags);

Status run_report(const std::string& path, Rules rules, const ReportFlags& flags);
Status run_diff(const DiffFlags& diff, const ReportFlags& flags);

/// Lists every code if `code` is empty.
Status run_explain(const std::string& code);

}  // namespace whereran
