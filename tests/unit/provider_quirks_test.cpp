#include <gtest/gtest.h>

#include "evidence/engine.hpp"
#include "tuning/snippets/snippets.hpp"

namespace whereran {
namespace {

TEST(PluginOptions, OpenVinoGetsThoseThatItIgnoresThroughItsConfiguration) {
  const Options given{
      {"device_type", "CPU"}, {"cache_dir", "/a \"b\""}, {"precision", "FP32"}, {"num_of_threads", "4"}};
  const std::string expected =
      R"({"CPU":{"CACHE_DIR":"/a \"b\"","INFERENCE_NUM_THREADS":"4","INFERENCE_PRECISION_HINT":"f32"}})";
  EXPECT_EQ(plugin_options("openvino", given), (Options{{"load_config", expected}}));
  EXPECT_EQ(plugin_options("migraphx", {{"migraphx_model_cache_dir", "/c"}}), (Options{{"cache_dir", "/c"}}));
}

TEST(PluginNames, AreThoseOfTheirProviders) {
  EXPECT_EQ(provider_id("TensorRTPluginExecutionProvider"), "tensorrt");
  EXPECT_EQ(provider_id("OpenVINOExecutionProvider.AUTO"), "openvino");
  EXPECT_EQ(plugin_id("libonnxruntime_ep_tensorrt.so"), "tensorrt");
  EXPECT_EQ(plugin_id("libmigraphx-ep.so"), "migraphx");
}

TEST(EngineOptions, HaveNoProfileForANameThatItCannotSpell) {
  EXPECT_EQ(engine_options("tensorrt", "", {{"x", {1}, {2}, {3}}}).at("trt_profile_max_shapes"), "x:3");
  EXPECT_TRUE(engine_options("tensorrt", "", {{"input:0", {1}, {2}, {3}}}).empty());
}

TEST(PrintedCode, ChoosesThePluginsDeviceAndEachProvidersKeyForGraphs) {
  const SessionSpec request{.model = "m.onnx"};
  const auto plan_for = [&](ProviderChoice choice, const char* plugin, Binding binding = Binding::None) {
    const std::string name(choice.descriptor().ort_name);
    return tuning::SnippetPlan{request, {.io_binding = binding}, {{std::move(choice), name, plugin}}};
  };
  const auto npu = plan_for({"openvino", {{"device_type", "NPU"}}}, "/p/plugin.so");
  EXPECT_TRUE(tuning::python_code(npu).contains(R"(set(["NPU"]))"));
  EXPECT_TRUE(tuning::cpp_code(npu).contains("Type() != OrtHardwareDeviceType_NPU) continue;"));
  EXPECT_FALSE(tuning::python_code(npu).contains("device_type"));
  const auto rtx = plan_for({"tensorrt-rtx"}, "/p/onnxruntime_ep_rtx/plugin.so", Binding::Device);
  EXPECT_TRUE(tuning::python_code(rtx).contains("import onnxruntime_ep_rtx"));
  EXPECT_TRUE(tuning::cpp_code(rtx).contains("cuda_graph_annotation_id"));
  const std::string tensorrt = tuning::cpp_code(plan_for({"tensorrt"}, "", Binding::Device));
  EXPECT_EQ(std::pair(tensorrt.contains("graph_id"), tensorrt.contains("cudaStreamSynchronize")),
            std::pair(false, true));
}

}  // namespace
}  // namespace whereran
