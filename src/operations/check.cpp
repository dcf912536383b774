#include "operations/check.hpp"

namespace whereran::operations {
namespace {

std::string why_not_predicted(const Provider& provider) {
  if (provider.proof == Proof::CudaContext)
    return "TensorRT's own parser and builder choose its nodes, and they need a GPU";
  if (provider.proof == Proof::IsCpu) return "it needs no GPU, so it can be measured";
  if (provider.style == Style::Compiles) return "its compiler chooses its nodes, for the device that it finds";
  if (provider.proof == Proof::VulkanAdapter)
    return "it can be measured with no GPU, on a software Vulkan driver such as lavapipe";
  return "whereran has stand-ins only for CUDA's libraries";
}

void require_predictable(const CheckOptions& options, const std::vector<ProviderChoice>& providers) {
  const config::SessionOptions& session = options.session;
  if (session.prebuilt) throw InputError("<<prebuilt>>: give a folder that prebuild wrote, and no <<predict>>");
  if (options.runs || session.tolerance || !session.provider_libraries.empty() || session.preload > Preload::None)
    throw InputError(
        "<<predict>> runs nothing and loads no CUDA library or plugin, so it takes no <<runs>>, <<tolerance>>, "
        "<<preload>> or <<provider_libraries>>");
  const bool has_cuda = std::ranges::contains(providers, kPredictable, &ProviderChoice::id);
  for (const ProviderChoice& choice : providers) {
    if (choice.id == kPredictable || (choice.id == kCpu && has_cuda)) continue;
    throw InputError(fmt("<<predict>>: {} cannot be predicted: {}", choice.id, why_not_predicted(choice.descriptor())),
                     "predict with `<<providers>> cuda` alone, or leave out <<predict>>");
  }
}

}  // namespace

Target target_of(const CheckOptions& options) {
  SessionSpec spec = config::spec_of(options.session);
  if (options.sm && !options.predict)
    throw InputError("<<sm>> describes a GPU that is not in this machine, so it needs <<predict>>");
  if (options.predict && spec.providers.empty()) spec.providers = {{std::string(kPredictable)}};
  if (options.predict) require_predictable(options, spec.providers);
  return read_target(spec, {.runs = options.runs, .predicts = options.predict, .sm = options.sm});
}

Result<rules::Report> check(const CheckOptions& options, const os::Context& context) {
  return perform(context, [&] {
    return conclude(Command::Check, check_targets({target_of(options)}, options.session, context).evidence,
                    policy_of(options.allowances, {.notes_fusion = options.notes_fusion}));
  });
}

}  // namespace whereran::operations
