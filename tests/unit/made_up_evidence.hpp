#pragma once

// Evidence from hardware that the tests do not have. It is written here, and was not recorded.

#include <string>

#include "client/session_process.hpp"
#include "evidence/evidence.hpp"

namespace whereran {

/// A chain of one node on each of `providers`, all loaded, that ran on a healthy NVIDIA machine.
inline Evidence made_up_evidence(const Strings& providers) {
  SessionEvidence session{
      .request = {.model = "m.onnx"},
      .seen = {.runtime = LoadedRuntime{.version = "1.30.0"},
               .timing = {.load_ms = 900, .first_run_ms = 50, .runs = 3, .p50_ms = 2, .p95_ms = 3},
               .devices = DeviceUse{.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/nvidia0")},
                                    .contexts = {{"cuda", "Card", 0, "/lib/libcuda.so.1", "12.8"}}}}};
  PlacedGraph& graph = session.graph.emplace();
  graph.edges.assign(providers.size() + 1, {.type = Element::Float32, .dims = Dims{64, 64}});
  graph.edges[0].source = Source::Input;
  for (size_t i = 0; i < providers.size(); ++i) {
    graph.nodes.push_back(
        {.name = fmt("n{}", i), .op = "Conv", .provider = providers[i], .inputs = {i}, .outputs = {i + 1}});
    if (providers[i] == "cpu") continue;
    session.request.providers.push_back({providers[i]});
    session.seen.attempts.push_back({.choice = {providers[i]}, .outcome = Load::Loaded});
  }
  return {.machine = {.gpus = {{.vendor = "nvidia", .name = "Card"}}}, .sessions = {session}};
}

}  // namespace whereran
