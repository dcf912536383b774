#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline session {

struct DeviceVerdict {
  std::string provider;
  Hardware hardware = Hardware::Unknown;
  Device device;
};

/// The last link of proof for one provider. Real always needs the timed runs to have completed, and `worked`:
/// that a node did work on an accelerator.
DeviceVerdict judge_device(const Machine& machine, const Observations& seen, const std::string& provider, bool worked);

}  // namespace whereran::rules::inline session
