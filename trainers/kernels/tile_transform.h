// Multiplies many tiles of pixels by one small matrix: the input, filter and output transforms of a
// Toom-Cook (Winograd) convolution.
#pragma once

#include <span>

namespace lehr {

inline constexpr int kMaxTileInputs = 8;
/// The offset of a pixel outside the image. It reads as zero and is never written.
inline constexpr int kPaddingOffset = -1;

/// For each tile and channel, output[i] = sum over j of matrix[i][j] * input[j].
struct TileTransformArgs {
  std::span<const float> matrix;  ///< [output][input]
  int input_count = 0;            ///< At most kMaxTileInputs.
  int tile_count = 0;
  int channel_count = 0;
  const float* source = nullptr;
  const int* source_offsets = nullptr;  ///< [tile][input]
  float* destination = nullptr;
  const int* destination_offsets = nullptr;  ///< [tile][output]
  bool accumulate = false;                   ///< Adds to `destination` instead of overwriting it.
};

void transform_tiles(const TileTransformArgs& args);

}  // namespace lehr
