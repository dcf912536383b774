#pragma once

#include "rules/report.hpp"

/// What people are shown, in no format yet. None of this text is escaped.
namespace whereran::report::inline views {

struct Table {
  std::string title;
  Strings header;
  std::vector<Strings> rows;
};

/// Text to paste.
struct Snippet {
  std::string title;
  std::string text;
  /// A terminal shows it only with -v.
  bool is_detail = false;
};

enum class Tone : uint8_t { Good, Plain, Doubtful, Bad };
constexpr auto names_of(Tone /*tag*/) { return std::array{"good", "plain", "doubtful", "bad"}; }

/// The answer for one model, machine or log.
struct Answer {
  /// "PARTIAL", "NOT READY"
  std::string word;
  Tone tone;
  /// The model or the log; empty for doctor's answer on a machine.
  std::string subject;
  /// It follows the word, and names the subject by its file's name alone if the path is long.
  std::string sentence;
  /// For a model: the five links of proof, then the outputs and inputs.
  std::vector<rules::Fact> rows;
  /// They follow the rows, and have no titles.
  std::vector<Table> tables;
  std::vector<Snippet> listings;
};

/// Whether it is a check of one model on several runtimes.
inline bool is_by_version(const rules::Report& report) {
  return is_one_of(report.command, {Command::Check, Command::Fix}) && report.sessions.size() > 1 &&
         report.pipelines.empty();
}

/// Each without its end, and safe to show.
Strings printable_lines(std::string_view text);

/// The verdict on one session, with its proof.
Answer verdict_answer(const rules::SessionReport& session);

std::vector<Answer> answers_of(const rules::Report& report);
/// With the models that each is about, where there are several.
std::vector<rules::Finding> findings_of(const rules::Report& report);

/// "error[cpu-nodes]", "error[cpu-nodes] (allowed)"
std::string finding_label(const rules::Finding& finding);
/// All that does not fit one screen. Tables that would be empty are left out.
std::vector<Table> detail_tables(const rules::Report& report);

}  // namespace whereran::report::inline views
