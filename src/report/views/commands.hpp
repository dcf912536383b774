#pragma once

#include "report/views/view.hpp"

/// The answers of single commands, among which answers_of chooses.
namespace whereran::report::inline views {

/// For bench, compare, and any report with a pipeline: the verdicts first, and then the figures.
std::vector<Answer> subject_answers(const rules::Report& report);
/// What compare found, for one model or for a pipeline's parts. Nothing if no output was measured.
std::optional<Answer> outputs_answer(const std::vector<const rules::SessionReport*>& sessions);

/// What differs between two reports.
std::vector<Answer> difference_answers(const rules::Difference& difference);
/// One model on several runtimes, with a row for each.
Answer versions_answer(const std::vector<rules::SessionReport>& sessions);
/// A session's ORT version, and its path too if another session has the same.
std::string runtime_label(const std::vector<rules::SessionReport>& sessions, const rules::SessionReport& session);

/// What fix did to each model: before and after, each kind of rewrite, and what is left.
std::vector<Answer> fix_answers(const rules::Report& report);
/// Node by node.
std::vector<Table> fix_tables(const Fix& fix);

/// The gate's decision, with a row for each model and budget.
Answer admission_answer(const rules::Report& report);
/// For one screen of a log: the first few findings that count against it.
std::vector<rules::Finding> refusing_findings(const rules::Report& report);

/// For an image, or for a file that runs one.
Answer image_answer(const rules::Report& report);

/// Where an application's wall time went, and the most that a faster GPU could save.
Answer time_answer(const Application& application);

/// What watch --record saved, and the commands that use it.
Answer recording_answer(const Recording& recording);
/// For bench --generate.
Answer generation_answer(const rules::Report& report);

Answer tuning_answer(const Tuning& tuning, const rules::SessionReport& session);
Answer prebuild_answer(const rules::Report& report);
/// For the rows of a session's proof.
std::string engine_text(const rules::EngineResult& engine);
Table fusions_table(const rules::SessionReport& session);

}  // namespace whereran::report::inline views
