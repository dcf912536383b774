#pragma once

#include <cstdint>

#include "evidence/json/json.hpp"

/// The field numbers of onnx.proto that whereran reads or writes, by message.
namespace whereran::model::inline onnx {

namespace model {
constexpr uint32_t kIrVersion = 1, kGraph = 7, kOpset = 8, kMetadata = 14, kTraining = 20, kFunction = 25;
}
namespace opset {
constexpr uint32_t kDomain = 1, kVersion = 2;
}
namespace function {
constexpr uint32_t kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10, kDefault = 11,
                   kOverload = 13;
}
namespace graph {
constexpr uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13, kSparse = 15;
}
namespace node {
constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kOp = 4, kAttribute = 5, kDoc = 6, kDomain = 7, kOverload = 8,
                   kMetadata = 9;
}
namespace attribute {
constexpr uint32_t kName = 1, kFloat = 2, kInt = 3, kText = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8,
                   kTexts = 9, kGraphs = 11, kType = 20, kReference = 21;
constexpr uint64_t kTypeFloat = 1, kTypeInt = 2, kTypeGraph = 5, kTypeInts = 7;
}  // namespace attribute
namespace tensor {
constexpr uint32_t kDims = 1, kType = 2, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7, kName = 8, kRaw = 9,
                   kDoubles = 10, kUint64s = 11, kExternal = 13, kLocation = 14;
constexpr uint64_t kLocationExternal = 1;
}  // namespace tensor
namespace sparse {
constexpr uint32_t kValues = 1, kDims = 3;
}
namespace entry {
constexpr uint32_t kKey = 1, kValue = 2;
}
namespace value_info {
constexpr uint32_t kName = 1, kType = 2;
}
namespace type {
constexpr uint32_t kTensor = 1, kSequence = 4, kMap = 5, kOptional = 9;
constexpr uint32_t kElement = 1, kShape = 2, kMapValue = 2;
constexpr uint32_t kDim = 1;
constexpr uint32_t kDimValue = 1, kDimName = 2;
}  // namespace type

/// Subgraphs within subgraphs. Protobuf's own limit of 100 messages stops ORT at about the same depth.
constexpr int kMostNesting = 32;

}  // namespace whereran::model::inline onnx
