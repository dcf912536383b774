#include "report/formats/formats.hpp"
#include "report/html/parts.hpp"
#include "report/views/view.hpp"
#include "rules/nodes/flow.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::html {
namespace {

constexpr size_t kMostIslands = 200;
constexpr int kBoxWidth = 170;
constexpr int kGap = 44;
constexpr int kBoxHeight = 58;
constexpr int kLane = 122;

/// Its depth, which is how often data has changed providers on the way to it, and its provider.
using Place = std::pair<size_t, std::string>;

struct Folded {
  struct Group {
    uint64_t nodes = 0;
    std::map<std::string, uint64_t> ops;
    double cpu_ms = 0;
  };
  struct Copies {
    uint64_t count = 0;
    std::optional<uint64_t> bytes = 0;
  };
  std::map<Place, Group> groups;
  std::map<std::pair<Place, Place>, Copies> copies;
};

/// Copies and harmless shape work belong to no island. A copy takes the place of the node that feeds it.
Folded fold(const PlacedGraph& graph, const std::vector<rules::NodeResult>& results) {
  const rules::Flow flow(graph);
  Folded folded;
  std::vector<std::optional<Place>> places(graph.nodes.size());
  std::vector<bool> is_counted(graph.nodes.size());
  for (const size_t at : flow.order) {
    const PlacedNode& node = graph.nodes[at];
    if (results[at].reason == Reason::Shape) continue;
    std::vector<size_t> feeders;
    for (const size_t edge : node.inputs) {
      if (flow.producer[edge] && places[*flow.producer[edge]]) feeders.push_back(*flow.producer[edge]);
    }
    if (op::is_copy(node.op)) {
      if (!feeders.empty()) places[at] = places[feeders[0]];
      continue;
    }
    Place own{0, node.provider};
    for (const size_t feeder : feeders)
      own.first = std::max(own.first, places[feeder]->first + (places[feeder]->second == node.provider ? 0 : 1));
    places[at] = own;
    Folded::Group& group = folded.groups[own];
    ++group.nodes;
    ++group.ops[node.op];
    group.cpu_ms += node.cpu_ms.value_or(0);
    for (const size_t feeder : feeders) {
      if (places[feeder]->second == node.provider) continue;
      Folded::Copies& copies = folded.copies[{*places[feeder], own}];
      const PlacedNode& copy = graph.nodes[feeder];
      if (!op::is_copy(copy.op) || copy.outputs.empty() || is_counted[feeder]) continue;
      is_counted[feeder] = true;
      const Edge& edge = graph.edges[copy.outputs[0]];
      const auto elements = rules::elements_of(edge);
      ++copies.count;
      copies.bytes =
          copies.bytes && elements ? std::optional(*copies.bytes + byte_count(edge.type, *elements)) : std::nullopt;
    }
  }
  return folded;
}

std::string island_box(const Place& place, const Folded::Group& group, int x, int y) {
  constexpr size_t kLongestLine = 22;
  std::vector<std::pair<std::string, uint64_t>> ops(group.ops.begin(), group.ops.end());
  std::ranges::stable_sort(ops, std::greater(), &std::pair<std::string, uint64_t>::second);
  Strings names;
  for (const auto& [op, count] : ops) names.push_back(fmt("{} {}", count_text(count), op));
  const std::string line = ops[0].first.substr(0, kLongestLine) +
                           (ops.size() > 1 && ops[0].first.size() < 18 ? fmt(" +{}", ops.size() - 1) : "");
  return fmt(R"x(<g class="island {0}" transform="translate({1} {2})"><title>{3}</title>)x"
             R"(<rect class="box" width="{4}" height="{5}" rx="6"/><text x="8" y="17" font-weight="600">{6}</text>)"
             R"(<text x="8" y="33">{7}</text><text class="faint" x="8" y="49">{8}</text></g>)"
             "\n",
             runs_on_cpu(place.second) ? "cpu" : "device", x, y, escape_markup(join_some(names, 20)), kBoxWidth,
             kBoxHeight, escape_markup(place.second),
             counted(group.nodes, "node") + (group.cpu_ms > 0 ? ", " + time_text(group.cpu_ms) : ""),
             escape_markup(line));
}

}  // namespace

