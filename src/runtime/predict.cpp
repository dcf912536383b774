#include "runtime/predict.hpp"

#include "catalog/providers.hpp"
#include "host/file_facts.hpp"
#include "runtime/channel.hpp"
#include "runtime/probes.hpp"
#include "runtime/startup.hpp"
#include "standin/functions.hpp"
#include "standin/standins.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

/// The long way, for a model that does not simply load: as an application would, with each error put down to its cause.
std::optional<Survey> survey_after_trouble(Workshop& shop) {
  shop.seen.attempts.clear();
  auto application = start_as_application(shop);
  if (!application) return std::nullopt;
  shop.learn_inputs(*application->session);
  application.reset();
  return survey_placement(shop, {}, 0);
}

}  // namespace

void predict(Workshop& shop) {
  Observations& seen = shop.seen;
  channel::send_step(Step::LoadingProvider);
  const std::string provider = fmt("{}/{}", parent_folder(shop.ort.info().path), find_provider(kPredictable)->library);
  if (has(shop.ort.info().built_in, kPredictable) && is_file(provider)) {
    standin::load_for(provider, shop.request.sm.value_or(standin::Device{}.sm));
    if (shop.request.sm) seen.gpu_code = live_files().gpu_code(provider);
  }
  load_providers(shop);
  std::optional<Survey> survey = survey_without_a_run(shop);
  if (survey) seen.timing.load_ms = 0;
  if (!survey) survey = survey_after_trouble(shop);

  const Strings refused = standin::refused_calls();
  if (!refused.empty()) {
    seen.gaps.push_back(fmt("the provider called {}, which the stand-ins cannot answer", join(refused)));
    // On a GPU it may well have loaded, so this is no fallback.
    seen.standins_fell_short = shop.accelerators().empty();
  }
  channel::send(seen);
  if (!survey || seen.standins_fell_short) return;
  take_shapes_from_cpu_run(shop, *survey);
  probe_cpu_nodes(shop, *survey);
}

}  // namespace whereran
