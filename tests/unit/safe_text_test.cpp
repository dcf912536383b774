#include "catalog/ort_messages.hpp"
#include "catalog/safe/phrases.hpp"
#include "catalog/safe/text.hpp"
#include "fuzzing.hpp"
#include "report/formats/formats.hpp"
#include "rules/privacy.hpp"

namespace whereran {
namespace {

TEST(SafeMessage, KeepsTheNodeAndTheKindOfErrorAndNoValue) {
  const std::string head = "Non-zero status code returned while running Gather node. Name:'a b/1' Status Message: ";
  EXPECT_EQ(
      safe_message(head + "indices element out of data bounds, idx=4111 must be within the inclusive range [-4,3]"),
      head + "indices element out of data bounds, idx=[withheld] must be within the inclusive range [withheld]");
  EXPECT_EQ(safe_message(head + "cannot read: the patient is not well"), head + "[withheld]");
  EXPECT_EQ(safe_message("Invoked with: 'CUDA failure 4111: x'"), "Invoked with: [withheld]");
  EXPECT_EQ(safe_message("Got: 4111"), "[withheld]");
  EXPECT_EQ(safe_message("alice@mail.so"), "[withheld]");
}

TEST(SafeMessage, LeavesWhatLoadersAndDriversSay) {
  for (const char* message : {
           ("Failed to load library /opt/v/libonnxruntime_providers_cuda.so with error: libcublasLt.so.12: cannot open "
            "shared object file: No such file or directory"),
           "/lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /opt/libonnxruntime.so.1.23.0)",
           "/lib/libcudnn_ops.so.9: undefined symbol: cudnnGetLibConfig",
           "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version",
           "CUDNN failure 4000: CUDNN_STATUS_INTERNAL_ERROR",
           "Got invalid dimensions for input: x for the following indices index: 1 Got: 3 Expected: 32",
       })
    EXPECT_EQ(safe_message(message), message);
}

TEST(SafeMessage, NoValueBetweenKnownPhrasesIsKeptAndTheFaultStays) {
  Dice dice(1);
  const auto any_of = [&](std::span<const std::string_view> texts) {
    return std::string(texts[dice.below(texts.size())]);
  };
  for (int round = 0; round < 500; ++round) {
    const std::string secret =
        dice.below(2) == 0 ? "zq" + dice.word("abcXYZ019_", 12) : "98765" + dice.word("0123456789", 9) + "00";
    std::string message;
    for (size_t left = 1 + dice.below(4); left > 0; --left) {
      std::string phrase = any_of(dice.below(2) == 0 ? safe_phrases() : message_patterns());
      for (const char* place : {"%n", "%v", "%w", "%m", "%q"}) phrase = replace_all(phrase, place, "7");
      message += fmt("{} '{}' ", phrase, secret);
    }
    const std::string safe = safe_message(message);
    ASSERT_FALSE(safe.contains(secret)) << safe;
    if (!message.contains("Invoked with:")) {
      ASSERT_EQ(classify_message(safe), classify_message(message)) << message;
    }
    const std::string other = safe_message(dice.damaged(message));
    ASSERT_EQ(safe_message(safe), safe);
    ASSERT_EQ(safe_message(other), other);
  }
}

TEST(SafeBuildStep, KeepsTheInstructionAndItsTools) {
  EXPECT_EQ(safe_build_step("RUN |1 DB_PASS=x /bin/bash -o pipefail -c curl -u a:b u&&pip install t # buildkit"),
            "RUN curl, pip install");
  EXPECT_EQ(safe_build_step("|1 A=b /bin/sh -c ./run x"), "RUN");
  EXPECT_EQ(safe_build_step("/bin/sh -c #(nop) COPY file:0a in /app"), "COPY");
  EXPECT_EQ(safe_build_step("ADD https://a:b@host/x /x # buildkit"), "ADD");
  EXPECT_EQ(safe_build_step("another builder's note"), "");
}

TEST(SafeBuildStep, NoOtherWordIsKept) {
  const Strings words{"RUN", "COPY", "-c", "#(nop)", "pip", "install", "curl", "&&", "|1", "zq1", "A=zq2", "pipzq", ""};
  Dice dice(1);
  for (int round = 0; round < 3000; ++round) {
    std::string step;
    for (size_t left = dice.below(12); left > 0; --left) step += words[dice.below(words.size())] + " ";
    const std::string safe = safe_build_step(dice.below(2) == 0 ? step : dice.damaged(step));
    ASSERT_FALSE(safe.contains("zq")) << step;
    ASSERT_EQ(safe_build_step(safe), safe) << step;
  }
}

TEST(SafeOption, OnlyASwitchOrAKnownKeysValue) {
  EXPECT_TRUE(is_safe_option("cuda", "device_id", "3"));
  EXPECT_TRUE(is_safe_option("", "ep.webgpuexecutionprovider.preferredLayout", "NCHW"));
  EXPECT_TRUE(is_safe_option("plugin", "anything", "True"));
  EXPECT_TRUE(is_safe_option("openvino", "device_type", "HETERO:GPU.1,CPU"));
  EXPECT_TRUE(is_safe_option("webgpu", "powerPreference", "high-performance"));
  EXPECT_TRUE(is_safe_option("webgpu", "forceCpuNodeNames", "/encoder/MatMul"));
  EXPECT_FALSE(is_safe_option("webgpu", "preferredLayout", "hunter2"));
  EXPECT_FALSE(is_safe_option("", "session.load_model_format", "hunter2"));
  EXPECT_FALSE(is_safe_option("", "azure.auth_key", "abc"));
  EXPECT_FALSE(is_safe_option("", "session.pin", "4111"));
  EXPECT_FALSE(is_safe_option("openvino", "load_config", "{}"));
  EXPECT_FALSE(is_safe_option("openvino", "cache_dir", "s3://a:b@c"));
}

TEST(Privacy, EveryTextThatAnotherProgramWroteIsCleaned) {
  const std::string secret = "zq4111";
  const ProviderChoice choice{"cuda", {{"token", secret}}};
  SessionEvidence session{.request = {.providers = {choice}, .session_config = {{"azure.auth_key", secret}}}};
  session.seen = {.attempts = {{.choice = choice, .messages = {secret}}}, .load_error = secret};
  session.seen.run_failure = {.message = secret};
  session.seen.comparison.emplace().no_reference_message = secret;
  session.seen.gaps = {"the session could not be made again: " + secret,
                       "the analysis outside the application did not finish: " + secret,
                       "this runtime logs no node placements, and " + secret,
                       "ORT did not give its final graph (" + secret + "), so edges and costs are approximate"};
  session.ending.last_output = {secret};
  session.setup.emplace().packages.import_error = secret;
  session.bench.emplace().unavailable["copies"] = secret;
  session.watched.emplace().switched_by = secret;
  session.watched->alike.last_error = secret;
  session.engine.emplace().asked = Options{{"cuda:token", secret}};
  session.engine->manifest.emplace().key.options = {{"azure.auth_key", secret}};
  const std::string reason = "a run fails: " + secret;
  Evidence evidence{.sessions = {session}, .log = LogEvidence{.matches = {{.text = secret}}}};
  evidence.watch.emplace().blind_spots = {"the hook failed in Python: " + secret};
  evidence.tuning = {.obstacle = reason, .trials = {{.reason = reason}}, .confirmation = Confirmation{.doubt = reason}};
  evidence.tuning->snippets = {fmt("[\"cuda:token={}\"]", secret), fmt(R"({{"token": "{}"}})", secret)};
  evidence.prebuild = {.parts = {{.failures = {{.reason = reason}}}}};
  evidence.image = {.variables = {{"NVIDIA_REQUIRE_X", secret}}, .layers = {{.made_by = "RUN " + secret}}};
  rules::drop_private_data(evidence);
  const rules::Report report{.evidence = evidence};
  EXPECT_FALSE(report::render_json(report).contains(secret)) << report::render_json(report);
  rules::drop_private_data(evidence);
  EXPECT_EQ(report::render_json({.evidence = evidence}), report::render_json(report));
}

TEST(SafeText, NoPartOfAUrlStaysInAFilesName) {
  for (const char* path : {"/c/m.onnx?sig=hunter2", "/c/m.onnx#hunter2", "/c/https:__bob:hunter2@host_m.onnx",
                           "/c/https___host_m.onnx_Signature_hunter2", "/c/https%3A%2F%2Fbob%3Ahunter2"}) {
    const std::string safe = without_query(path);
    EXPECT_FALSE(safe.contains("hunter2")) << safe;
    EXPECT_EQ(without_query(safe), safe);
  }
  EXPECT_NE(without_query("https___host_a.onnx"), without_query("https___host_b.onnx"));
  for (const char* path : {"/src/C#/m.onnx", "/srv/https_cache/m.onnx"}) EXPECT_EQ(without_query(path), path);
}

}  // namespace
}  // namespace whereran
