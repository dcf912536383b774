#include "report/views/bench.hpp"

#include <functional>

#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

using rules::size_text;

constexpr size_t kMostColumns = 3;

struct Column {
  std::string name;
  std::vector<rules::Fact> cells;
};

/// Rows come in the order of the columns' cells. One that no column has is left out.
void add_tables(const std::string& corner, const std::vector<Column>& columns, std::vector<Table>& tables) {
  for (size_t first = 0; first < columns.size(); first += kMostColumns) {
    const auto some = std::span(columns).subspan(first, std::min(kMostColumns, columns.size() - first));
    Table table{.header = {corner}};
    for (const Column& column : some) {
      table.header.push_back(column.name);
      for (const rules::Fact& cell : column.cells) {
        auto row = std::ranges::find_if(table.rows, [&](const Strings& other) { return other[0] == cell.label; });
        if (row == table.rows.end()) row = table.rows.insert(row, Strings(some.size() + 1));
        row->front() = cell.label;
        (*row)[table.header.size() - 1] = cell.text;
      }
    }
    std::erase_if(table.rows, [](const Strings& row) {
      return std::all_of(row.begin() + 1, row.end(), std::mem_fn(&std::string::empty));
    });
    tables.push_back(std::move(table));
  }
}

std::string percentile_text(const Estimate& estimate, int runs_needed) {
  const std::string value = fine_time_text(estimate.value);
  if (!estimate.low || !estimate.high) return fmt("{} (needs {} runs)", value, runs_needed);
  const double scale = value.ends_with("µs") ? 1e3 : (value.ends_with("ms") ? 1 : 1e-3);
  const auto bound = [&](double milliseconds) { return figure_text(milliseconds * scale); };
  return fmt("{} ({} to {})", value, bound(*estimate.low), bound(*estimate.high));
}

std::string ratio_text(const Estimate& ratio) {
  if (!ratio.low || !ratio.high) return figure_text(ratio.value) + "x (needs 8 rounds)";
  return fmt("{}x ({} to {})", figure_text(ratio.value), figure_text(*ratio.low), figure_text(*ratio.high));
}

void add_gpu_cells(const Level& level, std::vector<rules::Fact>& cells) {
  const bool has_gpu = !level.gpus.empty();
  const GpuUse gpu = has_gpu ? level.gpus[0] : GpuUse{};
  const auto add = [&](const char* label, const auto& value, auto text_of) {
    cells.push_back({label, value ? text_of(*value) : std::string(has_gpu ? "unavailable" : "")});
  };
  const auto scope = [](bool is_device_wide) { return is_device_wide ? " (device-wide)" : ""; };
  add("GPU duty cycle", gpu.duty_cycle,
      [&](double share) { return share_text(share) + scope(gpu.duty_cycle_is_device_wide); });
  add("GPU memory peak", gpu.peak_memory_bytes,
      [&](uint64_t bytes) { return size_text(bytes) + scope(gpu.memory_is_device_wide); });
  add("GPU headroom", gpu.headroom_bytes,
      [&](uint64_t bytes) { return fmt("{} of {}", size_text(bytes), size_text(gpu.total_memory_bytes.value_or(0))); });
  add("GPU clock", gpu.clock_mhz, [&](double clock) {
    return fmt("{}{} MHz", figure_text(clock), gpu.top_clock_mhz ? " of " + figure_text(*gpu.top_clock_mhz) : "");
  });
  add("GPU power", gpu.power_watts, [&](double watts) { return fmt("{:.0f} W{}", watts, scope(true)); });
}

std::vector<rules::Fact> level_cells(const Level& level) {
  const Latency& latency = level.latency;
  std::vector<rules::Fact> cells{{"time relative to the first column", level.ratio ? ratio_text(*level.ratio) : ""},
                                 {"p50", percentile_text(latency.p50_ms, 8)},
                                 {"p90", percentile_text(latency.p90_ms, 44)},
                                 {"p95", percentile_text(latency.p95_ms, 90)},
                                 {"p99", percentile_text(latency.p99_ms, 459)}};
  for (const ShapeLatency& shape : level.by_shape) {
    if (shape.latency.runs > 0 && !shape.shapes.empty())
      cells.push_back(
          {"p50 at " + shape.shapes.substr(0, shape.shapes.find(", ")), percentile_text(shape.latency.p50_ms, 8)});
  }
  const bool is_batched = std::abs(level.items_per_second - level.runs_per_second) > 1e-6 * level.runs_per_second;
  cells.push_back({"runs", count_text(latency.runs)});
  cells.push_back({"warm-up", level.warm_up_runs
                                  ? counted(*level.warm_up_runs, "run")
                                  : fmt("{}, and still not steady", counted(level.discarded_runs, "run"))});
  cells.push_back({"runs per second", figure_text(level.runs_per_second)});
  cells.push_back({"items per second", is_batched ? figure_text(level.items_per_second) : ""});
  cells.push_back({"CPU", fmt("{:.1f} cores", level.cpu_cores)});
  add_gpu_cells(level, cells);
  const Price price = level.price.value_or(Price{});
  cells.push_back({"cost of 1,000 runs", level.price ? figure_text(price.per_1000_runs) : ""});
  cells.push_back({"of which idle GPU", price.idle_per_1000_runs.transform(figure_text).value_or("")});
  return cells;
}

std::string memory_text(const Bench& bench) {
  Strings parts;
  if (bench.peak_rss_bytes) parts.push_back("peak RSS " + size_text(*bench.peak_rss_bytes));
  if (const auto& arena = bench.arena)
    parts.push_back(fmt("the {} arena peaked at {} of {}", arena->device, size_text(arena->peak_bytes),
                        size_text(arena->reserved_bytes)));
  if (bench.unavailable.contains("arena")) parts.emplace_back("no arena statistics");
  return parts.empty() ? "unavailable" : join(parts, "; ");
}

