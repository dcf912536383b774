#include "operations/compare.hpp"

#include "cli/commands/commands.hpp"

namespace whereran::cli::inline commands {
namespace {

Status run_compare(Given<operations::CompareOptions>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files({options.session.model, options.other.value_or("")});
  options.keeps_media = output.wants_html();
  return output.deliver(unwrap(operations::compare(options, cancellable_context())));
}

}  // namespace

Subcommand compare_subcommand() {
  const auto given = std::make_shared<Given<operations::CompareOptions>>();
  operations::CompareOptions& options = given->options;
  const Flags own{
      required("MODEL", options.session.model, kModelHelp),
      flag("OTHER", " ", options.other,
           "Another export of the model. The more precise of the two is the reference, and runs on the CPU. Default: "
           "MODEL itself"),
      flag("--golden", "PATH", options.golden,
           "Use these saved outputs as the reference: a test_data_set folder, or a .npz or .npy file"),
      flag("--save", "DIR", options.save, "Write the inputs and the reference's outputs as a test_data_set"),
      flag("--as", "image|audio", options.media,
           "Add metrics for images or audio, and write PNGs or WAVs to --save's folder, or to whereran-compare",
           config::parse_name<Media>),
      flag("--sample-rate", "HZ", options.sample_rate, "For --as audio. Default: a Piper voice's own, or else 22050",
           whole_number(1000, 768'000)),
      tolerance_flag(options.session),
      flag("--top-k", "N", options.top_k, "How many of each row's largest elements should agree. Default: 5",
           whole_number(1, 1000))};
  return {"compare", "Are the outputs still good?", std::string(R"(Examples:
  whereran compare model.onnx --provider cuda --save sample
  whereran compare model_int8.onnx model.onnx --inputs sample
  whereran compare model.onnx --golden sample --tolerance 0.01
  whereran compare voice.onnx --as audio)") + kExitStatuses,
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_compare(*given); }};
}

}  // namespace whereran::cli::inline commands
