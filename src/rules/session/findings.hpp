#pragma once

#include "rules/causes/diagnosis.hpp"
#include "rules/nodes/placement.hpp"
#include "rules/session/hardware.hpp"

/// The rules that turn a judged session into findings, one file for each link of the proof.
namespace whereran::rules::inline session {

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
void add_cache_findings(const SessionCase& session, Findings& findings);
void add_output_findings(const SessionCase& session, Findings& findings);
/// For an application's session: what it asked for and then did about errors, and how it used the session. The first
/// is part of add_provider_findings.
void add_request_findings(const SessionCase& session, Findings& findings);
void add_usage_findings(const SessionCase& session, Findings& findings);
std::optional<Finding> forked_before_loading(const SessionCase& session, const ProviderAttempt& attempt);

/// Holds a session of a model that --require or the gate's config names to what is asked of that model. Call it after
/// add_placement_findings.
void add_listed_findings(const SessionCase& session, Findings& findings);
bool is_required(const SessionCase& session);

Finding no_accelerator(const SessionCase& session);

OutputCheck judge_outputs(const SessionEvidence& evidence);

/// The kinds of fused kernel that the final graph has, or has the separate nodes of. Nothing if ORT's final graph is
/// not known, as with a provider that compiles and so fuses by itself.
std::optional<std::vector<Fusion>> find_fusions(const SessionEvidence& evidence);
/// A note for each kind that has patterns left.
Findings fusion_findings(const SessionReport& session);

/// Fills in the report's `stack` and `libraries`: what the providers stand on, whether or not it is at fault.
void describe_stack(const Machine& machine, const Setup& setup, SessionReport& report);
void list_libraries_in_use(const std::vector<LibraryCopy>& libraries, SessionReport& report);

}  // namespace whereran::rules::inline session
