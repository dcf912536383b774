#pragma once

#include <functional>
#include <optional>

#include "model/edit/noisy_model.hpp"
#include "worker/tested_model.hpp"

/// Runs of changed copies of a model, each in a session that is gone when the call returns.
namespace whereran::worker::inline outputs {

using Tensors = std::vector<model::Tensor>;

enum class Side : uint8_t { Providers, Cpu };

/// Nothing if the run fails.
std::optional<Tensors> run_once(const TestedModel& tested, const Session& session, const Tensors& inputs, Step step);

/// The outputs, and those of `inner` that the model has. On the CPU, a built model's source stands for it. Nothing if
/// that does not load or run.
std::optional<Tensors> read_out(const TestedModel& tested, Side side, const Tensors& inputs, const Strings& inner,
                                Step step);

/// Calls `wants_more` up to 8 times, until it says no. It gets a session on the CPU that has errors of that level put
/// in. It is never called if the model cannot be changed so.
void with_rounding_errors(const TestedModel& tested, const Strings& inner, const model::NoiseLevel& level,
                          const std::function<bool(const Session&, bool is_fresh)>& wants_more);

/// The same with the rounding errors of the model's own arithmetic or of `imposed`, and one run for each call.
void run_with_rounding_errors(const TestedModel& tested, const Tensors& inputs, const Strings& inner,
                              model::Arithmetic imposed, const std::function<bool(const Tensors&)>& wants_more);

/// Null if there is none of that name.
const model::Tensor* find_tensor(const Tensors& tensors, const std::string& name);

}  // namespace whereran::worker::inline outputs
