#include "operations/bench.hpp"

#include "client/timing/generation.hpp"
#include "model/tensors/data_set.hpp"
#include "operations/targets.hpp"
#include "util/units.hpp"

namespace whereran::operations {
namespace {

constexpr size_t kMostShapeSets = 64;
constexpr size_t kMostSubjects = 16;
constexpr size_t kMostLoads = 32;

/// The first value of each name makes the first set, the second the second, and so on. One that has one value keeps it.
std::vector<InputRequest> shape_sets_of(const BenchOptions& options) {
  size_t count = 1;
  const auto take_count = [&](size_t values) {
    if (count > 1 && values > 1 && values != count) {
      throw InputError(fmt("<<shapes>> and <<dims>> give {} values for one name, and {} for another", count, values),
                       "they are cycled together, so give each name one value, or the same number");
    }
    count = std::max(count, values);
  };
  for (const auto& [name, values] : options.shapes) take_count(values.size());
  for (const auto& [name, values] : options.dims) take_count(values.size());
  if (count > kMostShapeSets)
    throw InputError(fmt("<<shapes>> and <<dims>> give {} sets of shapes, and the limit is {}", count, kMostShapeSets));
  std::vector<InputRequest> sets;
  InputRequest inputs = config::spec_of(options.session).inputs;
  for (size_t set = 0; set < count; ++set) {
    for (const auto& [name, values] : options.shapes) inputs.shapes[name] = values.at(values.size() > 1 ? set : 0);
    for (const auto& [name, values] : options.dims) inputs.dims[name] = values.at(values.size() > 1 ? set : 0);
    const auto is_same = [&](const InputRequest& other) {
      return other.shapes == inputs.shapes && other.dims == inputs.dims;
    };
    if (std::ranges::none_of(sets, is_same)) sets.push_back(inputs);
  }
  return sets;
}

void require_sound_plan(const client::BenchPlan& plan) {
  if (plan.concurrencies.size() * std::max<size_t>(plan.rates.size(), 1) > kMostLoads)
    throw InputError(fmt("<<concurrency>> and <<rate>> give more than {} loads", kMostLoads));
  const GenerationPlan& generation = plan.generation;
  if (generation.tokens == 0 && (!generation.prompt_lengths.empty() || !generation.batches.empty()))
    throw InputError("<<prompt_tokens>> and <<batch>> need <<generate>>", "for other models, give sizes with <<dims>>");
  if (generation.tokens > 0 &&
      (plan.concurrencies != std::vector{1} || !plan.rates.empty() || plan.cold_starts || plan.price_per_hour))
    throw InputError(
        "<<generate>> times one loop, so it takes no <<concurrency>>, <<rate>>, <<cold_starts>> or <<price_per_hour>>");
  if (generation.prompt_lengths.size() * generation.batches.size() > kMostLoads)
    throw InputError(fmt("<<prompt_tokens>> and <<batch>> give more than {} loads", kMostLoads));
  if (plan.runs && plan.seconds) throw InputError("give <<runs>> or <<duration>>, and not both");
  if (std::ranges::any_of(plan.rates,
                          [&](double rate) { return rate * plan.seconds.value_or(0) > measure::kMostArrivals; }))
    throw InputError(fmt("<<rate>> and <<duration>> ask for more than {} arrivals", count_text(measure::kMostArrivals)),
                     "shorten <<duration>>");
}

/// The data sets in a folder of them are cycled through. A pipeline's pass is timed on the first of each part.
size_t most_data_sets(const SessionSpec& spec) {
  size_t most = 1;
  for (const auto& file : os::is_folder(spec.model) ? Strings{} : spec.inputs.files)
    most = std::max(most, model::data_sets_for(file, spec.model, "<<inputs>>").size());
  return std::min(most, kMostShapeSets);
}

std::vector<Target> targets_to_time(const BenchOptions& options) {
  const std::vector<InputRequest> shapes = shape_sets_of(options);
  if (options.models.size() * (options.rivals.size() + 1) * std::max<size_t>(options.session.runtimes.size(), 1) >
      kMostSubjects)
    throw InputError(fmt("the models, providers and runtimes make more than {} to time side by side", kMostSubjects));
  std::vector<Target> targets;
  for (const auto& model : options.models) {
    config::SessionOptions own = options.session;
    own.model = model;
    for (size_t rival = 0; rival <= options.rivals.size(); ++rival) {
      // What was built for one provider is nothing to another.
      if (rival > 0) std::tie(own.providers, own.prebuilt) = std::tie(options.rivals[rival - 1], std::nullopt);
      SessionSpec spec = config::spec_of(own);
      spec.inputs = shapes[0];
      if (options.plan.generation.tokens > 0) {
        if (shapes.size() > 1 || options.steps)
          throw InputError("<<generate>> takes one size for each name in <<shapes>> and <<dims>>, and no <<steps>>",
                           "give several sizes with <<prompt_tokens>> and <<batch>>");
        targets.push_back(read_generating_target(spec, {.runs = 1}));
        continue;
      }
      std::vector<InputRequest> more{shapes.begin() + 1, shapes.end()};
      if (more.empty()) more.assign(most_data_sets(spec) - 1, shapes[0]);
      targets.push_back(read_target(spec, {.runs = 1}, std::move(more), options.steps));
    }
  }
  return targets;
}

}  // namespace

Result<rules::Report> bench(const BenchOptions& options, const os::Context& context) {
  return perform(context, [&] {
    require_sound_plan(options.plan);
    const auto [checked, subjects] = check_targets(targets_to_time(options), options.session, context);
    client::BenchPlan plan = options.plan;
    plan.seed = options.session.seed.value_or(0);
    if (plan.generation.tokens == 0)
      return conclude(Command::Bench, client::run_benches(subjects, plan, checked, context),
                      policy_of(options.allowances));
    const Evidence evidence = client::run_generations(subjects, plan, checked, context);
    rules::Report report = conclude(Command::Bench, evidence, policy_of(options.allowances));
    // The caller gets its own tokens back, although the evidence keeps none that follow from its inputs.
    for (size_t i = 0; i < report.generations.size(); ++i)
      report.generations[i].tokens = evidence.generations[i].tokens;
    return report;
  });
}

}  // namespace whereran::operations
