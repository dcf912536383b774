#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

constexpr size_t kMostWithCommands = 6;

std::string command_line(Strings words, const RecordedModel& model, const std::string& inputs, bool may_predict) {
  words.insert(words.end(), {"--inputs", inputs, "--runtime", model.runtime});
  for (const auto& choice : model.providers) words.insert(words.end(), {"--provider", choice});
  for (const auto& library : model.custom_ops) words.insert(words.end(), {"--custom-ops", library});
  if (model.is_predicted && may_predict) words.emplace_back("--predict");
  std::ranges::transform(words, words.begin(), shell_quote);
  return fmt("whereran {}\n", join(words, " "));
}

std::string commands_for(const Recording& recording) {
  std::vector<RecordedModel> models = recording.models;
  std::erase_if(models, [](const RecordedModel& model) { return model.data_sets == 0 || model.model.empty(); });
  if (models.empty()) return "";
  std::string text;
  Strings lock{"lock"};
  for (const RecordedModel& model : models) {
    lock.push_back(model.model);
    if (lock.size() > kMostWithCommands + 1) continue;
    const std::string set = fmt("{}/{}/test_data_set_0", recording.folder, model.name);
    text += command_line({"check", model.model}, model, set, true);
    text += command_line({"fix", model.model, "--out", fmt("fixed-{}.onnx", model.name)}, model, set, true);
  }
  RecordedModel all = models[0];
  for (const RecordedModel& model : models) {
    for (const auto& library : model.custom_ops) add_unique(all.custom_ops, library);
  }
  if (recording.pipeline) text += command_line({"bench", *recording.pipeline}, all, recording.folder, false);
  return text + command_line(lock, all, recording.folder, false);
}

}  // namespace

Answer recording_answer(const Recording& recording) {
  const std::string folder = rules::shortened(recording.folder);
  Answer answer{"RECORDED", Tone::Plain, recording.folder,
                fmt("{} holds the application's own data. Keep that folder private", folder)};
  if (std::ranges::none_of(recording.models, [](const RecordedModel& model) { return model.data_sets > 0; }))
    answer = {"NOT RECORDED", Tone::Doubtful, recording.folder, fmt("no run was saved in {}", folder)};
  for (const RecordedModel& model : recording.models) {
    std::string text = fmt("{}, {}", counted(model.data_sets, "run"), rules::size_text(model.bytes));
    if (model.trouble) text += fmt("; {}, so that run is left out", *model.trouble);
    if (model.model.empty() && model.data_sets > 0) text += "; the model's own file is not known, or is gone";
    answer.rows.push_back({model.name, text});
  }
  if (std::string commands = commands_for(recording); !commands.empty())
    answer.listings = {{"To use the recorded runs", std::move(commands)}};
  return answer;
}

}  // namespace whereran::report::inline views
