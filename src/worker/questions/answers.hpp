#pragma once

#include "protocol/orders.hpp"
#include "worker/observer.hpp"
#include "worker/questions/whole_models.hpp"

namespace whereran::worker::inline questions {

/// Answers the questions of fix, about one runtime.
class Answerer {
 public:
  Answerer(const SessionSpec& spec, const CheckPlan& plan, const std::string& scratch);

  protocol::Answer answer(const protocol::Question& question);

 private:
  Observer observer_;
  std::vector<model::Tensor> captured_;
  /// A worker is asked about one original only.
  std::optional<WholeReference> reference_;
};

}  // namespace whereran::worker::inline questions