std::string proof_links(const rules::SessionReport& session) {
  const bool wants_cpu = session.verdict == rules::Verdict::Cpu;
  const bool is_predicted = session.basis == rules::Basis::Predicted;
  const auto link = [&](const char* name, Tone tone, const std::string& text) {
    constexpr std::array kSigns{"&#10003; ", "", "? ", "&#10007; "};
    if (wants_cpu) tone = Tone::Plain;
    if (is_predicted && tone == Tone::Good) tone = Tone::Doubtful;
    return fmt(R"(<li class="{}"><b>{}{}</b>{}</li>)", name_of(tone), kSigns.at(static_cast<size_t>(tone)), name,
               escape_markup(text));
  };
  const bool is_loaded =
      std::ranges::all_of(session.requested, [&](const auto& id) { return has(session.active, id); });
  const bool has_device_work = session.placement != rules::Placement::None;
  std::string links = link("requested", Tone::Good, session.requested.empty() ? "nothing" : join(session.requested));
  links += link("loaded", is_loaded ? Tone::Good : Tone::Bad,
                session.active.empty() ? "nothing" : join(session.active) + (is_predicted ? ", over stand-ins" : ""));
  constexpr std::array kByPlacement{Tone::Doubtful, Tone::Good, Tone::Bad, Tone::Bad};
  std::string placement = has_device_work ? std::string(name_of(session.placement)) : "all to the CPU";
  if (session.placement == rules::Placement::Partial && session.cost)
    placement += fmt(": {} on the CPU", counted(session.cost->cpu_nodes, "node"));
  links += link("assigned", kByPlacement.at(static_cast<size_t>(session.placement)),
                (is_predicted ? "predicted " : "") + placement);
  const auto runs = static_cast<uint64_t>(std::max<int64_t>(session.timing.runs, 0));
  if (runs == 0) {
    links += link("executed", Tone::Doubtful, is_predicted ? "nothing: this is predicted" : "no run completed");
  } else {
    links += link("executed", has_device_work ? Tone::Good : Tone::Bad,
                  counted(runs, "run") + (has_device_work ? "" : " on the CPU"));
  }
  constexpr std::array kByHardware{Tone::Good, Tone::Doubtful, Tone::Bad};
  links += has_device_work
               ? link("on real hardware", kByHardware.at(static_cast<size_t>(session.hardware)),
                      fmt("{}{}", name_of(session.hardware), session.device.name ? ": " + *session.device.name : ""))
               : link("on real hardware", Tone::Bad, "no accelerator was used");
  return fmt("<ol class=\"links\">{}</ol>\n", links);
}

