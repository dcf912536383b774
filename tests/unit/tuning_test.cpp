#include <gtest/gtest.h>

#include <random>

#include "client/build_folder.hpp"
#include "config/manifest.hpp"
#include "made_up_evidence.hpp"
#include "rules/gate/engine.hpp"
#include "rules/judge.hpp"
#include "tuning/search/candidates.hpp"
#include "tuning/search/judgement.hpp"
#include "tuning/search/timed_setup.hpp"
#include "tuning/snippets/snippets.hpp"
#include "util/error.hpp"

namespace whereran {
namespace {

/// Confirmations, of 1,000, that call a candidate of this true ratio a gain. Processes differ by 3%, and turns by 10%.
int confirmed_of(double ratio, int pairs) {
  std::mt19937_64 random(5);
  std::lognormal_distribution<> process(0, 0.03);
  std::lognormal_distribution<> turn(0, 0.1);
  const auto tally_of = [&](double level) {
    tuning::Tally tally;
    for (int i = 0; i < 12; ++i) {
      const double time = level * turn(random);
      tally.turns.push_back({time, {time}, time, 1});
    }
    return tally;
  };
  int confirmed = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<SideBySide> duels;
    std::array<tuning::Tally, 2> all;
    for (int pair = 0; pair < pairs; ++pair) {
      const std::array own{tally_of(process(random)), tally_of(ratio * process(random))};
      duels.push_back(own[1].beside(own[0]));
      all[0].absorb(own[0]);
      all[1].absorb(own[1]);
    }
    confirmed += tuning::doubt_about(Goal::P95, duels, all[1].beside(all[0])).empty() ? 1 : 0;
  }
  return confirmed;
}

TEST(Judgement, NoiseIsSeldomAGainAndAFifthNearlyAlwaysIs) {
  EXPECT_LE(confirmed_of(1, 3), 30);
  EXPECT_LE(confirmed_of(1, 5), 15);
  EXPECT_GE(confirmed_of(0.8, 5), 950);
}

TEST(Judgement, LosersAreDroppedEarly) {
  EXPECT_TRUE(tuning::is_decided(Goal::P95, {2, 1.6, 3}));
  EXPECT_FALSE(tuning::is_decided(Goal::P95, {2, 1.6, 0.9}));
  EXPECT_TRUE(tuning::is_decided(Goal::P95, std::vector(8, 1.0)));
  EXPECT_FALSE(tuning::is_decided(Goal::P95, {1, 1, 1, 1, 0.9, 0.9, 0.9, 0.9}));
}

TEST(Judgement, MemoryIsNotSavedAtAnyPrice) {
  EXPECT_EQ(tuning::outcome_of(Goal::Memory, {.time_ratio = {1.2}, .memory_ratio = 0.9}), Outcome::Better);
  EXPECT_EQ(tuning::outcome_of(Goal::Memory, {.time_ratio = {1.3}, .memory_ratio = 0.5}), Outcome::Worse);
  EXPECT_EQ(tuning::outcome_of(Goal::Memory, {.time_ratio = {0.5}, .memory_ratio = 0.97}), Outcome::Same);
}

Strings listed(const std::vector<ProviderChoice>& providers, Goal goal = Goal::P95) {
  Strings texts;
  for (const tuning::Alternative& choice :
       tuning::alternatives_for({{.providers = providers}, goal, 6, true, true, Arena{"Cuda", 100U << 20U}}))
    texts.push_back(choice.tweak.text());
  return texts;
}

TEST(Knobs, CudaAndTensorRtHaveTheirOwn) {
  const Strings cuda = listed({{"cuda", {{"use_tf32", "False"}}}});
  for (const char* text :
       {"threads=6", "threads=3", "cuda:use_tf32=1", "cuda:cudnn_conv_algo_search=HEURISTIC", "io_binding=pinned",
        "cuda:enable_cuda_graph=1", "cuda:prefer_nhwc=1", "cuda:gpu_mem_limit=132120576"})
    EXPECT_TRUE(has(cuda, text)) << text;
  EXPECT_FALSE(has(cuda, "cuda:use_tf32=0"));
  const Strings both = listed({{"tensorrt"}, {"cuda"}});
  EXPECT_TRUE(has(both, "tensorrt:trt_fp16_enable=1") && !has(both, "cuda:enable_cuda_graph=1"));
  EXPECT_EQ(listed({{"cuda"}}, Goal::Memory)[0], "cuda:arena_extend_strategy=kSameAsRequested");
}

/// TensorRT's cache, as it was built and as it is now used.
class TensorRtCache : public testing::Test {
 protected:
  TensorRtCache() {
    session.seen.devices->contexts[0].sm = 86;
    session.seen.inputs = {{.name = "x", .dims = {4, 3}}};
    session.seen.libraries_in_use = {{"/lib/libnvinfer.so.10", "10.9.0"}, {"/lib/libcudart.so.12", "12.8.90"}};
    session.request.providers[0].options = {{"trt_fp16_enable", "True"}};
    Manifest manifest{
        .key = rules::engine_key(evidence.machine, session, rules::judge(evidence, {}).sessions[0], Artifact::Cache),
        .shapes = {{"x", {1, 3}, {4, 3}, {8, 3}}}};
    manifest.key.sha256 = "aa";
    session.request = client::with_build(session.request, "engines", Artifact::Cache, manifest.shapes);
    session.engine = {.folder = "engines", .manifest = manifest, .sha256 = "aa"};
  }

