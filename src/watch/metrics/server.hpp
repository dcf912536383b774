#pragma once

#include <functional>
#include <string>

#include "os/descriptor.hpp"

namespace whereran::watch::inline metrics {

/// Throws InputError unless it is HOST:PORT.
std::pair<std::string, int> parse_address(const std::string& address);

/// Serves one page, at /metrics, on one thread that never waits for a client. It holds a bounded number of connections,
/// and closes the oldest to take a new one.
class MetricsServer {
 public:
  /// Takes HOST:PORT, and starts no thread. Throws InputError if it cannot listen there.
  MetricsServer(const std::string& address, std::function<std::string()> page);

  /// The port that was chosen, if 0 was asked for.
  [[nodiscard]] std::string url() const { return url_; }

  /// Returns once stop() has been called.
  void run();
  void stop() const;

 private:
  std::function<std::string()> page_;
  os::Descriptor listener_;
  os::Descriptor stopped_;
  std::string url_;
};

}  // namespace whereran::watch::inline metrics
