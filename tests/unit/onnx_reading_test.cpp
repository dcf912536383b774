#include "fuzzing.hpp"
#include "model/arithmetic.hpp"
#include "model/edit/lone_node.hpp"
#include "model/edit/node_variants.hpp"
#include "model/editable/reading.hpp"
#include "model/editable/writing.hpp"
#include "model/graph.hpp"
#include "model/inputs/inputs.hpp"
#include "model/lineage.hpp"
#include "model/onnx/fields.hpp"
#include "model/onnx/skeleton.hpp"
#include "model/onnx/wire.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran {
namespace {

using model::wire::Writer;

std::string node(const std::string& op, const std::string& name, const std::string& input, const std::string& output) {
  Writer writer;
  writer.bytes(model::onnx::node::kInput, input).bytes(model::onnx::node::kOutput, output);
  return writer.bytes(model::onnx::node::kName, name).bytes(model::onnx::node::kOp, op).take();
}

std::string in_graph(const std::string& node) { return Writer().bytes(model::onnx::graph::kNode, node).take(); }

std::string branch_around(const std::string& graph) {
  const std::string body =
      Writer().bytes(model::onnx::attribute::kName, "then").bytes(model::onnx::attribute::kGraph, graph).take();
  return in_graph(Writer().raw(node("If", "pick", "x", "picked")).bytes(model::onnx::node::kAttribute, body).str());
}

std::string weight(const std::string& name, const std::string& bytes) {
  Writer tensor;
  tensor.integer(model::onnx::tensor::kDims, bytes.size())
      .integer(model::onnx::tensor::kType, static_cast<uint64_t>(Element::Uint8));
  tensor.bytes(model::onnx::tensor::kName, name).bytes(model::onnx::tensor::kRaw, bytes);
  return Writer().bytes(model::onnx::graph::kInitializer, tensor.str()).take();
}

std::string model_of(const std::string& graph) { return Writer().bytes(model::onnx::model::kGraph, graph).take(); }

model::Skeleton skeleton_of(const std::string& model) {
  const os::ScratchFolder folder;
  const std::string path = folder.path() + "/model.onnx";
  os::write_new_file(path, model);
  return model::make_skeleton(os::open_regular_file(path).get(), path, "");
}

model::LoneNode lone(const std::string& op, const std::vector<Dims>& shapes, Element type = Element::Float32) {
  model::LoneNode result{.op = op, .opset = 17, .ir_version = 8, .outputs = {true}};
  for (const Dims& dims : shapes) result.inputs.emplace_back(model::Value{.type = type, .dims = dims});
  return result;
}

TEST(Wire, WhatIsWrittenIsRead) {
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const auto number = static_cast<uint32_t>(1 + dice.below((1U << 29U) - 1));
    const uint64_t value = dice.number();
    const std::string payload = dice.bytes(dice.below(300));
    const std::string message = Writer().integer(number, value).bytes(number, payload).take();
    model::wire::Reader reader(message);
    EXPECT_EQ(reader.next().value().value, value);
    const model::wire::Field second = reader.next().value();
    EXPECT_TRUE(second.is_bytes(number) && second.bytes == payload);
    EXPECT_FALSE(reader.next());
  }
}

TEST(Skeleton, EveryNodeGetsAUniqueNameAndKeepsItsPlace) {
  Dice dice(1);
  for (int round = 0; round < 200; ++round) {
    std::string graph;
    for (int i = 0; i < 12; ++i) {
      const Strings names{"", "a", "Neg#3", "\"", dice.bytes(2)};
      graph += in_graph(node("Neg", names[dice.below(names.size())], fmt("t{}", i), fmt("t{}", i + 1)));
    }
    const model::Graph before = model::Graph::parse(model_of(graph));
    const model::Skeleton skeleton = skeleton_of(model_of(graph));
    const model::Graph after = model::Graph::parse(skeleton.bytes);
    Strings names;
    for (size_t i = 0; i < before.nodes.size(); ++i) {
      const std::string& name = after.nodes.at(i).name;
      add_unique(names, name);
      EXPECT_EQ(after.nodes[i].inputs, before.nodes[i].inputs);
      if (before.nodes[i].name.empty()) continue;
      EXPECT_EQ(skeleton.original_names.contains(name) ? skeleton.original_names.at(name) : name, before.nodes[i].name);
    }
    EXPECT_EQ(names.size(), before.nodes.size());
  }
}

