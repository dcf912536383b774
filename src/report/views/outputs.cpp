#include "report/views/commands.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

constexpr size_t kMostOutputs = 16;

std::string small_text(const std::optional<double>& value) { return value ? fmt("{:.2g}", *value) : "-"; }

std::string non_finite_text(const OutputMetrics& output) {
  std::string own = fmt("{}, {}", count_text(output.nans), count_text(output.infinities));
  if (output.reference_nans + output.reference_infinities == 0) return own;
  return fmt("{} (reference {}, {})", own, count_text(output.reference_nans), count_text(output.reference_infinities));
}

Strings row_of(const std::string& name, const OutputMetrics& output) {
  std::string result = output.matches == true ? "match" : "differs";
  if (!output.matches) result = name_of(output.unjudged.value_or(Doubt::Random));
  const std::string agreement = output.top_k ? fmt("{}, {} (k={})", share_text(output.top_1_agreement.value_or(0)),
                                                   share_text(output.top_k_agreement.value_or(0)), *output.top_k)
                                             : "-";
  return {name,
          result,
          small_text(output.max_absolute_error),
          small_text(output.relative_error),
          output.cosine ? fmt("{:.6f}", *output.cosine) : "-",
          non_finite_text(output),
          output.picture || output.audio ? "-" : agreement,
          small_text(output.tolerance),
          output.smallest_tolerance ? small_text(output.smallest_tolerance) : "none"};
}

std::string image_text(const PictureMetrics& image) {
  std::string text = fmt("{}x{}, read as {:g} to {:g}: ", image.width, image.height, image.black, image.white);
  text += image.psnr_db ? fmt("PSNR {:.1f} dB", *image.psnr_db) : "identical";
  if (image.ssim) text += fmt(", SSIM {:.4f}", *image.ssim);
  if (image.is_black) text += image.reference_is_black ? "; both are all black" : "; it is all black";
  return text;
}

std::string audio_text(const AudioMetrics& audio) {
  const auto length = [&](uint64_t samples) {
    return time_text(1000 * static_cast<double>(samples) / std::max(audio.sample_rate, 1));
  };
  Strings parts;
  if (audio.snr_db) parts.push_back(fmt("SNR {:.1f} dB", *audio.snr_db));
  if (!audio.snr_db)
    parts.emplace_back(audio.reference_is_silent ? "the reference is silent" : "all shared samples are equal");
  if (audio.log_spectral_distance_db)
    parts.push_back(fmt("log-spectral distance {:.2f} dB", *audio.log_spectral_distance_db));
  parts.push_back(
      fmt("{} clipped (reference {})", counted(audio.clipped, "sample"), count_text(audio.reference_clipped)));
  if (audio.is_silent) parts.emplace_back("it is silent");
  return fmt("{}{} at {} Hz{}: {}", length(audio.samples),
             audio.samples == audio.reference_samples ? "" : fmt(" (reference {})", length(audio.reference_samples)),
             count_text(static_cast<uint64_t>(audio.sample_rate)), audio.sample_rate_is_assumed ? " (assumed)" : "",
             join(parts));
}

void add_rows(const std::string& name, const OutputMetrics& output, std::vector<rules::Fact>& rows) {
  if (output.shape != output.reference_shape)
    rows.push_back(
        {name, fmt("is {}, and the reference is {}", shape_text(output.shape), shape_text(output.reference_shape))});
  if (output.reference_cosine)
    rows.push_back({name, fmt("two runs of the reference have a cosine of {:.6f}", *output.reference_cosine)});
  if (output.perceived) rows.push_back({"judged by", *output.perceived});
  if (output.picture) rows.push_back({name, image_text(*output.picture)});
  if (output.audio) rows.push_back({name, audio_text(*output.audio)});
  if (!output.files.empty()) rows.push_back({"written", join(output.files)});
}

}  // namespace

std::optional<Answer> outputs_answer(const std::vector<const rules::SessionReport*>& sessions) {
  Answer answer{"MATCH", Tone::Good};
  Table table{.header = {"output", "result", "max error", "relative", "cosine", "NaN, Inf", "top-1, top-k", "tolerance",
                         "tolerance needed"}};
  bool is_whole = true;
  Strings references;
  for (const rules::SessionReport* session : sessions) {
    const rules::OutputCheck& check = session->outputs;
    is_whole &= check.result != rules::OutputResult::NotCompared;
    if (check.result == rules::OutputResult::Mismatch)
      std::tie(answer.word, answer.tone) = std::pair("MISMATCH", Tone::Bad);
    if (check.metrics.empty()) continue;
    answer.subject = session->model;
    add_unique(references, check.reference);
    for (const OutputMetrics& output : check.metrics) {
      const std::string name = session->label ? fmt("{}: {}", *session->label, output.name) : output.name;
      table.rows.push_back(row_of(name, output));
      if (answer.rows.size() < kMostOutputs) add_rows(name, output, answer.rows);
    }
    if (check.saved_to) answer.rows.push_back({"saved", *check.saved_to});
  }
  if (table.rows.empty()) return std::nullopt;
  if (!is_whole && answer.tone == Tone::Good)
    std::tie(answer.word, answer.tone) = std::pair("UNDECIDED", Tone::Doubtful);
  answer.sentence = fmt("{} compared with {}", counted(table.rows.size(), "output"), join_some(references, 1));
  if (answer.tone == Tone::Good &&
      std::ranges::contains(sessions, rules::Verdict::Fallback, &rules::SessionReport::verdict)) {
    answer.tone = Tone::Plain;
    answer.sentence += ". The model ran on the CPU, so this result says nothing about the provider";
  }
  std::ranges::stable_partition(table.rows, [](const Strings& row) { return row[1] == "differs"; });
  if (table.rows.size() > kMostOutputs) {
    answer.rows.push_back({"left out", fmt("{} more, which --json lists", table.rows.size() - kMostOutputs)});
    table.rows.resize(kMostOutputs);
  }
  answer.tables = {table};
  return answer;
}

}  // namespace whereran::report::inline views
