#pragma once

#include <future>
#include <optional>
#include <string>

#include "model/inputs.hpp"
#include "model/model_file.hpp"
#include "runtime/session.hpp"
#include "util/folder.hpp"

namespace whereran {

/// The file in the scratch folder to which a worker's stdout and stderr go.
constexpr std::string_view kWorkerOutput = "/output.txt";

/// A session's creation, with everything that ORT logged meanwhile.
struct Created {
  OrtResult<Session> session;
  std::vector<LogLine> log;
};

/// What the steps of a check share: the request, the runtime, the model and what has been seen so far.
class Workshop {
 public:
  /// Reads the model, makes its inputs and loads the runtime. Throws InputError.
  Workshop(CheckRequest asked, std::string folder);

  /// The providers that loaded, in order.
  [[nodiscard]] std::vector<ProviderChoice> active() const;
  /// The same without the CPU.
  [[nodiscard]] std::vector<ProviderChoice> accelerators() const;

  /// The user's own file, with the user's settings.
  [[nodiscard]] SessionPlan own_file(std::vector<ProviderChoice> providers) const;
  /// The same on the providers that loaded, with the settings that are only about how it is run.
  [[nodiscard]] SessionPlan as_application() const;
  /// What its outputs are held to: the model, or the one that it was built from, on the CPU.
  [[nodiscard]] SessionPlan as_reference() const;
  /// A skeleton of it, whose `bytes` must outlive the plan. For an .ort model, the file again.
  [[nodiscard]] SessionPlan skeleton(std::vector<ProviderChoice> providers, std::string_view bytes = {});
  /// The plan without its providers, and without the setting that forbids the CPU.
  [[nodiscard]] static SessionPlan on_cpu(SessionPlan plan);
  Created create(SessionPlan plan);
  /// The graph that the inputs are made for.
  [[nodiscard]] const Graph& source_graph() const { return source ? source->graph : model.graph; }
  /// What the provider has written into its copy of a prebuilt cache.
  [[nodiscard]] Strings cache_written() const;
  /// For an .ort model, makes the inputs that its session says it has.
  void learn_inputs(const Session& session);

  /// A path in the scratch folder that has not been used.
  [[nodiscard]] std::string fresh_path(std::string_view ending) const;
  /// What this process has written to stdout and stderr, from byte `start` on.
  [[nodiscard]] std::string printed(size_t start = 0) const;
  [[nodiscard]] RunFailure describe_failure(const OrtError& error) const;
  /// Notes something that could not be found out.
  void gap(const std::string& text);

  /// No model was asked for, so `request` names one of a single node, in the scratch folder.
  bool has_test_model;
  CheckRequest request;
  std::string scratch;
  ModelFormat format;
  /// For an .ort model, its inputs alone, and only once a session exists.
  OnnxModel model;
  std::optional<OnnxModel> source;
  Inputs inputs;
  /// These two are the process's, which may have several workshops.
  Ort& ort;
  ProviderAppender& appender;
  Observations seen;
  /// The session of the CPU reference, if it is being made ahead on another thread.
  std::future<OrtResult<Session>> cpu_session;
  /// ORT logs only warnings, as in an application, so that its times are an application's.
  bool is_quiet = false;

 private:
  /// A provider that misses its cache writes over it, so it never gets the user's own.
  std::string cache_copy_;
  Listing cache_as_copied_;
};

}  // namespace whereran
