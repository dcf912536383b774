#pragma once

#include <vector>

#include "rules/causes/diagnosis.hpp"
#include "rules/nodes/placement.hpp"
#include "rules/session/hardware.hpp"

/// The rules that turn a judged session into findings, one file for each link of the proof.
namespace whereran {

struct SessionCase {
  const Machine& machine;
  const SessionEvidence& evidence;
  const Policy& policy;
  const ProviderOrder& provider_order;
  const SessionReport& report;
  /// The providers that took nodes.
  const Strings& working;
  /// Of the one among them whose proof is weakest.
  const DeviceVerdict& device;
  /// What was found below the providers.
  const Causes& causes;
};

using Findings = std::vector<Finding>;

/// Requested and loaded, and the causes that lie below.
void add_provider_findings(const SessionCase& session, Findings& findings);
/// Loading the model, running it, and how the worker ended.
void add_run_findings(const SessionCase& session, Findings& findings);
/// Assigned, and on real hardware. Call it after the two above, which hold the causes of its findings.
void add_placement_findings(const SessionCase& session, Findings& findings);
void add_output_findings(const SessionCase& session, Findings& findings);
/// How far bench's figures can be trusted, and what they say when read together.
void add_bench_findings(const SessionCase& session, Findings& findings);

/// For an application's session: what it asked for and then did about errors, and how it used the session. The first
/// is part of add_provider_findings.
void add_request_findings(const SessionCase& session, Findings& findings);
void add_usage_findings(const SessionCase& session, Findings& findings);
std::optional<Finding> forked_before_loading(const SessionCase& session, const ProviderAttempt& attempt);

/// Holds a session of a model that --require or the gate's config names to what is asked of that model. Call it after
/// add_placement_findings.
void add_listed_findings(const SessionCase& session, Findings& findings);
bool is_required(const SessionCase& session);

/// About an application as a whole. `report` has its sessions and their findings.
Findings application_findings(const WatchEvidence& watch, const Evidence& evidence, const Report& report);

/// The part of those that is known while it runs.
Findings coverage_findings(const WatchEvidence& watch, const Machine& machine, const Report& report);

Finding no_accelerator(const SessionCase& session);

OutputCheck judge_outputs(const SessionEvidence& evidence);

/// A finding for a message that has one root cause, and names it.
std::optional<Finding> finding_for_message(const std::string& message);
/// The same for the first of `messages`. `subject` is what failed: "cuda cannot load".
std::optional<Finding> finding_for_fault(const std::string& subject, const Strings& messages);

/// In the order of the log's lines.
Findings log_findings(const LogEvidence& log);

}  // namespace whereran
