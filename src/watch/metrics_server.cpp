#include "watch/metrics_server.hpp"

#include <httplib.h>

#include "util/error.hpp"
#include "util/file.hpp"

namespace whereran {

std::pair<std::string, int> parse_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  const int64_t asked = colon == std::string::npos ? -1 : parse_integer(address.substr(colon + 1)).value_or(-1);
  if (asked < 0 || asked > UINT16_MAX || colon == 0) {
    throw InputError(fmt("--metrics: \"{}\" is not of the form HOST:PORT", address),
                     "127.0.0.1:9464 serves this machine alone, and 0.0.0.0:9464 every network");
  }
  return {address.substr(0, colon), static_cast<int>(asked)};
}

MetricsServer::MetricsServer(const std::string& address, std::function<std::string()> page)
    : server_(std::make_unique<httplib::Server>()) {
  const auto [named, asked] = parse_address(address);
  const std::string host(between(named, "[", "]").value_or(named));
  server_->new_task_queue = [] { return new httplib::ThreadPool(2); };
  // Not the library's SO_REUSEPORT, with which two watchers would share a port in silence.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(2).set_payload_max_length(0);
  server_->Get("/metrics", [page = std::move(page)](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(page(), "text/plain; version=0.0.4; charset=utf-8");
  });
  errno = 0;
  int port = asked;
  if (asked == 0) port = server_->bind_to_any_port(host);
  if (asked == 0 ? port < 0 : !server_->bind_to_port(host, port)) {
    const bool is_known = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
    throw InputError(
        fmt("--metrics: cannot listen on {}: {}", address, is_known ? system_error_text() : "no such host"));
  }
  url_ = fmt("http://{}:{}/metrics", named, port);
}

MetricsServer::~MetricsServer() = default;

void MetricsServer::run() { server_->listen_after_bind(); }

void MetricsServer::stop() {
  server_->wait_until_ready();
  server_->stop();
}

}  // namespace whereran
