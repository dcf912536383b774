#include "host/identity.hpp"

#include <unistd.h>

#include "os/file.hpp"
#include "util/redaction.hpp"

namespace whereran::host {
namespace {

bool is_common(const std::string& name) {
  return name.size() < 2 || has(split("root user admin ubuntu debian nvidia amd intel cuda cpu gpu onnx ort python "
                                      "node app docker localhost "
                                      "linux lib usr opt dev test model build error help is in it on of to",
                                      ' '),
                                lower(name));
}

Strings user_names() {
  Strings names{os::environment_variable("USER").value_or(""), os::environment_variable("LOGNAME").value_or(""),
                os::environment_variable("SUDO_USER").value_or(""),
                os::base_name(os::environment_variable("HOME").value_or(""))};
  for (const auto& line : split(os::read_text("/etc/passwd").value_or(""), '\n')) {
    const Strings fields = split(line, ':');
    if (fields.size() > 2 && fields[2] == std::to_string(getuid())) names.push_back(fields[0]);
  }
  return names;
}

}  // namespace

std::string without_own_names(std::string text) {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string host = buffer.data();
  for (const auto& name : {host, host.substr(0, host.find('.'))}) {
    if (!is_common(name)) text = without_word(text, name, "HOST");
  }
  for (const auto& name : user_names()) {
    if (!is_common(name)) text = without_word(text, name, "USER");
  }
  return text;
}

}  // namespace whereran::host
