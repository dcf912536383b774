#include <set>

#include "report/formats/formats.hpp"
#include "report/html/parts.hpp"
#include "report/views/view.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline formats {
namespace {

constexpr size_t kMostRows = 500;
constexpr size_t kMostSessions = 32;

/// What stands between backticks is something to type.
std::string with_code(const std::string& text) {
  std::string escaped = escape_markup(text);
  const Strings parts = split(escaped, '`');
  if (parts.size() % 2 == 0) return escaped;
  std::string html;
  for (size_t i = 0; i < parts.size(); ++i) html += i % 2 == 0 ? parts[i] : "<code>" + parts[i] + "</code>";
  return html;
}

std::string fact_list(const std::vector<rules::Fact>& facts) {
  std::string html = "<dl>\n";
  for (const rules::Fact& fact : facts)
    html += fmt("<dt>{}</dt><dd>{}</dd>\n", escape_markup(fact.label),
                fact.label == "help" ? with_code(fact.text) : escape_markup(fact.text));
  return html + "</dl>\n";
}

std::string table_row(const Strings& cells, std::string_view tag) {
  std::string html = "<tr>";
  for (const auto& cell : cells) html += fmt("<{0}>{1}</{0}>", tag, escape_markup(cell));
  return html + "</tr>\n";
}

std::string table_html(const Table& table) {
  std::string html = "<div class=\"wide\"><table>\n" + table_row(table.header, "th");
  for (size_t i = 0; i < std::min(table.rows.size(), kMostRows); ++i) html += table_row(table.rows[i], "td");
  html += "</table></div>\n";
  if (table.rows.size() <= kMostRows) return html;
  return html +
         fmt("<p class=\"faint\">And {} more, which the JSON has.</p>\n", count_text(table.rows.size() - kMostRows));
}

std::string session_html(const rules::Report& report, size_t index) {
  const rules::SessionReport& session = report.sessions[index];
  std::string body = report.sessions.size() > 1 ? html::proof_links(session) : "";
  for (const OutputMetrics& output : session.outputs.metrics) body += html::media(output, report.media);
  for (const Level& level : session.bench ? session.bench->levels : std::vector<Level>{}) {
    const Latency& latency = level.latency;
    body += html::latency_chart(
        fmt("The times of {}, {}: {}", counted(latency.runs, "run"), rules::load_text(level), name_of(session.verdict)),
        latency.buckets, latency.p50_ms.value, latency.p95_ms.value);
  }
  // The last load's history holds those before it.
  for (const GpuUse& gpu : session.bench ? session.bench->levels.back().gpus : std::vector<GpuUse>{})
    body += html::gpu_charts(gpu.name, gpu.duty_cycle_is_device_wide, gpu.over_time);
  const bool was_rewritten =
      index < std::min(report.unfixed.size(), report.evidence.unfixed.size()) && report.fix && report.fix->is_written;
  if (was_rewritten && report.evidence.unfixed[index].graph)
    body += fmt("<h3>Before</h3>\n{}<h3>After</h3>\n",
                html::islands(*report.evidence.unfixed[index].graph, report.unfixed[index]));
  if (index < report.evidence.sessions.size() && report.evidence.sessions[index].graph)
    body += html::islands(*report.evidence.sessions[index].graph, session);
  body += html::node_table(session);
  if (body.empty() || report.sessions.size() == 1) return body;
  return fmt("<h3>{}: {}</h3>\n{}", escape_markup(session.label.value_or(rules::shortened(session.model))),
             name_of(session.verdict), body);
}

std::string application_html(const Application& application) {
  std::string body = html::timeline(application);
  for (const GpuHistory& gpu : application.gpus) body += html::gpu_charts(gpu.name, gpu.is_device_wide, gpu.points);
  for (const TimePart& part : application.time) {
    body += html::latency_chart(
        fmt("The times of {} of {}", counted(part.count.value_or(0), "run"), rules::shortened(part.name.value_or(""))),
        part.buckets, part.p50_ms, part.p95_ms);
  }
  return body;
}

/// One of each kind, where an application made many alike.
std::string sessions_html(const rules::Report& report) {
  std::string body;
  std::set<std::pair<uint64_t, std::optional<int>>> groups;
  size_t shown = 0;
  for (size_t index = 0; index < report.sessions.size(); ++index) {
    const rules::SessionReport& session = report.sessions[index];
    if (session.has_test_model() || (session.made_by && !groups.emplace(session.made_by->group, session.sm).second))
      continue;
    if (++shown <= kMostSessions) body += session_html(report, index);
  }
  return shown <= kMostSessions
             ? body
             : body + fmt("<p class=\"faint\">And {} more, which the JSON has.</p>\n", shown - kMostSessions);
}

}  // namespace

std::string render_html(const rules::Report& report) {
  std::string html(html::head());
  bool has_links = report.sessions.size() != 1;
  for (const Answer& answer : answers_of(report)) {
    html +=
        fmt("<h1 class=\"{}\"><b>{}</b> {}</h1>\n", name_of(answer.tone), answer.word, escape_markup(answer.sentence));
    if (!std::exchange(has_links, true)) html += html::proof_links(report.sessions[0]);
    html += fact_list(answer.rows);
    for (const Table& table : answer.tables) html += table_html(table);
    for (const Snippet& listing : answer.listings) {
      html += fmt("<details open><summary>{}</summary><pre>", escape_markup(listing.title));
      for (const auto& line : printable_lines(listing.text)) html += escape_markup(line) + "\n";
      html += "</pre></details>\n";
    }
  }
  for (const rules::Finding& finding : findings_of(report)) {
    std::vector<rules::Fact> facts = finding.evidence;
    if (!finding.help.empty()) facts.push_back({"help", finding.help});
    html += fmt("<section class=\"{}{}\">\n<h2><b>{}</b> {}</h2>\n{}</section>\n",
                finding.allowed ? "allowed" : name_of(finding.severity), finding.caused_by ? " effect" : "",
                escape_markup(finding_label(finding)), escape_markup(finding.message), fact_list(facts));
  }
  if (report.application) html += application_html(*report.application);
  html += sessions_html(report);
  for (const Table& table : detail_tables(report))
    html += fmt("<details><summary>{}</summary>\n{}</details>\n", table.title, table_html(table));
  return html + fmt("<footer>whereran {}</footer>\n{}</html>\n", escape_markup(report.version), html::script());
}

}  // namespace whereran::report::inline formats