TEST(Skeleton, LargeWeightsAreReferredToWhereTheyLie) {
  const std::string large = Dice(1).bytes(100'000);
  const std::string model = model_of(weight("small", "kept") + branch_around(weight("large", large)));
  const model::Skeleton skeleton = skeleton_of(model);
  EXPECT_LT(skeleton.bytes.size(), 1000U);
  EXPECT_TRUE(skeleton.bytes.contains("kept"));
  const Writer offset = Writer()
                            .bytes(model::onnx::entry::kKey, "offset")
                            .bytes(model::onnx::entry::kValue, std::to_string(model.find(large)));
  EXPECT_TRUE(skeleton.bytes.contains(offset.str()));
}

TEST(Skeleton, NestingHasALimit) {
  std::string graph;
  for (int depth = 0; depth < model::onnx::kMostNesting; ++depth) graph = branch_around(graph);
  EXPECT_EQ(model::Graph::parse(skeleton_of(model_of(graph)).bytes).nodes.size(), size_t{model::onnx::kMostNesting});
  EXPECT_THROW(skeleton_of(model_of(branch_around(graph))), FormatError);
  EXPECT_THROW(model::Graph::parse(model_of(branch_around(graph))), FormatError);
}

TEST(Graph, ABodyReadsValuesFromOutside) {
  const model::Graph graph = model::Graph::parse(
      model_of(branch_around(in_graph(node("Abs", "inner", "a", "b"))) + in_graph(node("Neg", "", "x", "a"))));
  EXPECT_EQ(graph.nodes.at(1).subgraph, "pick/then");
  EXPECT_EQ(graph.input_of(graph.nodes[1], 0)->producer, 2U);
}

TEST(Graph, ADamagedModelIsReadOrRefusedByAllThatUsesIt) {
  const std::string model = lone("Gather", {{5, -1}, {-1}}, Element::Int64).model() +
                            model_of(weight("w", "abcd") + branch_around(in_graph(node("Conv", "c", "w", "d"))));
  expect_reads_or_refuses(model, [](const std::string& bytes) {
    const model::Graph graph = model::Graph::parse(skeleton_of(bytes).bytes);
    for (const model::Node& each : graph.nodes) {
      EXPECT_GE(model::estimate_arithmetic(graph, each).value_or(0), 0);
      EXPECT_FALSE(model::cut_out(graph, each).model().empty());
    }
    try {
      EXPECT_LE(model::make_inputs(graph, {}).tensors.size(), graph.inputs.size());
    } catch (const InputError& error) {
      EXPECT_TRUE(std::string_view(error.what()).contains("cannot generate"));
    }
  });
}

TEST(Editable, ADamagedModelIsRefusedOrWrittenAsItWasRead) {
  using namespace model::editable;
  const std::string model = lone("Gather", {{5, -1}, {-1}}, Element::Int64).model() +
                            model_of(weight("w", "abcd") + branch_around(in_graph(node("Conv", "c", "w", "d"))));
  EXPECT_EQ(parse_model(model).graph.nodes.at(1).attributes.at(0).graphs.at(0).nodes.at(0).op, "Conv");
  expect_reads_or_refuses(model, [](const std::string& bytes) {
    const std::string written = with_weights_in_place(parse_model(bytes));
    EXPECT_EQ(with_weights_in_place(parse_model(written)), written);
  });
}

TEST(Arithmetic, AMultiplyAddCountsTwo) {
  const auto estimate = [](const model::LoneNode& subject, const Dims& output) {
    model::Graph graph = model::Graph::parse(subject.model());
    graph.values[graph.nodes[0].outputs[0]].dims = output;
    return model::estimate_arithmetic(graph, graph.nodes[0]);
  };
  EXPECT_EQ(estimate(lone("MatMul", {{7, 2, 3}, {3, 5}}), {7, 2, 5}), 2 * 7 * 2 * 3 * 5);
  EXPECT_EQ(estimate(lone("Conv", {{1, 3, 8, 8}, {4, 3, 3, 3}}), {1, 4, 6, 6}), 2 * 4 * 6 * 6 * 3 * 3 * 3);
  EXPECT_EQ(estimate(lone("ReduceSum", {{10, 10}}), {1}), 100);
  EXPECT_EQ(estimate(lone("Transpose", {{10, 10}}), {10, 10}), 0);
  EXPECT_EQ(estimate(lone("MatMul", {{2, -1}, {-1, 5}}), {2, 5}), std::nullopt);
}

TEST(NodeVariants, TheSmallestChangeComesFirst) {
  model::LoneNode subject = lone("LSTM", {{1}}, Element::Float64);
  subject.attributes = {model::integer_setting("clip", 3)};
  std::vector<Reason> order;
  for (const model::NodeVariant& variant : model::variants_of(subject)) add_unique(order, variant.change.reason);
  EXPECT_EQ(order, (std::vector{Reason::Attribute, Reason::Dtype, Reason::Opset}));
  EXPECT_EQ(model::variants_of(subject)[0].change.text(), "without clip");
}

}  // namespace
}  // namespace whereran
