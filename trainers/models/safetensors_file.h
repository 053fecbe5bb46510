// Reads and writes named float32 arrays with JSON metadata in the safetensors format. Reading
// executes no code from the file, and Python's `safetensors` package can open it.
#pragma once

#include "base/files.h"
#include "trainers/models/weights.h"

namespace lehr {

struct SafetensorsFile {
  Json metadata;
  Weights arrays;

  /// Replaces `path` atomically and syncs it to disk. The file includes a SHA-256 checksum.
  void write(const fs::path& path) const;
  /// Throws InputError if the file is malformed, or if it has a checksum that does not match.
  static SafetensorsFile read(const fs::path& path);
};

}  // namespace lehr
