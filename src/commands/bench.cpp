#include "runtime/bench.hpp"

#include "commands/arguments.hpp"
#include "commands/config.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "measure/load.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr size_t kMostShapeSets = 64;
constexpr size_t kMostSubjects = 16;
constexpr size_t kMostLoads = 32;

Strings listed(const Strings& lists) {
  Strings items;
  for (const auto& list : lists) {
    for (const auto& item : list.empty() ? Strings{""} : split(list, ',')) items.push_back(item);
  }
  return items;
}

/// The first value of each name makes the first set, the second the second, and so on. One that has one value keeps it.
std::vector<InputRequest> parse_shape_sets(SessionFlags flags) {
  std::array<std::map<std::string, Strings>, 2> by_name;
  for (const auto& text : std::exchange(flags.shapes, {}))
    by_name[0][std::string(trim(text.substr(0, text.rfind('='))))].push_back(text);
  for (const auto& text : std::exchange(flags.dims, {})) {
    const std::string name = text.substr(0, text.rfind('=') + 1);
    for (const auto& size : listed({text.substr(name.size())})) by_name[1][name].push_back(name + size);
  }
  size_t count = 1;
  for (const auto& values : by_name) {
    for (const auto& [name, texts] : values) {
      if (count > 1 && texts.size() > 1 && texts.size() != count) {
        throw InputError(fmt("--shape and --dim give {} values for one name, and {} for another", count, texts.size()),
                         "they are cycled together, so give each name one value, or the same number");
      }
      count = std::max(count, texts.size());
    }
  }
  if (count > kMostShapeSets)
    throw InputError(fmt("--shape and --dim give {} sets of shapes, and the limit is {}", count, kMostShapeSets));
  std::vector<InputRequest> sets;
  for (size_t set = 0; set < count; ++set) {
    SessionFlags own = flags;
    for (const auto& [name, texts] : by_name[0]) own.shapes.push_back(texts[set % texts.size()]);
    for (const auto& [name, texts] : by_name[1]) own.dims.push_back(texts[set % texts.size()]);
    const InputRequest inputs = parse_request(own).inputs;
    const auto is_same = [&](const InputRequest& other) {
      return other.shapes == inputs.shapes && other.dims == inputs.dims;
    };
    if (std::ranges::none_of(sets, is_same)) sets.push_back(inputs);
  }
  return sets;
}

BenchPlan parse_plan(const BenchFlags& flags, const SessionFlags& session) {
  constexpr int64_t kMostThreads = 256;
  constexpr double kHour = 3600;
  BenchPlan plan;
  if (!flags.concurrencies.empty()) plan.concurrencies.clear();
  for (const auto& text : listed(flags.concurrencies))
    add_unique(plan.concurrencies, static_cast<int>(parse_whole_number("--concurrency", text, 1, kMostThreads)));
  for (const auto& text : listed(flags.rates)) add_unique(plan.rates, parse_number("--rate", text, 0.01, 1e6));
  if (plan.concurrencies.size() * std::max<size_t>(plan.rates.size(), 1) > kMostLoads)
    throw InputError(fmt("--concurrency and --rate give more than {} loads", kMostLoads));
  if (session.runs && flags.duration) throw InputError("give --runs or --duration, and not both");
  if (session.runs) plan.runs = static_cast<uint64_t>(parse_whole_number("--runs", *session.runs, 1, kMostArrivals));
  if (flags.duration) plan.seconds = parse_duration("--duration", *flags.duration, kHour);
  if (flags.cold_starts)
    plan.cold_starts = static_cast<int>(parse_whole_number("--cold-starts", *flags.cold_starts, 1, 100));
  if (flags.price_per_hour) plan.price_per_hour = parse_number("--price-per-hour", *flags.price_per_hour, 0, 1e9);
  for (const double rate : plan.rates) {
    if (rate * plan.seconds.value_or(0) > kMostArrivals)
      throw InputError(fmt("--rate and --duration ask for more than {} arrivals", count_text(kMostArrivals)),
                       "shorten --duration");
  }
  return plan;
}

}  // namespace

Status run_bench(const BenchFlags& given, const SessionFlags& given_session, const ReportFlags& given_flags) {
  auto [bench, session, flags] = std::tuple(given, given_session, given_flags);
  if (session.config) {
    if (bench.models.size() > 1) throw InputError("--config gives the settings of one model, and several are named");
    if (!bench.models.empty()) session.model = bench.models[0];
    if (const auto steps = take_from_config(session, flags); steps && !bench.steps)
      bench.steps = std::to_string(*steps);
    bench.models = {session.model};
  }
  if (bench.models.empty()) throw InputError("MODEL is required", "see `whereran bench --help`");
  BenchPlan plan = parse_plan(bench, session);
  SessionFlags own = session;
  // For the check that comes first.
  own.runs = "1";
  const std::vector<InputRequest> shapes = parse_shape_sets(own);
  plan.seed = shapes[0].seed;
  own.shapes.clear();
  own.dims.clear();
  std::vector<Strings> orders{session.providers};
  for (const auto& text : bench.rivals) orders.push_back(text.empty() ? Strings{""} : split(text, '+'));
  if (bench.models.size() * orders.size() * std::max<size_t>(session.runtimes.size(), 1) > kMostSubjects)
    throw InputError(fmt("the models, providers and runtimes make more than {} to time side by side", kMostSubjects));
  const auto steps = bench.steps.transform(
      [](const auto& text) { return static_cast<int>(parse_whole_number("--steps", text, 1, 10'000)); });
  std::vector<Target> targets;
  for (const auto& model : bench.models) {
    for (const Strings& providers : orders) {
      std::tie(own.model, own.providers) = std::tie(model, providers);
      // What was built for one provider is nothing to another.
      own.prebuilt = &providers == orders.data() ? session.prebuilt : std::nullopt;
      targets.push_back(read_target(parse_request(own), shapes, steps));
    }
  }
  auto [evidence, subjects] = collect(targets, session, flags);
  Progress progress;
  run_benches(subjects, plan, evidence, [&](const std::string& text) { progress.show(text); });
  progress.show("");
  return conclude(Command::Bench, std::move(evidence), flags);
}

}  // namespace whereran
