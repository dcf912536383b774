#include "watch/hook_folder.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "hook/protocol.hpp"
#include "os/application.hpp"
#include "os/embed.hpp"
#include "util/error.hpp"

WHERERAN_EMBED(hook_library, WHERERAN_HOOK_LIBRARY)

namespace whereran::watch {
namespace {

using hook::kHookName;

std::string before_own(const std::string& first, const char* name) {
  const auto own = os::environment_variable(name);
  return own ? first + ":" + *own : first;
}

void remove_entry(Options& variables, const std::string& name, const std::string& entry) {
  if (!variables.contains(name)) return;
  std::string& list = variables[name];
  if (list == entry) {
    variables.erase(name);
  } else if (const size_t at = (":" + list + ":").find(":" + entry + ":"); at != std::string::npos) {
    list.erase(at == 0 ? 0 : at - 1, entry.size() + 1);
  }
}

}  // namespace

HookFolder::HookFolder(HookModes modes) : modes_(modes) {
  const std::string& path = folder_.path();
  const std::string help = "set WHERERAN_TMPDIR to another folder";
  struct statvfs mount{};
  if (statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    throw InputError(fmt("{} is mounted noexec, so the hook cannot be loaded from it", os::parent_folder(path)), help);
  if (contains_any(path, {":", ";", "$"}))
    throw InputError(
        fmt("the dynamic loader cannot use the path {}, because it contains :, ; or $", os::parent_folder(path)), help);
  os::write_new_file(hook(), hook_library());
  if (mkdir(private_folder().c_str(), 0700) != 0 || chmod(hook().c_str(), 0555) != 0 || chmod(path.c_str(), 0711) != 0)
    throw InputError(fmt("cannot write in {}: {}", path, os::system_error_text()), help);
  std::random_device random;
  socket_ = fmt("{}/{:08x}{:08x}{:08x}{:08x}", path, random(), random(), random(), random());
  if (modes.records) socket_ += hook::kRecordingMark;
  if (modes.predicts) socket_ += hook::kPredictingMark;
  if (modes.is_strict) socket_ += hook::kStrictEnding;
}

std::string HookFolder::hook() const { return fmt("{}/{}", folder_.path(), kHookName); }

Options HookFolder::variables() const {
  Options variables{{hook::kSocketVariable, socket_},
                    {"LD_PRELOAD", before_own(hook(), "LD_PRELOAD")},
                    {"ASAN_OPTIONS", before_own(std::string(hook::kSanitizerOption), "ASAN_OPTIONS")}};
  // LD_PRELOAD is split at spaces too.
  if (hook().contains(' ')) {
    variables["LD_PRELOAD"] = before_own(std::string(kHookName), "LD_PRELOAD");
    variables["LD_LIBRARY_PATH"] = before_own(folder_.path(), "LD_LIBRARY_PATH");
  }
  return variables;
}

// A write lease is refused while anything else has the file open or mapped.
bool HookFolder::is_in_use() const {
  const os::Descriptor file(open(hook().c_str(), O_RDONLY | O_CLOEXEC));
  return file && fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
}

bool HookFolder::restore() const {
  const char* path = folder_.path().c_str();
  struct stat status{};
  mkdir(path, 0700);
  // Another user may have taken the name.
  if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return false;
  mkdir(private_folder().c_str(), 0700);
  if (!os::exists(hook())) os::write_atomically(hook(), hook_library());
  return chmod(hook().c_str(), 0555) == 0 && chmod(path, 0711) == 0;
}

void HookFolder::leave() {
  os::remove_folder(private_folder());
  folder_.keep();
}

void HookFolder::remove_when_unused(pid_t application) {
  leave();
  // Twice, because a process has no hook for a moment as it starts another program.
  for (int unused = 0; unused < 2; unused = os::is_alive(application) || is_in_use() ? 0 : unused + 1) usleep(500'000);
  os::remove_folder(folder_.path());
}

void remove_hook_from(Options& variables) {
  const auto socket = variables.extract(hook::kSocketVariable);
  if (!socket) return;
  const std::string folder = os::parent_folder(socket.mapped());
  remove_entry(variables, "LD_PRELOAD", fmt("{}/{}", folder, kHookName));
  remove_entry(variables, "LD_PRELOAD", std::string(kHookName));
  remove_entry(variables, "LD_LIBRARY_PATH", folder);
}

void remove_hook_from_environment() {
  if (!os::environment_variable(hook::kSocketVariable)) return;
  if (auto* leave = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "whereran_leave_children"))) leave();
  Options variables = os::own_environment();
  remove_hook_from(variables);
  for (const char* name : {hook::kSocketVariable, "LD_PRELOAD", "LD_LIBRARY_PATH"})
    variables.contains(name) ? setenv(name, variables[name].c_str(), 1) : unsetenv(name);
}

}  // namespace whereran::watch