  [[nodiscard]] std::string changed() const {
    Strings labels;
    const rules::Report report = rules::judge(evidence, {});
    for (const rules::Fact& fact : report.sessions[0].engine->changes) labels.push_back(fact.label);
    EXPECT_EQ(report.status, labels.empty() ? Status::Passed : Status::Failed);
    return join(labels);
  }

  Evidence evidence = made_up_evidence({"tensorrt", "cuda"});
  SessionEvidence& session = evidence.sessions[0];
};

TEST_F(TensorRtCache, HasItsProfileInOrtsForm) {
  EXPECT_EQ(engine_options("tensorrt", "e", {{"a", {1, 3}, {2, 3}, {4, 3}}, {"b", {1}, {1}, {9}}}),
            (Options{{"trt_engine_cache_enable", "1"},
                     {"trt_engine_cache_path", "e"},
                     {"trt_timing_cache_enable", "1"},
                     {"trt_timing_cache_path", "e"},
                     {"trt_profile_min_shapes", "a:1x3,b:1"},
                     {"trt_profile_opt_shapes", "a:2x3,b:1"},
                     {"trt_profile_max_shapes", "a:4x3,b:9"}}));
}

TEST_F(TensorRtCache, OutlivesWhatHasNoPartInIt) {
  session.request.providers[0].options["trt_fp16_enable"] = "1";
  session.request.providers[0].options["trt_int8_enable"] = "false";
  session.request.providers[0].options["device_id"] = "1";
  session.seen.libraries_in_use[1].version = "12.9.1";
  session.seen.devices->contexts[0].device = "Card Ti";
  EXPECT_EQ(changed(), "");
}

TEST_F(TensorRtCache, IsStaleForNewWeightsThoughNothingIsRebuilt) {
  session.engine->sha256 = "bb";
  EXPECT_EQ(changed(), "model");
}

TEST_F(TensorRtCache, IsStaleForEachFieldOfItsKey) {
  session.request.providers[0].options.erase("trt_fp16_enable");
  session.request.providers[0].options["trt_profile_max_shapes"] = "x:16x3";
  session.seen.libraries_in_use[0].version = "10.9.1";
  session.seen.devices->contexts[0].sm = 89;
  session.seen.inputs[0].dims = {9, 3};
  EXPECT_EQ(changed(),
            "tensorrt:trt_fp16_enable, tensorrt:trt_profile_max_shapes, libnvinfer, GPU architecture, shape of x");
}

TEST(PythonCode, SpellsTensorRtsSwitchesAsItsParserWantsThem) {
  const ProviderChoice choice{"tensorrt",
                              {{"trt_fp16_enable", "1"}, {"trt_force_timing_cache", "false"}, {"trt_dla_core", "1"}}};
  EXPECT_TRUE(tuning::python_code({.request = {}, .providers = {{choice, "TensorrtExecutionProvider"}}})
                  .contains(R"({"trt_dla_core": "1", "trt_force_timing_cache": "False", "trt_fp16_enable": "True"})"));
}

TEST(Manifests, ReadBackAsTheyWereWrittenAndNoPrefixDoes) {
  std::mt19937_64 random(3);
  const auto word = [&] {
    const Strings pieces{"a", "\"", "\\", "é", " ", ":", ".", "=", "]", "#"};
    std::string text = "n";
    for (uint64_t left = random() % 8; left > 0; --left) text += pieces[random() % pieces.size()];
    return text;
  };
  for (int trial = 0; trial < 30; ++trial) {
    const Manifest manifest{static_cast<Artifact>(random() % 4),
                            word(),
                            {word(), word(), {word()}, {{word(), word()}}, word(), word(), word(), {{word(), word()}}},
                            {{word(), {1}, {static_cast<int64_t>(random() % 99)}, {100}}},
                            {{word(), word()}}};
    const std::string text = config::manifest_text(manifest);
    const os::ScratchFolder whole;
    os::write_new_file(config::manifest_path(whole.path()), text);
    EXPECT_EQ(config::manifest_text(config::read_manifest(whole.path())), text);
    const os::ScratchFolder cut;
    os::write_new_file(config::manifest_path(cut.path()), text.substr(0, random() % (text.size() - 1)));
    EXPECT_THROW(config::read_manifest(cut.path()), InputError);
  }
}

}  // namespace
}  // namespace whereran
