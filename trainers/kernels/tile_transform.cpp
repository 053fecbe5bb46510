#include "trainers/kernels/tile_transform.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/tile_transform.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

/// Transforms kVectorCount vectors of one tile's channels, starting at `channel`.
template <Index kInputCount, Index kVectorCount>
HWY_INLINE void transform_channels(const TileTransformArgs& args, Index output_count, Index tile,
                                   Index channel) {
  std::array<std::array<Vector, kVectorCount>, kInputCount> inputs{};
  HWY_UNROLL(8)
  for (Index j = 0; j < kInputCount; ++j) {
    const Index pixel_offset = args.source_offsets[tile * kInputCount + j];
    if (HWY_UNLIKELY(pixel_offset == kPaddingOffset)) continue;
    for (Index v = 0; v < kVectorCount; ++v)
      inputs[j][v] = load(args.source + pixel_offset + channel + v * kLanes);
  }
  const float* coefficients = args.matrix.data();
  for (Index i = 0; i < output_count; ++i, coefficients += kInputCount) {
    const Index pixel_offset = args.destination_offsets[tile * output_count + i];
    if (HWY_UNLIKELY(pixel_offset == kPaddingOffset)) continue;
    float* destination = args.destination + pixel_offset + channel;
    std::array<Vector, kVectorCount> sums{};
    for (Index v = 0; v < kVectorCount && args.accumulate; ++v)
      sums[v] = load(destination + v * kLanes);
    HWY_UNROLL(8)
    for (Index j = 0; j < kInputCount; ++j) {
      for (Index v = 0; v < kVectorCount; ++v)
        sums[v] = hn::MulAdd(broadcast(coefficients[j]), inputs[j][v], sums[v]);
    }
    for (Index v = 0; v < kVectorCount; ++v) {
      store(sums[v], destination + v * kLanes,
            kVectorCount > 1 ? kLanes : args.channel_count - channel);
    }
  }
}

/// Recurses to the instantiation whose kInputCount equals `input_count`.
template <Index kInputCount>
HWY_NOINLINE void transform_with_input_count(const TileTransformArgs& shared_args) {
  if constexpr (kInputCount > 1) {
    if (shared_args.input_count < kInputCount) {
      transform_with_input_count<kInputCount - 1>(shared_args);
      return;
    }
  }
  const TileTransformArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const Index output_count = std::ssize(args.matrix) / kInputCount;
  constexpr Index kVectorCount = kLanes == 16 || kInputCount <= 6 ? 2 : 1;
  for (Index tile = 0; tile < args.tile_count; ++tile) {
    Index c = 0;
    for (; kVectorCount > 1 && c + kVectorCount * kLanes <= args.channel_count;
         c += kVectorCount * kLanes) {
      transform_channels<kInputCount, kVectorCount>(args, output_count, tile, c);
    }
    for (; c < args.channel_count; c += kLanes)
      transform_channels<kInputCount, 1>(args, output_count, tile, c);
  }
}

void transform_tiles(const TileTransformArgs& args) {
  transform_with_input_count<kMaxTileInputs>(args);
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(transform_tiles);

void transform_tiles(const TileTransformArgs& args) { HWY_DYNAMIC_DISPATCH(transform_tiles)(args); }

}  // namespace lehr
#endif
