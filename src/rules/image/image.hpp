#pragma once

#include "rules/session/findings.hpp"

/// The rules for a container image, in which no GPU or driver is expected.
namespace whereran::rules::inline image {

/// Will it work? Sets `report.image`, and adds the findings.
void judge_image(const ImageEvidence& image, Report& report);

/// What is dead weight? Adds a Saving and a finding for each kind.
void add_dead_weight(const ImageEvidence& image, Report& report);

void judge_deployment(const DeploymentEvidence& deployment, Report& report);

/// NVIDIA_DRIVER_CAPABILITIES and the variables that hide GPUs. `how_to_set` has {0} for a name and {1} for its value.
Findings variable_findings(const Options& variables, std::string_view how_to_set);

}  // namespace whereran::rules::inline image
