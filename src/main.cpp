#include "cli/cli.hpp"
#include "client/gpu_recorder.hpp"
#include "client/review.hpp"
#include "watch/metrics/gpu_feed.hpp"
#include "worker/worker.hpp"

// The executable is the command line, and each of the processes that operations start.
int main(int argc, char** argv) {
  using namespace whereran;
  if (argc == 3 && argv[1] == protocol::kWorkerArgument) worker::run_worker(argv[2]);
  if (argc == 3 && argv[1] == client::kReviewArgument) client::run_review(argv[2]);
  if (argc == 3 && argv[1] == watch::kSamplerArgument) watch::run_sampler(argv[2]);
  if (argc == 4 && argv[1] == client::kRecorderArgument)
    client::run_recorder(argv[2], static_cast<int>(parse_integer(argv[3]).value_or(0)));
  return cli::run_command_line(argc, argv);
}
