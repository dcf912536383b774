#include "gate/digest.hpp"

// The newer interface would link all of OpenSSL.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "model/model_file.hpp"
#include "util/error.hpp"
#include "util/file.hpp"

namespace whereran {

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
    const Descriptor file = open_regular_file(name);
    ssize_t count = 0;
    while ((count = read(file.get(), buffer.data(), buffer.size())) > 0)
      hash.add({buffer.data(), static_cast<size_t>(count)});
    if (count < 0) throw InputError(fmt("cannot read {}: {}", name, system_error_text()));
  }
  return hash.text();
}

std::string model_sha256(const std::string& path) {
  Strings files{path};
  if (identify_model(path) == ModelFormat::Onnx) {
    const OnnxModel model = read_onnx_model(path, "");
    for (const auto& [file, bytes] : model.skeleton.external_files) files.push_back(parent_folder(path) + "/" + file);
  }
  return sha256_of(files);
}

}  // namespace whereran
