#include "watch/metrics/request.hpp"

#include <exception>

#include "util/text.hpp"

namespace whereran::watch::inline metrics {
namespace {

std::string http_head(std::string_view status, size_t length = 0) {
  return fmt(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n",
      status, length);
}

}  // namespace

std::optional<std::string> metrics_response(std::string_view request, const std::function<std::string()>& page) {
  if (!contains_any(request.substr(0, kLongestMetricsRequest), {"\n\r\n", "\n\n"})) {
    if (request.size() < kLongestMetricsRequest) return std::nullopt;
    return http_head("431 Request Header Fields Too Large");
  }
  const Strings words = split(request.substr(0, request.find('\n')), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return http_head("400 Bad Request");
  if (!is_one_of(words[0], {"GET", "HEAD"}) || words[1].substr(0, words[1].find('?')) != "/metrics")
    return http_head("404 Not Found");
  try {
    const std::string body = page();
    return http_head("200 OK", body.size()) + (words[0] == "GET" ? body : "");
  } catch (const std::exception&) {
    // A scrape that fails must not end the service.
    return http_head("500 Internal Server Error");
  }
}

}  // namespace whereran::watch::inline metrics
