#pragma once

#include "rules/report.hpp"

/// The pieces of the HTML report. Each gives markup, and nothing if it has nothing to show.
namespace whereran::report::html {

/// Up to the start of the body; and the script that fills the tables of nodes.
std::string_view head();
std::string_view script();

std::string proof_links(const rules::SessionReport& session);
/// The graph folded into islands, each of one provider, with the copies between them.
std::string islands(const PlacedGraph& graph, const rules::SessionReport& session);
std::string node_table(const rules::SessionReport& session);

std::string latency_chart(const std::string& title, const std::vector<Bucket>& buckets, std::optional<double> p50_ms,
                          std::optional<double> p95_ms);
std::string gpu_charts(const std::string& name, bool is_device_wide, const std::vector<GpuPoint>& points);
std::string timeline(const Application& application);
/// `files` has the bytes of those that are at hand, by path.
std::string media(const OutputMetrics& output, const Options& files);

/// `caption` is text, and `body` markup.
std::string figure(const std::string& caption, const std::string& body);

}  // namespace whereran::report::html
