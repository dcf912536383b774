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

/// From this IR version on, an initializer that is also an input is only its default.
constexpr int64_t kFirstIrWithDefaults = 4;

std::string form_text(Collection collection) {
  return std::array{"a tensor", "a sequence", "a map", "an optional"}.at(static_cast<size_t>(collection));
}

/// With floats of the width that the model wants. An optional comes back as its value, or as an empty Optional.
Tensor fitted(Tensor value, const Value& wanted, const std::string& path) {
  if (wanted.collection == Collection::Optional) {
    const Value held = wanted.held();
    const bool is_list = value.collection == Collection::Sequence;
    if (is_list && value.parts.empty()) return collection_of(value.name, Collection::Optional, {});
    const bool is_wrapped = is_list && value.parts.size() == 1 && value.parts[0].collection == held.collection;
    return fitted(is_wrapped ? std::move(value.parts[0]) : std::move(value), held, path);
  }
  if (value.collection != wanted.collection) {
    throw InputError(
        fmt("{} gives {} as {}, and the model wants {}", path, wanted.name, form_text(value.collection),
            form_text(wanted.collection)),
        wanted.collection == Collection::Sequence
            ? fmt("save its elements with numpy.savez, and give <<inputs>> {}", shell_quote(wanted.name + "=FILE.npz"))
            : "");
  }
  if (value.collection == Collection::Map) {
    value.parts = {fitted(std::move(value.parts.at(0)), {wanted.name + "'s keys", wanted.key_type()}, path),
                   fitted(std::move(value.parts.at(1)), {wanted.name, wanted.held().type}, path)};
  } else if (value.collection == Collection::Sequence) {
    // ORT holds no element to the shape that the model declares for it.
    Value element = wanted.held();
    element.dims.reset();
    for (Tensor& part : value.parts) part = fitted(std::move(part), element, path);
  }
  if (!value.is_plain()) return value;
  if (is_numeric_float(value.type) && is_numeric_float(wanted.type) && value.type != wanted.type)
    value = converted(value, wanted.type);
  if (value.type != wanted.type) {
    throw InputError(fmt("{} gives {} as {}, and the model wants {}", path, wanted.name, element_name(value.type),
                         element_name(wanted.type)),
                     fmt("convert it before saving: array.astype(\"{}\")", element_name(wanted.type)));
  }
  require_fitting_shape(wanted, value.dims, path);
  return value;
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
      const std::string name = argument.substr(0, equals);
      if (has(request_.leaves_out, name)) return;
      const bool is_sequence = require_input(graph_, name, path).collection == Collection::Sequence;
      if (is_sequence && !lower(path).ends_with(".pb")) tensors = {collection_of(name, Collection::Sequence, tensors)};
      if (tensors.size() != 1) throw InputError(fmt("{} holds several arrays, so it cannot be one input", path));
      give(name, std::move(tensors[0]), path);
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
    if (files.empty()) throw InputError(fmt("{} holds no input_N.pb or .npy files", folder));
    for (const auto& file : files) add_file(file);
  }

  void add_file(const std::string& path) {
    std::vector<Tensor> tensors = read_tensor_file(path, "<<inputs>>");
    for (Tensor& tensor : tensors) {
      // A test data set may also give values for initializers that cannot be replaced, which the model already has.
      const Value* known = graph_.find_value(tensor.name);
      const bool is_weight = known != nullptr && known->source == Source::Constant;
      const bool replaces = is_weight && graph_.ir_version >= kFirstIrWithDefaults &&
                            has(graph_.replaceable, graph_.value_by_name.at(tensor.name));
      if (is_weight && !replaces && lower(path).ends_with(".pb")) continue;
      if (has(request_.leaves_out, tensor.name.empty() ? stem(path) : tensor.name)) continue;
      const std::string name = replaces ? tensor.name : input_for(tensor.name, stem(path), tensors.size());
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
    std::optional<Tensor> unconverted;
    if (is_numeric_float(input.type) && tensor.type != input.type) unconverted = tensor;
    tensor = fitted(std::move(tensor), input, path);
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
    one.push_back(is_npy ? read_npy(file.bytes()) : read_value_proto(file.bytes()));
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
  for (const size_t index : graph.replaceable) {
    if (graph.values[index].name == name) return graph.values[index];
  }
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
