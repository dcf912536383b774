#include <gtest/gtest.h>

#include "model/edit/lone_node.hpp"
#include "model/onnx/wire.hpp"
#include "operations/check.hpp"
#include "operations/gate.hpp"
#include "os/file.hpp"

namespace whereran {
namespace {

/// The operations as a library: typed options in, a report or an error out. The runtime is the toolchain's CPU build.
class Operations : public testing::Test {
 protected:
  void SetUp() override { os::write_new_file(session_.model, model::trivial_model()); }

  [[nodiscard]] std::string path(const char* name) const { return folder_.path() + "/" + name; }

  os::ScratchFolder folder_;
  config::SessionOptions session_{{.runtimes = {CPU_RUNTIME}, .providers = {{"cpu"}}}, path("model.onnx")};
  os::Context context_{WHERERAN_EXECUTABLE};
};

TEST_F(Operations, CheckGivesAReportAndSaysWhatItIsDoing) {
  Strings progress;
  context_.on_progress = [&](const std::string& text) { progress.push_back(text); };
  const operations::Result<rules::Report> report = operations::check({.session = session_, .runs = 3}, context_);
  ASSERT_TRUE(report) << report.error().message;
  EXPECT_EQ(report->status, Status::Passed);
  EXPECT_EQ(report->sessions.at(0).verdict, rules::Verdict::Cpu);
  EXPECT_EQ(report->sessions.at(0).timing.runs, 3);
  EXPECT_TRUE(has(progress, "running the model..."));
  EXPECT_EQ(progress.back(), "");
}

TEST_F(Operations, CheckFailsAProviderThatTheRuntimeLacks) {
  session_.providers = {{"cuda"}};
  const rules::Report report = operations::check({.session = session_}, context_).value();
  EXPECT_EQ(report.status, Status::Failed);
  EXPECT_EQ(report.sessions.at(0).verdict, rules::Verdict::Fallback);
}

TEST_F(Operations, AnErrorNamesTheOptionAndNoFlag) {
  session_.providers = {{"cudda"}};
  const Error error = operations::check({.session = session_}, context_).error();
  EXPECT_EQ(error.kind, ErrorKind::BadInput);
  EXPECT_EQ(error.spelled().message, "providers: there is no provider \"cudda\"");
  EXPECT_EQ(error.help, "did you mean cuda?");
}

TEST_F(Operations, CancellingACheckEndsItWithNoPass) {
  os::Cancellation cancellation;
  context_.cancellation = &cancellation;
  context_.on_progress = [&](const std::string& text) {
    if (text == "running the model...") cancellation.cancel();
  };
  const rules::Report report = operations::check({.session = session_, .runs = 1'000'000}, context_).value();
  EXPECT_EQ(report.status, Status::Undecided);
  EXPECT_EQ(report.evidence.sessions.at(0).ending.end, End::Interrupted);
  EXPECT_EQ(operations::check({.session = session_}, context_).error().kind, ErrorKind::Cancelled);
}

TEST_F(Operations, GateAdmitsWhatWasLockedAndRefusesAChangedModel) {
  const std::string config = path("whereran.toml");
  const operations::Result<operations::LockResult> locked =
      operations::lock({config, {session_.model}, session_}, context_);
  ASSERT_TRUE(locked) << locked.error().message;
  EXPECT_TRUE(locked->wrote_config);
  const operations::GateResult admitted = operations::gate({config}, context_).value();
  EXPECT_EQ(admitted.report.status, Status::Passed);
  EXPECT_EQ(admitted.watch.listed.at(0).model.name, "model.onnx");

  constexpr uint32_t kDocString = 6;
  os::write_atomically(session_.model,
                       model::trivial_model() + model::wire::Writer().bytes(kDocString, "another export").take());
  const operations::GateResult refused = operations::gate({config}, context_).value();
  EXPECT_EQ(refused.report.status, Status::Failed);
  EXPECT_TRUE(std::ranges::contains(refused.report.findings, Code::LockDrift, &rules::Finding::code));
  EXPECT_TRUE(refused.watch.listed.empty());
}

}  // namespace
}  // namespace whereran
