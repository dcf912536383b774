#include "model/inputs/files.hpp"

#include "model/tensors/formats.hpp"
#include "os/file.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace whereran::model::inline inputs {
namespace {

std::string declared_shape(const Value& input) {
  Strings parts;
  const Dims dims = input.dims.value_or(Dims{});
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    parts.push_back(dims[axis] >= 0 ? std::to_string(dims[axis]) : input.dim_names[axis]);
    if (parts.back().empty()) parts.back() = "?";
  }
  return "[" + join(parts) + "]";
}

std::string stem(const std::string& path) {
  const std::string name = os::base_name(path);
  return name.substr(0, name.rfind('.'));
}

class Matcher {
 public:
  Matcher(const Graph& graph, const InputRequest& request)
      : graph_(graph), request_(request), names_(graph.input_names()) {}

  void add_argument(const std::string& argument) {
    const size_t equals = argument.find('=');
    if (equals != std::string::npos && !os::exists(argument)) {
      const std::string path = argument.substr(equals + 1);
      std::vector<Tensor> tensors = read_tensor_file(path, "<<inputs>>");
      if (tensors.size() != 1) throw InputError(fmt("{} holds several arrays, so it cannot be one input", path));
      give(argument.substr(0, equals), std::move(tensors[0]), path);
    } else if (os::is_folder(argument)) {
      add_folder(argument);
    } else {
      add_file(argument);
    }
  }

  std::map<std::string, GivenInput> take() { return std::move(given_); }

 private:
  void add_folder(const std::string& folder) {
    Strings files = os::find_paths(folder, "input_*.pb");
    if (files.empty()) files = os::find_paths(folder, "*.[nN][pP][yY]");
    if (files.empty()) {
      const Strings sets = os::find_paths(folder, "test_data_set*");
      throw InputError(fmt("{} holds no input_N.pb or .npy files", folder),
                       sets.empty() ? "" : "give one data set: <<inputs>> " + shell_quote(sets[0]));
    }
    for (const auto& file : files) add_file(file);
  }

  void add_file(const std::string& path) {
    std::vector<Tensor> tensors = read_tensor_file(path, "<<inputs>>");
    for (Tensor& tensor : tensors) {
      // A test data set may also give values for initializers, which the model already has.
      const Value* known = graph_.find_value(tensor.name);
      if (known != nullptr && known->source == Source::Constant && lower(path).ends_with(".pb")) continue;
      const std::string name = input_for(tensor.name, stem(path), tensors.size());
      if (name.empty()) {
        throw InputError(fmt("{} does not say which input it is for", path),
                         fmt("name it, as in <<inputs>> {}; the inputs are {}",
                             shell_quote((names_.empty() ? "NAME" : names_[0]) + "=" + path), join_some(names_, 12)));
      }
      give(name, std::move(tensor), path);
    }
  }

  [[nodiscard]] std::string input_for(const std::string& own_name, const std::string& file, size_t siblings) const {
    if (has(names_, own_name)) return own_name;
    if (siblings == 1 && has(names_, file)) return file;
    // numpy.savez calls its positional arguments arr_N, and a test data set's files are input_N.
    const std::string& numbered = own_name.empty() ? file : own_name;
    for (const std::string_view prefix : {"arr_", "input_"}) {
      const auto position = numbered.starts_with(prefix) ? parse_integer(numbered.substr(prefix.size())) : std::nullopt;
      if (position && *position >= 0 && std::cmp_less(*position, names_.size())) return names_[*position];
    }
    return siblings == 1 && names_.size() == 1 ? names_[0] : own_name;
  }

  void give(const std::string& name, Tensor tensor, const std::string& path) {
    const Value& input = require_input(graph_, name, path);
    if (!input.other_type.empty() && !input.is_optional) {
      throw InputError(fmt("input {} is a sequence or a map, and whereran can only give tensors", name));
    }
    std::optional<Tensor> unconverted;
    if (request_.converts_floats && is_numeric_float(tensor.type) && is_numeric_float(input.type) &&
        tensor.type != input.type)
      unconverted = std::exchange(tensor, converted(tensor, input.type));
    if (input.other_type.empty() && tensor.type != input.type) {
      throw InputError(fmt("{} gives {} as {}, and the model wants {}", path, name, element_name(tensor.type),
                           element_name(input.type)),
                       fmt("convert it before saving: array.astype(\"{}\")", element_name(input.type)));
    }
    require_fitting_shape(input, tensor.dims, path);
    if (const auto earlier = given_.find(name); earlier != given_.end()) {
      throw InputError(fmt("input {} is given twice: by {} and by {}", name, earlier->second.file, path));
    }
    tensor.name = name;
    given_[name] = {std::move(tensor), path, std::move(unconverted)};
  }

  const Graph& graph_;
  const InputRequest& request_;
  Strings names_;
  std::map<std::string, GivenInput> given_;
};

}  // namespace

std::vector<Tensor> read_tensor_file(const std::string& path, std::string_view flag) {
  const os::MappedFile file(path);
  try {
    if (file.bytes().empty()) throw FormatError("it is empty");
    if (file.bytes().starts_with("PK")) return read_npz(file.bytes());
    std::vector<Tensor> one;
    const bool is_npy = file.bytes().starts_with("\x93NUMPY") || lower(path).ends_with(".npy");
    if (!is_npy && !lower(path).ends_with(".pb")) throw FormatError("it is not a .npy, .npz or .pb file");
    one.push_back(is_npy ? read_npy(file.bytes()) : read_tensor_proto(file.bytes()));
    return one;
  } catch (const FormatError& error) {
    throw InputError(fmt("cannot read {} from {}: {}", flag == "<<inputs>>" ? "inputs" : "outputs", path, error.what()),
                     fmt("{} takes tensors saved by numpy.save or numpy.savez, or an ONNX test_data_set folder", flag));
  }
}

const Value& require_input(const Graph& graph, const std::string& name, const std::string& flag) {
  const Strings names = graph.input_names();
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return graph.values[graph.inputs[static_cast<size_t>(found - names.begin())]];
  throw InputError(fmt("{}: the model has no input named {}", flag, name),
                   suggest(name, names, names.empty() ? "it has no inputs" : "its inputs are " + join_some(names, 12)));
}

void require_fitting_shape(const Value& input, const Dims& dims, const std::string& origin) {
  const auto fits = [](int64_t declared, int64_t given) { return declared < 0 || declared == given; };
  if (input.dims && !std::ranges::equal(*input.dims, dims, fits)) {
    throw InputError(fmt("{} gives {} the shape {}, and the model wants {}", origin, input.name, shape_text(dims),
                         declared_shape(input)));
  }
}

std::map<std::string, GivenInput> read_input_files(const InputRequest& request, const Graph& graph) {
  Matcher matcher(graph, request);
  for (const auto& argument : request.files) matcher.add_argument(argument);
  return matcher.take();
}

}  // namespace whereran::model::inline inputs
