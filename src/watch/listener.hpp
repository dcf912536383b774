#pragma once

#include "watch/hook_folder.hpp"
#include "watch/state/owner.hpp"

namespace whereran::watch {

/// Reads the hook's messages, one at a time, and passes them to the state.
class Listener {
 public:
  /// Throws InputError if the socket cannot be made.
  Listener(const HookFolder& folder, StateOwner& state, const ListedModels& listed);

  /// Returns once stop() has been called.
  void run();
  void stop();

 private:
  void restore_socket();
  void answer(os::UnixSocket socket);
  [[nodiscard]] std::optional<std::string> receive_model(const os::UnixSocket& socket, uint64_t size);

  const HookFolder& hook_folder_;
  StateOwner& state_;
  const ListedModels& listed_;
  os::UnixSocket socket_;
  std::atomic<bool> is_stopped_ = false;
  int models_ = 0;
};

}  // namespace whereran::watch