std::string copies_cell(const Split& split) {
  if (split.copies_ms == 0) return "too short to measure";
  return fmt("{} ({})", fine_time_text(split.copies_ms), share_text(split.copies_ms / split.host_to_host_ms));
}

std::vector<rules::Fact> lone_rows(const Bench& bench) {
  const ColdStart& cold = bench.cold_start;
  std::vector<rules::Fact> rows{
      {"cold start", fmt("{}: runtime {}, session {}, first run {} ({})", time_text(cold.total_ms),
                         time_text(cold.runtime_ms), time_text(cold.session_ms), time_text(cold.first_run_ms),
                         cold.processes > 1 ? fmt("medians of {} processes", cold.processes) : "1 process")}};
  if (const auto& split = bench.split) {
    rows.push_back({"copies", fmt("{} for {} in and out; compute {}", copies_cell(*split),
                                  size_text(split->copied_bytes), fine_time_text(split->compute_ms))});
  }
  if (bench.unavailable.contains("copies"))
    rows.push_back({"copies", "not timed separately: " + bench.unavailable.at("copies")});
  rows.push_back({"memory", memory_text(bench)});
  if (bench.unavailable.contains("gpu")) rows.push_back({"GPU", "no figures: " + bench.unavailable.at("gpu")});
  return rows;
}

std::vector<rules::Fact> session_cells(const Bench& bench) {
  const ColdStart& cold = bench.cold_start;
  return {{"runtime load", cold.runtime_ms > 0 ? time_text(cold.runtime_ms) : ""},
          {"session", time_text(cold.session_ms)},
          {"first run", time_text(cold.first_run_ms)},
          {"copies", bench.split ? copies_cell(*bench.split)
                                 : (bench.unavailable.contains("copies") ? "not timed separately" : "")},
          {"arena peak", bench.arena ? size_text(bench.arena->peak_bytes) : ""},
          {"peak RSS", bench.peak_rss_bytes ? size_text(*bench.peak_rss_bytes) : ""}};
}

}  // namespace

std::string place_text(const rules::SessionReport& session) {
  if (session.placement == rules::Placement::None || session.hardware == rules::Hardware::Software) return "on the CPU";
  if (session.hardware == rules::Hardware::Unknown || session.placement == rules::Placement::Unknown)
    return "on a device that is not proved";
  return fmt("{}on {}", session.placement == rules::Placement::Partial ? "partly " : "",
             session.device.name.value_or("its device"));
}

Answer times_answer(const std::vector<Timed>& timed) {
  const rules::SessionReport& first = *timed[0].session;
  Answer answer{"TIMES", Tone::Plain, first.model, "side by side, with 99% intervals"};
  if (timed.size() == 1) {
    answer.sentence = fmt("{} ({}), with 99% intervals", place_text(first), name_of(first.verdict));
    answer.rows = lone_rows(*first.bench);
    std::vector<Column> columns;
    for (const Level& level : first.bench->levels) columns.push_back({rules::load_text(level), level_cells(level)});
    add_tables("", columns, answer.tables);
    return answer;
  }
  for (size_t index = 0;; ++index) {
    std::vector<Column> columns;
    std::string load;
    for (const auto& [name, session] : timed) {
      if (index >= session->bench->levels.size()) continue;
      load = rules::load_text(session->bench->levels[index]);
      std::vector<rules::Fact>& cells = columns.emplace_back(name, level_cells(session->bench->levels[index])).cells;
      cells.insert(cells.begin(), {"verdict", std::string(name_of(session->verdict))});
      if (index == 0) std::ranges::copy(session_cells(*session->bench), std::back_inserter(cells));
    }
    if (columns.empty()) break;
    add_tables(load, columns, answer.tables);
  }
  for (const auto& [name, session] : timed) {
    const Options& unavailable = session->bench->unavailable;
    if (unavailable.contains("gpu") && session->hardware == rules::Hardware::Real)
      add_unique(answer.rows, {"GPU", "no figures: " + unavailable.at("gpu")});
  }
  return answer;
}

Answer pass_answer(const rules::PipelineReport& pipeline, const std::vector<Timed>& timed) {
  Answer answer = times_answer(timed);
  answer.subject = pipeline.folder;
  answer.sentence = "of each part, with 99% intervals";
  if (!pipeline.pass) return answer;
  const PassTime& pass = *pipeline.pass;
  Strings terms;
  for (const PipelinePart& part : pipeline.parts) {
    if (part.runs == 0 || terms.size() == pass.run_ms.size()) continue;
    terms.push_back(fmt("{}{} {}", part.runs > 1 ? fmt("{} x ", part.runs) : "", part.name,
                        fine_time_text(pass.run_ms[terms.size()])));
  }
  const auto images = static_cast<uint64_t>(pipeline.batch.value_or(1));
  answer.sentence =
      fmt("{} in {} ({}), once it is loaded", pipeline.family ? counted(images, "image") : "one run of each part",
          fine_time_text(pass.total_ms), name_of(pipeline.verdict));
  std::vector<rules::Fact> rows{
      {"sum of", join(terms, " + ")},
      {"part switching", fine_time_text(pass.switching_ms) + " more, with every part kept loaded"},
      {"loading", time_text(pass.loading_ms) + " in a fresh process, with each part's first run"}};
  if (pass.ratio)
    rows.push_back(
        {"relative time", ratio_text(*pass.ratio) + " the first pipeline's time, not counting part switching"});
  answer.rows.insert(answer.rows.begin(), rows.begin(), rows.end());
  return answer;
}

}  // namespace whereran::report::inline views
