#include "gate/digest.hpp"

// The newer interface would link all of OpenSSL.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "model/model_file.hpp"
#include "util/error.hpp"
#include "util/file.hpp"

namespace whereran {

std::string sha256_of(const Strings& files) {
  SHA256_CTX hash;
  SHA256_Init(&hash);
  std::vector<char> buffer(size_t{1} << 20U);
  for (const auto& name : files) {
    const Descriptor file = open_regular_file(name);
    ssize_t count = 0;
    while ((count = read(file.get(), buffer.data(), buffer.size())) > 0)
      SHA256_Update(&hash, buffer.data(), static_cast<size_t>(count));
    if (count < 0) throw InputError(fmt("cannot read {}: {}", name, system_error_text()));
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &hash);
  std::string text;
  for (const unsigned byte : digest) text += fmt("{:02x}", byte);
  return text;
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
