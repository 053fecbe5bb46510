// Dynamic routing on tensor cores. A primary capsule has 8 values, which is exactly the depth of
// one operation. A lane holds values 2 * member and 2 * member + 1 of examples group and group + 8.
#pragma once

#include "trainers/cuda/device/solver.h"
#include "trainers/cuda/device/squash.h"

namespace lehr::cuda {

inline constexpr int kPrimarySize = Capsules::kPrimarySize;
inline constexpr int kWarpPrimaries = Routing::kTilePrimaries / kWarpsPerBlock;
inline constexpr int kSharedPrimaryValues =
    Routing::kTilePrimaries * CapsuleShape::kTileSize * kPrimarySize;
static_assert(kPrimarySize == 8 && kWarpPrimaries == 4);

/// [example][value]: a lane's part of one primary capsule in a tile of examples.
using PrimaryPair = std::array<Vector2, 2>;

LEHR_DEVICE int get_lane_example(int first_example, int i) {
  return first_example + get_group() + 8 * i;
}

LEHR_DEVICE int get_weight_offset(const CapsuleShape& shape, int primary, int label, int value) {
  return ((primary * shape.class_count + label) * shape.get_padded_size() + value) * kPrimarySize;
}

LEHR_DEVICE int get_coupling_offset(const CapsuleShape& shape, int primary, int label,
                                    int example) {
  return (primary * shape.class_count + label) * shape.get_padded_batch_size() + example;
}

LEHR_DEVICE int get_input_offset(const Matrix& input, int example, int primary, int i) {
  return input.get_offset(example, primary * kPrimarySize + 2 * get_member() + i);
}

/// Loads the unsquashed capsule. Examples beyond the batch repeat its last one.
LEHR_DEVICE PrimaryPair load_primary(const Routing& task, int first_example, int primary) {
  const Matrix input = task.input;
  PrimaryPair pair{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int example = std::min(get_lane_example(first_example, i / 2), task.shape.batch_size - 1);
    pair[i / 2][i % 2] = load_scalar(input.data, get_input_offset(input, example, primary, i % 2));
  }
  return pair;
}

LEHR_DEVICE float get_dot_product(const Vector2& left, const Vector2& right) {
  return sum_group(left[0] * right[0] + left[1] * right[1]);
}

LEHR_DEVICE LeftFragment<1> make_left_fragment(const PrimaryPair& pair, float upper_factor,
                                               float lower_factor) {
  return {{{upper_factor * pair[0][0], lower_factor * pair[1][0], upper_factor * pair[0][1],
            lower_factor * pair[1][1]}}};
}

/// The tile of one block of a routing iteration. Indices past the last primary repeat it.
struct RoutingTile {
  int first_example = 0;
  int first_primary = 0;
  int primary_count = 0;

