// A C++ application that shows its user where a model runs: show_verdict MODEL [FLAG...]
// It needs nlohmann/json, and whereran on PATH.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace {

/// What the command prints. No shell is involved, so the model's name can be anything.
std::string output_of(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return "";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const bool started = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(ends[0], block.data(), block.size())) > 0;) output.append(block.data(), size);
  close(ends[0]);
  if (started) waitpid(child, nullptr, 0);
  return output;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> command{"whereran", "check", "--json"};
  command.insert(command.end(), argv + 1, argv + argc);
  // There is a report for every exit status but that of a bad call.
  const auto report = nlohmann::json::parse(output_of(command));
  const auto& session = report.at("sessions").at(0);
  const auto text = [](const nlohmann::json& object, const char* key) { return object.at(key).get<std::string>(); };
  if (text(session, "verdict") == "accelerated") {
    std::cout << "Running on " << text(session.at("device"), "name") << '\n';
  } else {
    std::cout << "Not accelerated (" << text(session, "verdict") << "): the model " << text(session, "summary") << '\n';
  }
  for (const auto& finding : report.at("findings")) {
    if (text(finding, "severity") == "error" && finding.at("caused_by").is_null())
      std::cout << "Why: " << text(finding, "message") << "\nFix: " << text(finding, "help") << '\n';
  }
  return 0;
} catch (const std::exception&) {
  std::cout << "Could not find out where the model runs\n";
  return 1;
}
