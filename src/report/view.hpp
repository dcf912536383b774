#pragma once

#include <string>
#include <vector>

#include "rules/report.hpp"

/// What people are shown, in no format yet. None of this text is escaped.
namespace whereran {

struct Table {
  std::string title;
  Strings header;
  std::vector<Strings> rows;
};

/// "PARTIAL"
std::string verdict_word(const SessionReport& session);
/// What follows that word: the model, by its file's name alone if its path is long, and the summary.
std::string headline(const SessionReport& session);
/// "error[cpu-nodes]", "error[cpu-nodes] (allowed)"
std::string finding_label(const Finding& finding);
/// The five links of proof, then the outputs and inputs.
std::vector<Fact> proof_rows(const SessionReport& session);
/// All that does not fit one screen. Tables that would be empty are left out.
std::vector<Table> detail_tables(const Report& report, const SessionReport& session);

}  // namespace whereran
