#pragma once

#include "image/tree.hpp"

namespace whereran::image {

/// Puts layers into a tree, in order. A compressed one is read once, in bounded memory.
class LayerReader {
 public:
  explicit LayerReader(Tree& tree) : tree_(tree) {}

  /// Throws FormatError.
  void add_archive(const Extent& layer, const std::function<void(uint64_t offset)>& on_progress);
  /// It follows no link, and enters no other file system. Returns how many folders could not be read.
  uint64_t add_folder(const std::string& root, const std::function<void()>& on_progress);

 private:
  std::shared_ptr<Content> content_of(TarReader& reader, const TarEntry& entry);

  Tree& tree_;
  uint64_t text_bytes_ = 0;
};

}  // namespace whereran::image
