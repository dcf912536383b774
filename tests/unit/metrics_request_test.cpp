#include "fuzzing.hpp"
#include "watch/metrics/request.hpp"

namespace whereran {
namespace {

std::string status_for(const std::string& request) {
  const auto response = watch::metrics_response(request, [] { return "page"; });
  return response ? response->substr(9, 3) : "more";
}

TEST(MetricsRequest, IsAnsweredOnceItIsWhole) {
  const std::string request = "GET /metrics?a=b HTTP/1.1\r\nHost: x\r\n\r\n";
  for (size_t size = 0; size < request.size(); ++size) EXPECT_EQ(status_for(request.substr(0, size)), "more");
  EXPECT_EQ(status_for(request), "200");
  EXPECT_EQ(status_for("GET /metrics/x HTTP/1.0\n\n"), "404");
  EXPECT_EQ(status_for("\n\n"), "400");
  EXPECT_EQ(status_for(std::string(watch::kLongestMetricsRequest, 'x')), "431");
}

TEST(MetricsRequest, ADamagedOneGetsThePageOnlyIfItAsksForIt) {
  Dice dice(1);
  int served = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string request = dice.damaged("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    const bool is_served = status_for(request) == "200";
    ASSERT_TRUE(!is_served || request.starts_with("GET /metrics")) << request;
    served += is_served ? 1 : 0;
  }
  EXPECT_GT(served, 100);
}

}  // namespace
}  // namespace whereran
