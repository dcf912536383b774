#pragma once

#include <functional>
#include <memory>
#include <string>

namespace httplib {
class Server;
}

namespace whereran {

/// Throws InputError unless it is HOST:PORT.
std::pair<std::string, int> parse_address(const std::string& address);

/// Serves one page, at /metrics.
class MetricsServer {
 public:
  /// Takes HOST:PORT, and starts no thread. Throws InputError if it cannot listen there.
  MetricsServer(const std::string& address, std::function<std::string()> page);
  MetricsServer(MetricsServer&&) = delete;
  ~MetricsServer();

  /// The port that was chosen, if 0 was asked for.
  [[nodiscard]] std::string url() const { return url_; }

  /// Returns once stop() has been called.
  void run();
  void stop();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string url_;
};

}  // namespace whereran