  LEHR_DEVICE int get_primary(int index) const {
    return first_primary + std::min(index, primary_count - 1);
  }
};

/// The squashed primaries are in shared memory as [primary of the tile][example][value].
LEHR_DEVICE Vector2& get_shared_primary(Scratch& scratch, int index, int i) {
  return get_vector<2>(scratch, ((index * 2 + i) * kWarpSize + get_lane()) * 2);
}

LEHR_DEVICE std::array<PrimaryPair, kWarpPrimaries> squash_primaries(const Routing& task,
                                                                     const RoutingTile& tile,
                                                                     Scratch& scratch) {
  std::array<PrimaryPair, kWarpPrimaries> pairs{};
#pragma unroll
  for (int p = 0; p < kWarpPrimaries; ++p) {
    pairs[p] =
        load_primary(task, tile.first_example, tile.get_primary(get_warp() * kWarpPrimaries + p));
  }
#pragma unroll
  for (int k = 0; k < 2 * kWarpPrimaries; ++k) {
    const int index = get_warp() * kWarpPrimaries + k / 2;
    Vector2& values = pairs[k / 2][k % 2];
    const float factor = get_squash_factor(get_dot_product(values, values));
    values = {{factor * values[0], factor * values[1]}};
    get_shared_primary(scratch, index, k % 2) = values;
    if (task.primaries == nullptr || index >= tile.primary_count) continue;
    const int row = (tile.first_primary + index) * task.shape.get_padded_batch_size() +
                    get_lane_example(tile.first_example, k % 2);
    store(task.primaries, row * kPrimarySize + 2 * get_member(), values);
  }
  return pairs;
}

/// The routing logits of one class: each prediction's dot product with the agreement. Member p of
/// each group returns those of the warp's primary p, for its two examples.
LEHR_DEVICE Vector2 compute_logits(const Routing& task, const RoutingTile& tile, int label,
                                   const std::array<PrimaryPair, kWarpPrimaries>& pairs) {
  const CapsuleShape shape = task.shape;
  const float scale = get_operand_scale(task.is_precise);
  std::array<Vector2, kWarpPrimaries> products{};
#pragma unroll 1
  for (int value = 0; value < shape.get_padded_size(); value += CapsuleShape::kTileSize) {
    std::array<Vector2, 4> agreements{};  // [tile of 8 values][example]
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int offset = shape.get_class_offset(get_lane_example(tile.first_example, i % 2), label);
      agreements[i] = load<2>(task.agreement, offset + value + i / 2 * 8 + 2 * get_member());
    }
    std::array<RightFragment<2>, kWarpPrimaries> weights{};
#pragma unroll
    for (int k = 0; k < 2 * kWarpPrimaries; ++k) {
      const int primary = tile.get_primary(get_warp() * kWarpPrimaries + k / 2);
      const int offset = get_weight_offset(shape, primary, label, value + k % 2 * 8);
      const Vector2 pair = load<2>(task.weights, offset + 2 * get_lane());
      weights[k / 2][k % 2] = {scale * pair[0], scale * pair[1]};
    }
#pragma unroll
    for (int p = 0; p < kWarpPrimaries; ++p) {
      SumFragment<1, 2> predictions{};
      multiply(predictions, make_left_fragment(pairs[p], scale, scale), weights[p],
               task.is_precise);
#pragma unroll
      for (int i = 0; i < 8; ++i)
        products[p][i / 2 % 2] += predictions[0][i / 4][i % 4] * agreements[i / 2][i % 2];
    }
  }
  Vector2 logits{};
#pragma unroll
  for (int k = 0; k < 2 * kWarpPrimaries; ++k) {
    const float logit = sum_group(products[k / 2][k % 2]);
    if (get_member() == k / 2) logits[k % 2] = logit;
  }
  return logits;
}

/// The softmax over the classes. Each lane stores the logits that it later normalizes.
LEHR_DEVICE void compute_couplings(const Routing& task, const RoutingTile& tile,
                                   const std::array<PrimaryPair, kWarpPrimaries>& pairs,
                                   Scratch& scratch) {
  const CapsuleShape shape = task.shape;
  const int index = get_warp() * kWarpPrimaries + get_member();
  const bool has_primary = index < tile.primary_count;
  const auto get_coupling = [&](int label, int i) -> float& {
    return assume_global(task.couplings)[get_coupling_offset(
        shape, tile.first_primary + index, label, get_lane_example(tile.first_example, i))];
  };
  // Reading a logit back is faster from shared memory, which has room for the first classes.
  const auto get_logit = [&](int label, int i) -> float& {
    const int offset = kSharedPrimaryValues + (2 * label + i) * kThreadsPerBlock + get_thread();
    return offset < kScratchSize ? scratch[offset] : get_coupling(label, i);
  };
  const bool is_uniform = task.agreement == nullptr;
  Vector2 maximum{};
  Vector2 total{};
#pragma unroll 1
  for (int label = 0; label < shape.class_count && !is_uniform; ++label) {
    const Vector2 logits = compute_logits(task, tile, label, pairs);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float previous = label == 0 ? logits[i] : maximum[i];
      maximum[i] = fmaxf(previous, logits[i]);
      total[i] = total[i] * expf(previous - maximum[i]) + expf(logits[i] - maximum[i]);
      if (has_primary) get_logit(label, i) = logits[i];
    }
  }