std::string islands(const PlacedGraph& graph, const rules::SessionReport& session) {
  if (session.nodes.size() != graph.nodes.size()) return "";
  const Folded folded = fold(graph, session.nodes);
  if (folded.groups.empty()) return "";
  Strings lanes;
  for (const auto& [place, group] : folded.groups) add_unique(lanes, place.second);
  std::ranges::stable_partition(lanes, std::not_fn(runs_on_cpu));
  std::map<Place, std::pair<int, int>> corners;
  std::string boxes;
  int right = 0;
  // Each depth starts half a box further on, and a box never starts before the last one in its lane has ended.
  std::map<std::string, int> lane_ends;
  std::map<size_t, int> depth_starts;
  for (const auto& [place, group] : folded.groups) {
    if (corners.size() == kMostIslands) break;
    const auto before = depth_starts.lower_bound(place.first);
    const int step = (kBoxWidth + kGap) / (lanes.size() == 2 ? 2 : 1);
    const int x =
        std::max(before == depth_starts.begin() ? 1 : std::prev(before)->second + step, lane_ends[place.second]);
    depth_starts[place.first] = std::max(depth_starts[place.first], x);
    lane_ends[place.second] = x + kBoxWidth + kGap;
    const int y = 1 + (static_cast<int>(std::ranges::find(lanes, place.second) - lanes.begin()) * kLane);
    corners[place] = {x, y};
    boxes += island_box(place, group, x, y);
    right = std::max(right, x + kBoxWidth + 1);
  }
  std::string wires;
  for (const auto& [ends, copies] : folded.copies) {
    if (!corners.contains(ends.first) || !corners.contains(ends.second)) continue;
    const auto [x1, y1] = corners[ends.first];
    const auto [x2, y2] = corners[ends.second];
    const int from_x = x1 + kBoxWidth - 36;
    const int to_x = x2 + 36;
    const int from_y = y1 < y2 ? y1 + kBoxHeight : y1;
    const int to_y = y1 < y2 ? y2 : y2 + kBoxHeight;
    const bool is_next = ends.second.first == ends.first.first + 1;
    wires += fmt(
        R"(<g class="copies plain"><title>{}</title><path class="{}" d="M{} {}L{} {}"/><circle class="bar" cx="{}" cy="{}" r="4"/>)",
        rules::copies_text(copies.count, copies.bytes), is_next ? "trace" : "rule", from_x, from_y, to_x, to_y, to_x,
        to_y);
    if (is_next && copies.count > 0) {
      wires += fmt(R"(<text x="{0}" y="{1}">{2}</text><text class="faint" x="{0}" y="{3}">{4}</text>)",
                   ((from_x + to_x) / 2) + 12, ((from_y + to_y) / 2) - 2, counted(copies.count, "copy", "copies"),
                   ((from_y + to_y) / 2) + 12, copies.bytes ? rules::size_text(*copies.bytes) : "");
    }
    wires += "</g>\n";
  }
  const std::string caption = fmt("The graph as {}, from left to right{}. Harmless shape work is left out.",
                                  counted(folded.groups.size(), "island"),
                                  folded.groups.size() > kMostIslands ? fmt(": the first {}", kMostIslands) : "");
  return figure(caption, fmt(R"(<svg role="img" aria-label="Islands" width="{}" height="{}">{}{}</svg>)", right,
                             ((static_cast<int>(lanes.size()) - 1) * kLane) + kBoxHeight + 2, wires, boxes));
}

std::string node_table(const rules::SessionReport& session) {
  if (session.nodes.empty()) return "";
  std::string rows;
  for (const bool is_work_on_cpu : {true, false}) {
    for (const rules::NodeResult& node : session.nodes) {
      if ((node.reason && node.reason != Reason::Shape) != is_work_on_cpu) continue;
      rows += fmt("{}\t{}\t{}\t{}\t{}\n", escape_markup(node.name + (node.subgraph ? " in " + *node.subgraph : "")),
                  escape_markup(node.op), escape_markup(node.provider), node.reason ? name_of(*node.reason) : "",
                  node.cpu_ms ? fmt("{:.3f}", *node.cpu_ms) : "");
    }
  }
  const auto copies = std::ranges::count_if(session.nodes, op::is_copy, &rules::NodeResult::op);
  std::string title = counted(session.nodes.size() - copies, "node");
  if (copies > 0) title += " and " + counted(copies, "copy", "copies");
  std::string header;
  for (const char* name : {"name", "operator", "provider", "reason", "CPU ms"})
    header += fmt("<th><button>{}</button></th>", name);
  return fmt(R"(<details class="nodes" open><summary>{}</summary><noscript>This table needs JavaScript.</noscript>)"
             R"(<p><input type="search" placeholder="Filter" aria-label="Filter the nodes"> <button>Earlier</button> )"
             R"(<button>Later</button> <output class="faint"></output></p>)"
             "<table><thead><tr>{}</tr></thead><tbody></tbody></table><template>{}</template></details>\n",
             title, header, rows);
}

}  // namespace whereran::report::html
