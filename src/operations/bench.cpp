#include "operations/bench.hpp"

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
  if (plan.runs && plan.seconds) throw InputError("give <<runs>> or <<duration>>, and not both");
  if (std::ranges::any_of(plan.rates,
                          [&](double rate) { return rate * plan.seconds.value_or(0) > measure::kMostArrivals; }))
    throw InputError(fmt("<<rate>> and <<duration>> ask for more than {} arrivals", count_text(measure::kMostArrivals)),
                     "shorten <<duration>>");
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
      targets.push_back(read_target(spec, {.runs = 1}, {shapes.begin() + 1, shapes.end()}, options.steps));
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
    return conclude(Command::Bench, client::run_benches(subjects, plan, checked, context),
                    policy_of(options.allowances));
  });
}

}  // namespace whereran::operations
