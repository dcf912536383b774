#include "config/values.hpp"

#include "cli/flags.hpp"
#include "fuzzing.hpp"
#include "util/error.hpp"

namespace whereran {
namespace {

TEST(Values, OptionsComeBackAsTheyWereWritten) {
  Dice dice(1);
  for (int round = 0; round < 1000; ++round) {
    Options options;
    for (size_t left = 1 + dice.below(4); left > 0; --left) {
      // TensorRT's shape profiles and OpenVINO's device lists hold commas and colons.
      options[dice.word("ab_", 5)] = dice.word("x1:/", 5) + (dice.below(2) == 0 ? "," + dice.word("x1:", 5) : "");
    }
    Strings parts;
    for (const auto& [key, value] : options) parts.push_back(fmt("{}={}", key, value));
    const ProviderChoice choice = config::parse_provider("providers", "TensorrtExecutionProvider:" + join(parts, ","));
    EXPECT_EQ(choice.id, "tensorrt");
    EXPECT_EQ(choice.options, options);
  }
}

TEST(Values, DamagedFlagsAreReadOrRefused) {
  expect_reads_or_refuses<InputError>("cuda:device_id=1,use_tf32=0", [](const auto& text) {
    EXPECT_NE(config::parse_provider("providers", text).id, "");
  });
  expect_reads_or_refuses<InputError>("1x3x224x224", [](const std::string& text) {
    for (const int64_t dim : config::parse_dims("shapes", text)) EXPECT_GE(dim, 0);
  });
}

TEST(Values, ShapesAsPeopleTypeThem) {
  for (const char* text : {"a:0=1x3", "a:0=1X3", "a:0 = 1, 3", "a:0=1×3"}) {
    std::map<std::string, Dims> shapes;
    cli::shape_flag("--shape", shapes, "").take("--shape", text);
    EXPECT_EQ(shapes.at("a:0"), (Dims{1, 3})) << text;
  }
}

}  // namespace
}  // namespace whereran