#pragma unroll 1
  for (int label = 0; label < shape.class_count && has_primary; ++label) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      get_coupling(label, i) = is_uniform ? 1 / static_cast<float>(shape.class_count)
                                          : expf(get_logit(label, i) - maximum[i]) / total[i];
    }
  }
}

/// Sums the coupled predictions of 8 values of one class over the tile's primaries.
LEHR_DEVICE void sum_predictions(const Routing& task, const RoutingTile& tile, int label, int value,
                                 Scratch& scratch) {
  constexpr int kUnroll = 8;
  const CapsuleShape shape = task.shape;
  const bool is_precise = task.is_precise;
  const float scale = get_operand_scale(is_precise);
  const float* lane_couplings =
      task.couplings +
      get_coupling_offset(shape, 0, label, get_lane_example(tile.first_example, 0));
  const float* lane_weights =
      task.weights + get_weight_offset(shape, 0, label, value) + std::ptrdiff_t{2} * get_lane();
  SumFragment<1, 1> sums{};
#pragma unroll 1
  for (int first = 0; first < tile.primary_count; first += kUnroll) {
    std::array<Vector2, kUnroll> couplings{};
    std::array<Vector2, kUnroll> weights{};
#pragma unroll
    for (int p = 0; p < kUnroll; ++p) {
      const int primary = tile.get_primary(first + p);
      const int offset = get_coupling_offset(shape, primary, 0, 0);
      couplings[p] = {
          {load_scalar(lane_couplings, offset), load_scalar(lane_couplings + 8, offset)}};
      weights[p] = load<2>(lane_weights, get_weight_offset(shape, primary, 0, 0));
    }
#pragma unroll
    for (int p = 0; p < kUnroll; ++p) {
      const PrimaryPair pair{get_shared_primary(scratch, first + p, 0),
                             get_shared_primary(scratch, first + p, 1)};
      const float factor = first + p < tile.primary_count ? scale : 0;
      multiply(sums, make_left_fragment(pair, scale * couplings[p][0], scale * couplings[p][1]),
               RightFragment<1>{{{factor * weights[p][0], factor * weights[p][1]}}}, is_precise);
    }
  }
  const int first_row =
      tile.first_primary / Routing::kTilePrimaries * shape.get_padded_batch_size();
#pragma unroll
  for (std::size_t i = 0; i < 2; ++i) {
    const int row = first_row + get_lane_example(tile.first_example, static_cast<int>(i));
    store(task.partial_sums, shape.get_class_offset(row, label) + value + 2 * get_member(),
          Vector2{{sums[0][0][2 * i], sums[0][0][2 * i + 1]}});
  }
}

/// Blocks are ordered [tile of primaries][tile of examples].
LEHR_DEVICE void run_routing_forward(const Routing& task, int block, Scratch& scratch) {
  const int example_tile_count = divide_up(task.shape.batch_size, CapsuleShape::kTileSize);
  const int first_primary = block / example_tile_count * Routing::kTilePrimaries;
  const RoutingTile tile{.first_example = block % example_tile_count * CapsuleShape::kTileSize,
                         .first_primary = first_primary,
                         .primary_count = std::min(+Routing::kTilePrimaries,
                                                   task.shape.primary_count - first_primary)};
  compute_couplings(task, tile, squash_primaries(task, tile, scratch), scratch);
  synchronize_block();
  const int tiles_per_class = task.shape.get_padded_size() / 8;
#pragma unroll 1
  for (int i = get_warp(); i < task.shape.class_count * tiles_per_class; i += kWarpsPerBlock)
    sum_predictions(task, tile, i / tiles_per_class, i % tiles_per_class * 8, scratch);
}

}  // namespace lehr::cuda
