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
  if (options.runs > 0 || session.tolerance || !session.provider_libraries.empty() || session.preload > Preload::None)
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

std::vector<Target> targets_of(const CheckOptions& options) {
  SessionSpec spec = config::spec_of(options.session);
  if (!options.sms.empty() && !options.predict)
    throw InputError("<<sm>> describes a GPU that is not in this machine, so it needs <<predict>>");
  if (options.predict && spec.providers.empty()) spec.providers = {{std::string(kPredictable)}};
  if (options.predict) require_predictable(options, spec.providers);
  std::vector<Target> targets;
  for (size_t i = 0; i < std::max<size_t>(options.sms.size(), 1); ++i) {
    const auto sm = options.sms.empty() ? std::nullopt : std::optional(options.sms[i]);
    targets.push_back(read_target(
        spec, {.runs = options.predict ? std::nullopt : options.runs, .predicts = options.predict, .sm = sm}));
  }
  return targets;
}

Result<rules::Report> check(const CheckOptions& options, const os::Context& context) {
  return perform(context, [&] {
    return conclude(Command::Check, check_targets(targets_of(options), options.session, context).evidence,
                    policy_of(options.allowances, {.notes_fusion = options.notes_fusion}));
  });
}

}  // namespace whereran::operations
