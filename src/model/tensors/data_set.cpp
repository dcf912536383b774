#include "model/tensors/data_set.hpp"

#include <list>

#include "model/inputs/files.hpp"
#include "model/tensors/formats.hpp"
#include "os/file.hpp"
#include "os/folder.hpp"
#include "util/error.hpp"

namespace whereran::model::inline tensors {

void write_data_set(const std::string& folder, const std::vector<Tensor>* inputs, const std::vector<Tensor>& outputs) {
  os::make_folders(folder);
  std::list<os::PendingFile> files;
  Strings names;
  for (const auto& [kind, tensors] : {std::pair{"input", inputs}, {"output", &outputs}}) {
    for (size_t i = 0; tensors != nullptr && i < tensors->size(); ++i) {
      const Tensor& tensor = (*tensors)[i];
      if (tensor.type == Element::Unknown || tensor.bytes.size() != byte_count(tensor.type, tensor.size())) continue;
      files.emplace_back(folder + "/" + names.emplace_back(fmt("{}_{}.pb", kind, i))).write(write_tensor_proto(tensor));
    }
  }
  for (os::PendingFile& file : files) file.finish();
  for (const char* pattern : {"input_[0-9]*.pb", "output_[0-9]*.pb"}) {
    if (inputs == nullptr && pattern[0] == 'i') continue;
    for (const auto& path : os::find_paths(folder, pattern)) {
      const bool is_numbered = parse_integer(between(os::base_name(path), "_", ".pb").value_or("")).has_value();
      if (is_numbered && !has(names, os::base_name(path))) os::remove_file(path);
    }
  }
}

std::vector<Tensor> read_golden(const std::string& path) {
  if (!os::is_folder(path)) return read_tensor_file(path, "<<golden>>");
  Strings files = os::find_paths(path, "output_*.pb");
  if (files.empty()) {
    const Strings sets = os::find_paths(path, "test_data_set*");
    throw InputError(fmt("{} holds no output_N.pb files", path), sets.empty()
                                                                     ? "whereran compare MODEL --save DIR writes them"
                                                                     : "give one data set: " + shell_quote(sets[0]));
  }
  std::ranges::stable_sort(files, {}, &std::string::size);
  std::vector<Tensor> tensors;
  for (const auto& file : files) {
    for (Tensor& tensor : read_tensor_file(file, "<<golden>>")) tensors.push_back(std::move(tensor));
  }
  return tensors;
}

}  // namespace whereran::model::inline tensors
