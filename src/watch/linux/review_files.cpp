#include "watch/review_files.hpp"

#include <unistd.h>

#include "os/file.hpp"
#include "rules/nodes/placement.hpp"

namespace whereran::watch {
namespace {

SessionEvidence review_in(const std::string& scratch, protocol::Review review, const SessionTable::Files& files,
                          const ObservedSession& observed, const os::Context& context) {
  const os::ScratchFolder copies(scratch);
  if (files.model) review.model_file = files.model->path_or_copy(copies.path());
  // A review looks for the weights beside the model.
  if (!review.model_file.empty() && !observed.has_weights_beside_it()) {
    for (const auto& path : os::find_paths(observed.weights_folder(), "*"))
      std::ignore = symlink(path.c_str(), (copies.path() + "/" + os::base_name(path)).c_str());
    const std::string link = copies.path() + "/.whereran-model";
    if (symlink(review.model_file.c_str(), link.c_str()) == 0) review.model_file = link;
  }
  const bool needs_runtime =
      !rules::ProviderOrder(review.session).accelerators.empty() || client::may_need_devices(review.session);
  for (const auto& library : files.runtime) {
    if (!needs_runtime && !library->is_in_place()) break;
    const std::string path = library->path_or_copy(copies.path());
    if (&library == files.runtime.data()) review.runtime_file = path;
  }
  return client::review_session(review, observed.surroundings, scratch, context);
}

/// A scratch folder that belongs to another user, and is emptied with that user's rights.
class UsersFolder {
 public:
  UsersFolder(const std::string& parent, const os::User& user) : folder_(parent) {
    if (chown(path().c_str(), user.id, user.group) != 0)
      throw InputError(fmt("cannot give a scratch folder to user {}: {}", user.id, os::system_error_text()));
    files_as_.emplace(user);
    folder_.keep();
  }
  UsersFolder(UsersFolder&&) = delete;
  ~UsersFolder() {
    os::remove_folder(path());
    files_as_.reset();
    rmdir(path().c_str());
  }

  [[nodiscard]] const std::string& path() const { return folder_.path(); }

 private:
  os::ScratchFolder folder_;
  std::optional<os::FilesAs> files_as_;
};

}  // namespace

SessionEvidence review_with_files(const protocol::Review& review, const SessionTable::Files& files,
                                  const ObservedSession& observed, const std::string& scratch,
                                  const os::Context& context) {
  const std::optional<os::User>& user = observed.surroundings.user;
  if (!user) return review_in(scratch, review, files, observed, context);
  const UsersFolder folder(os::parent_folder(scratch), *user);
  return review_in(folder.path(), review, files, observed, context);
}

}  // namespace whereran::watch
