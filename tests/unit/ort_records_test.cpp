// Reading ORT's log and profile, and joining them with its graph.

#include <sstream>

#include "fuzzing.hpp"
#include "model/edit/lone_node.hpp"
#include "placement/join.hpp"
#include "placement/placement_log.hpp"
#include "placement/profile.hpp"

namespace whereran {
namespace {

placement::PlacementLog log_of(const Strings& messages) {
  placement::PlacementLog log;
  for (const auto& message : messages) log.read(message);
  return log;
}

std::string event(const std::string& name, const std::string& provider, int microseconds) {
  return fmt(R"({{"cat":"Node","dur":{},"name":"{}_kernel_time","args":{{"op_name":"Relu","node_index":"0",)"
             R"("provider":"{}","output_type_shape":[{{"float":[2,3]}}]}}}},)"
             "\n",
             microseconds, name, provider);
}

constexpr const char* kEndOfRun = R"({"cat":"Session","name":"model_run"},)"
                                  "\n";

std::optional<std::vector<placement::ProfiledNode>> profile_of(const std::string& text) {
  std::istringstream stream(text);
  return placement::read_profile(stream);
}

TEST(PlacementLog, NamesOfAnySortAreReadBack) {
  Dice dice(1);
  for (int round = 0; round < 500; ++round) {
    const std::string name = dice.below(9) == 0 ? " All nodes placed on [X]" : dice.word("a ()[]\n", 8);
    const placement::PlacementLog log =
        log_of({"Node placements", " Node(s) placed on [CUDAExecutionProvider]. Number of nodes: 1",
                fmt("  Conv ({})", name), "  unrelated (line)"});
    ASSERT_EQ(log.nodes.size(), 1U);
    EXPECT_EQ(fmt("{}/{}/{}", log.nodes[0].provider, log.nodes[0].op, log.nodes[0].name), "cuda/Conv/" + name);
  }
}

TEST(PlacementLog, DamageNeverGivesMoreNodesThanItCounts) {
  const std::string sound =
      "Node placements\n Node(s) placed on [CPUExecutionProvider]. Number of nodes: 2\n  Abs (a)\n  Neg (b)";
  Dice dice(1);
  for (int round = 0; round < 3000; ++round) {
    const placement::PlacementLog log = log_of(split(dice.damaged(sound), '\n'));
    size_t counted = 0;
    for (const auto& [provider, count] : log.counts) counted += count;
    EXPECT_LE(log.nodes.size(), counted);
  }
}

TEST(PlacementLog, ForcedFallbackIsToldFromAMissingKernel) {
  const placement::PlacementLog log =
      log_of({"CUDA kernel not found in registries for Op type: Hardmax node name: act",
              "ORT optimization- Force fallback to CPU execution for node: pick because the CPU "
              "execution path is deemed faster"});
  EXPECT_EQ(log.declined, std::unordered_set<std::string>{"act"});
  EXPECT_EQ(log.forced, std::unordered_set<std::string>{"pick"});
  EXPECT_FALSE(log.complete);
}

TEST(Profile, OnlyTheLastWholeRunCounts) {
  const auto call = [](int microseconds) { return event("n", "CPUExecutionProvider", microseconds); };
  const std::string text = "[\n" + call(900) + kEndOfRun + call(1000) + call(2000) + kEndOfRun + call(7);
  const placement::ProfiledNode node = profile_of(text).value().at(0);
  EXPECT_EQ(fmt("{} {} {} {}", node.name, node.provider, node.calls, node.milliseconds), "n cpu 2 3");
  EXPECT_EQ(node.outputs.at(0), std::pair(Element::Float32, Dims{2, 3}));
  EXPECT_FALSE(profile_of(call(1)));
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    EXPECT_LE(profile_of(dice.damaged(text)).value_or(std::vector<placement::ProfiledNode>{}).size(), 4U);
  }
}

TEST(Join, AnyDisagreementIsAConflict) {
  const model::Graph graph = model::Graph::parse(model::trivial_model());
  const auto on_cuda = [](int count) {
    return log_of({fmt(" All nodes placed on [CUDAExecutionProvider]. Number of nodes: {}", count)});
  };
  EXPECT_NE(placement::join_final(graph, on_cuda(2)).placed.conflict, "");
  placement::Joined joined = placement::join_final(graph, on_cuda(1));
  placement::add_costs(joined, {}, profile_of(event(graph.nodes[0].name, "CUDAExecutionProvider", 5) + kEndOfRun));
  EXPECT_EQ(joined.placed.conflict, "");
  EXPECT_EQ(joined.placed.nodes.at(0).cpu_ms, std::nullopt);
  placement::add_costs(joined, {}, profile_of(event(graph.nodes[0].name, "CPUExecutionProvider", 5) + kEndOfRun));
  EXPECT_NE(joined.placed.conflict, "");
}

}  // namespace
}  // namespace whereran
