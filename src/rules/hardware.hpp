#pragma once

#include <string>

#include "rules/report.hpp"

namespace whereran {

struct DeviceVerdict {
  std::string provider;
  Hardware hardware = Hardware::Unknown;
  Device device;
};

/// The last link of proof for one provider. Real always needs the timed runs to have completed.
DeviceVerdict judge_device(const Machine& machine, const Observations& seen, const std::string& provider,
                           bool has_nodes);

}  // namespace whereran
