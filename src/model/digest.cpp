#include "model/digest.hpp"

// The newer interface would link all of OpenSSL.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "model/model_file.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::model {

Sha256::Sha256() : state_(std::make_unique<SHA256_CTX>()) { SHA256_Init(state_.get()); }

Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) { SHA256_Update(state_.get(), bytes.data(), bytes.size()); }

std::string Sha256::text() const {
  SHA256_CTX state = *state_;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &state);
  std::string text;
  for (const unsigned byte : digest) text += fmt("{:02x}", byte);
  return text;
}

std::string sha256_of(const Strings& files) {
  Sha256 hash;
  std::vector<char> buffer(size_t{1} << 20U);
  for (const auto& name : files) {
    const os::Descriptor file = os::open_regular_file(name);
    try {
      for (std::string_view block; !(block = os::read_some(file.get(), buffer)).empty();) hash.add(block);
    } catch (const FormatError& error) {
      throw InputError(fmt("cannot read {}: {}", name, error.what()));
    }
  }
  return hash.text();
}

std::string model_sha256(const std::string& path) {
  Strings files{path};
  if (identify_model(path) == ModelFormat::Onnx) {
    const OnnxModel model = read_onnx_model(path, "");
    for (const auto& [file, bytes] : model.skeleton.external_files)
      files.push_back(os::parent_folder(path) + "/" + file);
  }
  return sha256_of(files);
}

}  // namespace whereran::model
