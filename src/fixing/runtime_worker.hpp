#pragma once

#include "client/session_process.hpp"
#include "model/editable/editable.hpp"

namespace whereran::fixing {

/// Gives models fresh files, from which a worker reads them. No weight is copied.
class ModelFiles {
 public:
  std::string add(const model::editable::Model& model);
  std::string add(std::string_view bytes);
  std::string fresh_path() { return fmt("{}/{}.onnx", folder_.path(), ++count_); }

 private:
  os::ScratchFolder folder_;
  size_t count_ = 0;
};

/// A worker with the runtime of a check, which answers questions about other models.
class RuntimeWorker {
 public:
  /// `checked` must outlive this.
  RuntimeWorker(const SessionEvidence& checked, std::vector<ProviderChoice> providers, const os::Context& context,
                std::function<void()> on_life)
      : checked_(checked), providers_(std::move(providers)), context_(context), on_life_(std::move(on_life)) {}

  /// Nothing if the question ends the worker. The next one then starts another. Throws if the work is cancelled.
  std::optional<protocol::Answer> ask(const protocol::Question& question);
  /// The two halves of `ask`, between which the worker works on its own.
  void pose(const protocol::Question& question);
  std::optional<protocol::Answer> last_answer();
  [[nodiscard]] const SessionEvidence& checked() const { return checked_; }
  /// Frees its memory, and its share of the device.
  void stop() { process_.reset(); }

 private:
  const SessionEvidence& checked_;
  std::vector<ProviderChoice> providers_;
  const os::Context& context_;
  std::function<void()> on_life_;
  std::optional<client::SessionProcess> process_;
};

}  // namespace whereran::fixing
