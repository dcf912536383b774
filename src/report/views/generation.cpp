#include "report/views/bench.hpp"
#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

constexpr std::string_view kStepOnDevice = R"(def step(session, arrays, cache):
    """Returns the logits. `cache` starts as {}, and stays on the device from one step to the next.

    `arrays` are the step's other inputs, and for the first step also an empty cache. Clear `cache` before the
    session is freed, or ONNX Runtime may crash.
    """
    binding = session.io_binding()
    for name in (each.name for each in session.get_inputs()):
        if name in cache:
            binding.bind_ortvalue_input(name, cache[name])
        else:
            binding.bind_cpu_input(name, arrays[name])
    binding.bind_output("logits")
    next_inputs = []
    for name in (each.name for each in session.get_outputs()):
        past = name.replace("present.", "past_key_values.").replace("present_", "past_")
        # What attends to an encoder is computed once.
        if past != name and not (past in cache and "encoder" in past):
            binding.bind_output(name, "DEVICE")
            next_inputs.append(past)
    session.run_with_iobinding(binding)
    logits, *values = binding.get_outputs()
    cache.update(zip(next_inputs, values))
    return logits.numpy()
)";

Strings row_of(Strings first, const GenerationTimes& times, const std::string& gain) {
  first.insert(first.end(), {fine_time_text(times.first_token_ms), figure_text(times.tokens_per_second) + gain,
                             fine_time_text(times.token_p50_ms), fine_time_text(times.token_p95_ms)});
  return first;
}

std::string subject_of(const rules::Report& report, size_t session) {
  for (const rules::PipelineReport& pipeline : report.pipelines) {
    if (std::ranges::contains(pipeline.parts, session, &PipelinePart::session)) return pipeline.label.value_or("");
  }
  return report.sessions.at(session).label.value_or("");
}

}  // namespace

Answer generation_answer(const rules::Report& report) {
  const Generation& first = report.generations.at(0);
  const rules::SessionReport& session = report.sessions.at(first.session);
  const bool has_several = !subject_of(report, first.session).empty();
  const auto has_bound = [](const Generation& generation) { return generation.cache_on_device.has_value(); };
  const auto bound = std::ranges::find_if(report.generations, has_bound);
  Answer answer{"GENERATION", Tone::Plain, session.model,
                fmt("{}, each the likeliest, {}", counted(static_cast<uint64_t>(first.new_tokens), "token"),
                    has_several ? "side by side" : fmt("{} ({})", place_text(session), name_of(session.verdict)))};
  const auto cells = [&](std::string subject, std::string prompt, std::string batch, std::string cache) {
    Strings row{std::move(prompt), std::move(batch)};
    if (has_several) row.insert(row.begin(), std::move(subject));
    if (bound != report.generations.end()) row.push_back(std::move(cache));
    return row;
  };
  Table table{.header = cells("model", "prompt", "batch", "cache on")};
  table.header.insert(table.header.end(), {"first token", "tokens a second", "token p50", "token p95"});
  for (const Generation& each : report.generations) {
    const auto load = [&](const char* place) {
      return cells(subject_of(report, each.session), count_text(static_cast<uint64_t>(each.prompt_tokens)),
                   count_text(static_cast<uint64_t>(each.batch)), place);
    };
    table.rows.push_back(row_of(load("host"), each, ""));
    if (const auto& times = each.cache_on_device)
      table.rows.push_back(
          row_of(load("device"), *times, fmt(" ({:.2f}x)", times->tokens_per_second / each.tokens_per_second)));
    if (each.cache_on_device_obstacle)
      add_unique(answer.rows, {"cache", "not timed on the device: " + *each.cache_on_device_obstacle});
  }
  answer.tables = {std::move(table)};
  if (first.encoder_ms && !has_several)
    answer.rows.push_back({"encoder", fine_time_text(*first.encoder_ms) + " of the first row's first token"});
  const Generation largest = std::ranges::max(report.generations, {}, &Generation::cache_bytes);
  answer.rows.push_back({"cache", fmt("up to {} after the last token", rules::size_text(largest.cache_bytes))});
  const Generation fewest = std::ranges::min(report.generations, {}, &Generation::rounds);
  answer.rows.push_back({"rounds", fewest.rounds < 3 ? fmt("only {}, so the figures are rough", fewest.rounds)
                                                     : fmt("each figure comes from at least {}", fewest.rounds)});
  if (bound != report.generations.end()) {
    answer.listings = {{"Python: one step, with the cache kept on the device",
                        replace_all(std::string(kStepOnDevice), "DEVICE", bound->cache_device.value_or("cuda"))}};
  }
  return answer;
}

}  // namespace whereran::report::inline views
