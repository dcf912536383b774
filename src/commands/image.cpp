#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "image/audit.hpp"
#include "image/manifests.hpp"
#include "util/error.hpp"

namespace whereran {

Status run_image(const ImageFlags& image, const SessionFlags& session, const ReportFlags& flags) {
  parse_policy(flags);
  require_outputs(flags, image.target);
  const std::string name = lower(image.target);
  if (!is_folder(image.target) && (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json"))) {
    if (image.driver || image.sm || image.tag || image.platform || !image.environment.empty() ||
        !session.providers.empty() || session.preload || session.timeout) {
      throw InputError("these flags are for an image, and not for a file that runs one",
                       "give the file alone, and audit each of its images by itself");
    }
    return conclude(Command::Image, {.manifest = read_deployment(image.target)}, flags);
  }
  if (image.driver && parse_version(*image.driver) < Version{100})
    throw InputError(fmt("--driver: \"{}\" is not a version of NVIDIA's driver", *image.driver),
                     "give it as 570 or 570.86.15, as nvidia-smi prints it");
  for (const auto& variable : image.environment) {
    if (!variable.contains('=')) throw InputError(fmt("--env: \"{}\" is not of the form NAME=VALUE", variable));
  }
  const auto sm = image.sm.transform(parse_sm);
  const CheckRequest request = parse_request(session);
  defer_interrupts();
  Progress progress;
  ImageEvidence evidence =
      audit_image({image.target, image.tag.value_or(""), lower(image.platform.value_or("")), image.environment,
                   request.providers, parse_preload(session.preload.value_or("none")), request.timeout_seconds},
                  [&](const std::string& text) { progress.show(text); });
  progress.show("");
  evidence.driver = image.driver;
  evidence.sm = sm;
  return conclude(Command::Image, {.image = std::move(evidence)}, flags);
}

}  // namespace whereran
