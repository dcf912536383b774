#pragma once

#include "rules/report.hpp"

/// Wording that findings and renderers share.
namespace whereran::rules {

/// The nodes that do work, on any provider: all but copies.
uint64_t node_count(const Cost& cost);
/// "is", "are", or "is predicted to be".
std::string is_text(const SessionReport& session, uint64_t nodes);

/// "node_modules/onnxruntime-node" or ".venv", which says more than the long way down from there to the library.
std::string runtime_home(const std::string& path);

/// A long path by its file's name alone.
std::string shortened(const std::string& path);

/// All of a path before its last name, and that name.
std::string folder_of(const std::string& path);
std::string file_name_of(const std::string& path);

/// The last `count` names in a path.
std::string last_names(std::string path, size_t count);

/// "4 at a time", "200 a second on 4 threads"
std::string load_text(const Level& level);

std::optional<std::string> unless_empty(const std::string& text);
std::string size_text(uint64_t bytes);
/// "x 1x3x224x224" for each.
Strings input_shapes(const std::vector<InputUsed>& inputs);
/// Adds "cuDNN 9.10", if the library is one of the few that say what a provider stands on.
void add_release(const std::string& library, const std::string& version, Strings& releases);

/// "2 copies (512 B)"
std::string copies_text(uint64_t copies, const std::optional<uint64_t>& bytes);
std::string all_copies_text(const Cost& cost);
/// "Hardmax at act: 35 µs, 2 copies (512 B)"
std::string island_text(const Island& island);
/// "12.8" from 12080.
std::string cuda_version_text(int version);
/// "SM 75 80 90a; PTX 90"
std::string gpu_code_text(const GpuCode& code);
/// Doctor's answer in one sentence.
std::string readiness_text(const SessionReport& session, const std::vector<Finding>& findings);
/// The verdict in one sentence. `working` lists the providers that took nodes.
std::string summary_text(const SessionReport& session, const Strings& working);

}  // namespace whereran::rules
