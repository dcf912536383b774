#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "evidence/settings.hpp"
#include "model/graph.hpp"
#include "model/tensor.hpp"
#include "worker/ort/providers.hpp"

namespace whereran::worker::inline ort {

struct SessionPlan {
  /// The model: a path, or else bytes.
  std::string path;
  std::string_view bytes;
  std::vector<ProviderChoice> providers;
  Options config;
  Strings custom_op_libraries;
  std::optional<GraphOptimizationLevel> optimisation;
  std::map<std::string, int64_t> fixed_dims;
  /// 0 leaves it to ORT.
  int threads = 0;
  bool cpu_arena = true;
  bool memory_pattern = true;
  std::string arena_to_shrink;
  Binding binding = Binding::None;
  /// A run would seem to work, and give zeros.
  bool is_over_standins = false;
  /// Log where each node goes, and record the assignment if the runtime can.
  bool verbose = false;
  /// ORT writes to these two, and may unlink them first: only ever fresh paths in the scratch folder.
  std::string save_graph_to;
  std::string profile_prefix;
};

/// Either text may be empty.
OrtHandle<OrtRunOptions> make_run_options(const Ort& ort, const std::string& arena_to_shrink,
                                          const std::string& graph_id);

/// A tensor's type and dimensions, wherever it is.
model::Value form_of(const Ort& ort, const OrtValue* tensor);

/// ORT's view of a set of input tensors, which must outlive it.
class Feed {
 public:
  Feed(const Ort& ort, const std::vector<model::Tensor>& tensors);

  [[nodiscard]] const std::vector<const char*>& names() const { return names_; }
  [[nodiscard]] const std::vector<const OrtValue*>& values() const { return values_; }
  [[nodiscard]] const std::vector<model::Tensor>& tensors() const { return *tensors_; }

 private:
  OrtResult<OrtValue*> add(const Ort& ort, const OrtMemoryInfo* memory, const model::Tensor& tensor);

  const std::vector<model::Tensor>* tensors_;
  std::vector<const char*> names_;
  std::vector<const OrtValue*> values_;
  std::vector<OrtHandle<OrtValue>> owned_;
};

class BoundRuns;

class Session {
 public:
  using Values = std::vector<OrtHandle<OrtValue>>;

  /// Throws InputError if a custom-op library does not load.
  static OrtResult<Session> create(const Ort& ort, const ProviderAppender& appender, const SessionPlan& plan);

  /// Returns once the outputs are in host memory.
  [[nodiscard]] OrtResult<Values> run(const Feed& feed) const;
  /// The same, without the IO binding that its plan may have, and so without graph capture.
  [[nodiscard]] OrtResult<Values> run_unbound(const Feed& feed) const;
  /// As run, with as little as can be around ORT's own call. Several threads may be in it.
  [[nodiscard]] OrtResult<void> run_and_discard(const Feed& feed) const;
  /// A sequence or a map comes back as one row of its values, and an output that cannot be read with its name alone.
  [[nodiscard]] std::vector<model::Tensor> read(const Values& outputs) const;

  /// A graph of the inputs alone, for a model that whereran cannot parse.
  [[nodiscard]] model::Graph signature() const;
  /// Empty unless the session is verbose and the runtime is 1.24 or later.
  [[nodiscard]] std::vector<Assignment> assignments() const;
  /// Returns the path of the profile.
  [[nodiscard]] std::string end_profiling() const;

  [[nodiscard]] OrtSession* handle() const { return session_.get(); }
  /// Null unless a run needs any.
  [[nodiscard]] const OrtRunOptions* run_options() const { return run_options_.get(); }
  [[nodiscard]] const std::vector<const char*>& output_names() const { return output_pointers_; }

 private:
  Session(const Ort& ort, OrtSession* session, const SessionPlan& plan);
  [[nodiscard]] OrtStatus* call(const Feed& feed, OrtValue** outputs) const;

  const Ort* ort_;
  OrtHandle<OrtSession> session_;
  OrtHandle<OrtRunOptions> run_options_;
  Strings output_names_;
  std::vector<const char*> output_pointers_;
  bool may_run_;
  std::shared_ptr<BoundRuns> bound_;
};

}  // namespace whereran::worker::inline ort
