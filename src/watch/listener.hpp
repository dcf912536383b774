#pragma once

#include "rules/report.hpp"
#include "watch/kit.hpp"
#include "watch/scene.hpp"

namespace whereran {

/// Answers the hook's messages, one at a time.
class Listener {
 public:
  /// Throws InputError if the socket cannot be made.
  Listener(const Kit& kit, Scene& scene, const ListedModels& listed, const Policy& policy);

  /// Returns once stop() has been called.
  void run();
  void stop();

 private:
  void restore_socket();
  void answer(UnixSocket socket);
  std::optional<uint16_t> add_session(const UnixSocket& socket, const std::vector<Record>& records);
  [[nodiscard]] std::optional<std::string> receive_model(const UnixSocket& socket, uint64_t size);
  std::optional<uint16_t> note(const std::vector<Record>& records, int pid);
  uint16_t number_of_stage(const std::string& name);

  const Kit& kit_;
  Scene& scene_;
  const ListedModels& listed_;
  bool is_strict_;
  /// A session that cannot be judged must not go on.
  bool stops_at_loss_;
  UnixSocket socket_;
  std::atomic<bool> is_stopped_ = false;
  int models_ = 0;
};

}  // namespace whereran
