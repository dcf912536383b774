#include "watch/sessions/observed_session.hpp"

#include <unistd.h>

#include "fuzzing.hpp"
#include "hook/protocol.hpp"
#include "rules/judge.hpp"
#include "watch/hook_folder.hpp"
#include "watch/sessions/session_table.hpp"

namespace whereran {
namespace {

using hook::Records;

Records session_of(const std::string& model) {
  Records records;
  records.add("session").add("runtime", "/absent/libonnxruntime.so", "1.31.0").add("model", model);
  return records.add("built-in", "CUDAExecutionProvider").add("built-in", "CPUExecutionProvider");
}

watch::ObservedSession sighting_of(const Records& records) {
  return watch::read_session(watch::read_records(records.bytes()), getpid(), true);
}

std::string attempts_of(const watch::ObservedSession& observed) {
  Strings parts;
  for (const ProviderAttempt& attempt : observed.session.seen.attempts)
    parts.push_back(fmt("{} {}", attempt.choice.id, name_of(attempt.outcome.value_or(Load::Failed))));
  return join(parts);
}

TEST(ObservedSession, AProviderThatWorkedInTheEndHasLoaded) {
  Records records = session_of("m.onnx");
  records.add("provider", "Tensorrt", "failed").add("provider", "CUDA", "failed").add("provider", "CUDA");
  records.add("option", "device_id", "1").add("provider", "CUDA", "failed").add("option", "device_id", "2");
  const watch::ObservedSession observed = sighting_of(records.add("provider", "AzureExecutionProvider"));
  EXPECT_EQ(attempts_of(observed), "tensorrt not-built, cuda loaded");
  EXPECT_EQ(observed.session.request.providers[1].options, (Options{{"device_id", "1"}}));
}

TEST(ObservedSession, OpenVinosMetaProviderIsOpenVinoOnThatDevice) {
  const watch::ObservedSession observed = sighting_of(
      session_of("m").add("provider", "OpenVINOExecutionProvider.AUTO").add("option", "device_type", "GPU"));
  EXPECT_EQ(attempts_of(observed), "openvino loaded");
  EXPECT_EQ(observed.session.request.providers[0].options, (Options{{"device_type", "AUTO"}}));
}

TEST(ObservedSession, OpenVinosPluginIgnoresTheOptionThatNamesADevice) {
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

TEST(ObservedSession, WhatAPolicyChoseIsNotTakenForTheCpu) {
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3"))), "unknown loaded");
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3").add("group", "CUDA").add("node", "Neg"))),
            "cuda loaded");
  EXPECT_EQ(attempts_of(sighting_of(session_of("m").add("policy", "3").add("group", "CPU").add("node", "Neg"))), "");
}

TEST(ObservedSession, DamagedMessagesAreJudgedOrRefused) {
  Records records = session_of("m.onnx");
  records.add("provider", "CUDA").add("option", "device_id", "0").add("group", "CUDA").add("node", "Conv", "c");
  records.add("group", "CPU").add("node", "Hardmax").add("adapter", "A", "software").add("switched", "run", "why");
  records.add("variable", "A=b").add("bytes", "12", "34").add("input", "x", "1x3").add("context", "cuda", "0");
  expect_reads_or_refuses(records.add("device", "Card").bytes(), [](const std::string& message) {
    const std::vector<watch::Record> read = watch::read_records(message);
    watch::SessionTable sessions;
    sessions.add_session(watch::read_session(read, getpid(), true), "");
    sessions.note_run(0, 0, read);
    sessions.note_shapes(0, watch::read_shapes(read), watch::Timeline(0));
    EXPECT_NE(rules::judge({.sessions = {sessions.evidence(0, watch::Timeline(0))}}, {}).sessions[0].verdict,
              rules::Verdict::Accelerated);
  });
}

TEST(SessionTable, ItsSizeHasALimit) {
  watch::SessionTable sessions;
  for (int i = 0; i < 100; ++i) sessions.add_session(sighting_of(session_of("same")), "");
  EXPECT_EQ(sessions.entries.size(), watch::SessionTable::kMostEntriesInGroup);
  for (size_t i = 1; i < watch::SessionTable::kMostGroups; ++i)
    ASSERT_TRUE(sessions.add_session(sighting_of(session_of(std::to_string(i))), ""));
  EXPECT_FALSE(sessions.add_session(sighting_of(session_of("one too many")), ""));
  EXPECT_TRUE(sessions.add_session(sighting_of(session_of("same")), ""));
  watch::Timeline timeline(0);
  const size_t entries = sessions.entries.size();
  sessions.vacate(watch::SessionTable::kLastingGroups, timeline);
  const auto entry = sessions.add_session(sighting_of(session_of("one more")), "");
  EXPECT_EQ(sessions.evidence(entry.value_or(0), timeline).request.model, "one more");
  EXPECT_EQ(sessions.entries.size(), entries);
}

TEST(HookFolder, ItsVariablesComeOutAgain) {
  const auto without_hook = [](const std::string& preload) {
    Options variables{{"WHERERAN_WATCH", "/t/s"}, {"LD_PRELOAD", preload}};
    watch::remove_hook_from(variables);
    return variables;
  };
  EXPECT_EQ(without_hook("/t/libwhereran_hook.so"), Options{});
  for (const char* preload : {"/t/libwhereran_hook.so:a:b", "a:/t/libwhereran_hook.so:b", "a:b:/t/libwhereran_hook.so"})
    EXPECT_EQ(without_hook(preload), (Options{{"LD_PRELOAD", "a:b"}}));
}

}  // namespace
}  // namespace whereran
