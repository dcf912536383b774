#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

void add_runtime(const rules::ImageRuntimeResult& runtime, std::vector<rules::Fact>& rows) {
  const std::string home = rules::runtime_home(runtime.path);
  rows.push_back({"runtime", fmt("ONNX Runtime {} in {}, with {}", runtime.version, home.empty() ? runtime.path : home,
                                 join(runtime.built_in))});
  Strings releases;
  for (const rules::LibraryResult& library : runtime.libraries) {
    if (library.path) rules::add_release(library.name, library.version.value_or(""), releases);
  }
  if (!runtime.checked.empty())
    rows.push_back({"checked", join(runtime.checked) + (releases.empty() ? "" : ", with " + join(releases))});
  if (!runtime.cuda) return;
  rows.push_back({"host driver", fmt("{}, for CUDA {}",
                                     runtime.minimum_driver ? fmt("{} or later", *runtime.minimum_driver) : "unknown",
                                     *runtime.cuda)});
  rows.push_back({"GPUs", runtime.architectures.value_or("").empty() ? "unknown" : *runtime.architectures});
}

}  // namespace

Answer image_answer(const rules::Report& report) {
  const rules::ImageReport& image = *report.image;
  const auto faults = std::ranges::count_if(report.findings, &rules::Finding::is_root_error);
  const std::string name = rules::shortened(image.target);
  Answer answer{"NO KNOWN FAULT", Tone::Plain, image.target,
                name + " was read and not run, so only `whereran gate` in the container can prove it"};
  if (std::ranges::contains(report.findings, Code::ImageUnchecked, &rules::Finding::code))
    answer = {"UNCHECKED", Tone::Doubtful, image.target, name + " may or may not work"};
  if (faults > 0) answer = {"NOT READY", Tone::Bad, image.target, fmt("{} has {}", name, counted(faults, "fault"))};
  for (const rules::WorkloadResult& workload : image.workloads)
    answer.rows.push_back({workload.name, workload.gpu ? "a GPU, by " + *workload.gpu : "no GPU"});
  if (!image.workloads.empty()) return answer;
  Strings parts{image.format,
                image.tag,
                image.platform,
                image.os,
                image.layers > 1 ? counted(image.layers, "layer") : "",
                rules::size_text(image.bytes) + " of files"};
  std::erase(parts, "");
  answer.rows.push_back({"image", join(parts)});
  if (!image.others.empty())
    answer.rows.push_back({"not read", join_some(image.others, 4) + ": choose with --platform or --tag"});
  for (const rules::ImageRuntimeResult& runtime : image.runtimes) add_runtime(runtime, answer.rows);
  double saved = 0;
  for (const rules::Saving& saving : image.savings) saved += static_cast<double>(saving.bytes);
  answer.rows.push_back({"dead weight", saved > 0 ? fmt("{} ({})", bytes_text(saved),
                                                        share_text(saved / static_cast<double>(image.bytes)))
                                                  : "none was found"});
  return answer;
}

}  // namespace whereran::report::inline views
