#include "watch/sighting.hpp"

#include <unistd.h>

#include "fuzzing.hpp"
#include "hook/protocol.hpp"
#include "rules/judge.hpp"
#include "watch/kit.hpp"
#include "watch/ledger.hpp"

namespace whereran {
namespace {

using protocol::Records;

Records session_of(const std::string& model) {
  Records records;
  records.add("session").add("runtime", "/absent/libonnxruntime.so", "1.31.0").add("model", model);
  return records.add("built-in", "CUDAExecutionProvider").add("built-in", "CPUExecutionProvider");
}

Sighting sighting_of(const Records& records) { return read_sighting(read_records(records.bytes()), getpid(), true); }

std::string attempts_of(const Sighting& sighting) {
  Strings parts;
  for (const ProviderAttempt& attempt : sighting.session.seen.attempts)
    parts.push_back(fmt("{} {}", attempt.choice.id, name_of(attempt.outcome.value_or(Load::Failed))));
  return join(parts);
}

TEST(Sighting, AProviderThatWorkedInTheEndHasLoaded) {
  Records records = session_of("m.onnx");
  records.add("provider", "Tensorrt", "failed").add("provider", "CUDA", "failed").add("provider", "CUDA");
  records.add("option", "device_id", "1").add("provider", "CUDA", "failed").add("option", "device_id", "2");
  const Sighting sighting = sighting_of(records.add("provider", "AzureExecutionProvider"));
  EXPECT_EQ(attempts_of(sighting), "tensorrt not-built, cuda loaded");
  EXPECT_EQ(sighting.session.request.providers[1].options, (Options{{"device_id", "1"}}));
}

TEST(Sighting, OpenVinosMetaProviderIsOpenVinoOnThatDevice) {
  const Sighting sighting = sighting_of(
      session_of("m").add("provider", "OpenVINOExecutionProvider.AUTO").add("option", "device_type", "GPU"));
  EXPECT_EQ(attempts_of(sighting), "openvino loaded");
  EXPECT_EQ(sighting.session.request.providers[0].options, (Options{{"device_type", "AUTO"}}));
}

TEST(Sighting, OpenVinosPluginIgnoresTheOptionThatNamesADevice) {
  const auto device_of = [](Records records, const Strings& chosen) {
    records.add("provider", "OpenVINOExecutionProvider").add("option", "device_type", "GPU");
    for (const auto& device : chosen) records.add("chosen-device", device);
    return Options(sighting_of(records).session.request.providers[0].options)["device_type"];
  };
  const Records with_plugin = session_of("m").add("plugin", "/lib/libonnxruntime_providers_openvino_plugin.so");
  EXPECT_EQ(device_of(session_of("m"), {}), "GPU");
  EXPECT_EQ(device_of(with_plugin, {}), "");
  EXPECT_EQ(device_of(with_plugin, {"CPU"}), "CPU");
  EXPECT_EQ(device_of(with_plugin, {"GPU", "CPU"}), "AUTO:GPU,CPU");
}

TEST(Sighting, WhatAPolicyChoseIsNotTakenForTheCpu) {
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3"))), "unknown loaded");
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3").add("group", "CUDA").add("node", "Neg"))),
            "cuda loaded");
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3").add("group", "CPU").add("node", "Neg"))), "");
}

TEST(Sighting, DamagedMessagesAreJudgedOrRefused) {
  Records records = session_of("m.onnx");
  records.add("provider", "CUDA").add("option", "device_id", "0").add("group", "CUDA").add("node", "Conv", "c");
  records.add("group", "CPU").add("node", "Hardmax").add("adapter", "A", "software").add("switched", "run", "why");
  records.add("variable", "A=b").add("bytes", "12", "34").add("input", "x", "1x3").add("context", "cuda", "0");
  expect_reads_or_refuses(records.add("device", "Card").bytes(), [](const std::string& message) {
    const std::vector<Record> read = read_records(message);
    Ledger ledger;
    ledger.add_session(read_sighting(read, getpid(), true), "");
    ledger.note_run(0, 0, read);
    ledger.note_shapes(0, read_shapes(read));
    EXPECT_NE(judge({.sessions = {ledger.evidence(0, Timeline(0))}}, {}).sessions[0].verdict, Verdict::Accelerated);
  });
}

TEST(Ledger, ItsSizeHasALimit) {
  Ledger ledger;
  for (int i = 0; i < 100; ++i) ledger.add_session(sighting_of(session_of("same")), "");
  EXPECT_EQ(ledger.entries.size(), Ledger::kMostEntriesInGroup);
  for (size_t i = 1; i < Ledger::kMostGroups; ++i)
    ASSERT_TRUE(ledger.add_session(sighting_of(session_of(std::to_string(i))), ""));
  EXPECT_FALSE(ledger.add_session(sighting_of(session_of("one too many")), ""));
  EXPECT_TRUE(ledger.add_session(sighting_of(session_of("same")), ""));
  Timeline timeline(0);
  const size_t entries = ledger.entries.size();
  ledger.vacate(Ledger::kLastingGroups, timeline);
  const auto entry = ledger.add_session(sighting_of(session_of("one more")), "");
  EXPECT_EQ(ledger.evidence(entry.value_or(0), timeline).request.model, "one more");
  EXPECT_EQ(ledger.entries.size(), entries);
}

TEST(Kit, ItsVariablesComeOutAgain) {
  const auto without_hook = [](const std::string& preload) {
    Options variables{{"WHERERAN_WATCH", "/t/s"}, {"LD_PRELOAD", preload}};
    remove_hook_from(variables);
    return variables;
  };
  EXPECT_EQ(without_hook("/t/libwhereran_hook.so"), Options{});
  for (const char* preload : {"/t/libwhereran_hook.so:a:b", "a:/t/libwhereran_hook.so:b", "a:b:/t/libwhereran_hook.so"})
    EXPECT_EQ(without_hook(preload), (Options{{"LD_PRELOAD", "a:b"}}));
}

}  // namespace
}  // namespace whereran
