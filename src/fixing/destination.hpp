#pragma once

#include "evidence/fix.hpp"
#include "model/editable/editable.hpp"
#include "os/file.hpp"

/// The files that fix writes.
namespace whereran::fixing {

/// With its external data. Throws InputError.
uint64_t size_with_weights(const std::string& model);

/// With a record of the rewrites in its metadata. Throws InputError.
void write_result(model::editable::Model model, const std::vector<NodeRewrite>& rewrites, const std::string& path);
void remove_result(const std::string& path);

/// Where the result of one model, or of a folder of them, goes. It is made beside that place, and moved there whole.
class Destination {
 public:
  /// `models` are the files in `source`, or `source` itself. Throws InputError if `out` cannot be written, is a part of
  /// the source, or holds something that fix did not write.
  Destination(const std::string& source, Strings models, const std::string& out);

  /// Where the result of one of the models is made, and where it ends up.
  [[nodiscard]] std::string fresh_path(const std::string& model) const { return fresh_ + below_source(model); }
  [[nodiscard]] std::string final_path(const std::string& model) const { return out_ + below_source(model); }

  /// A folder also gets a copy of every other file in the source. Throws InputError.
  void install() const;

 private:
  [[nodiscard]] std::string below_source(const std::string& model) const { return model.substr(source_.size()); }
  void require_replaceable() const;
  void complete_folder() const;

  std::string source_;
  Strings models_;
  std::string out_;
  /// The models, and their external data.
  Strings read_files_;
  std::optional<os::ScratchFolder> staging_;
  std::string fresh_;
};

}  // namespace whereran::fixing
