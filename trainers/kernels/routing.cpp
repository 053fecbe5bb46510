#include "trainers/kernels/routing.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/routing.cpp"
#include <hwy/foreach_target.h>
// Per-target headers come after foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

constexpr Index kBlockSize = kCapsuleBlockSize;
constexpr Index kPrimaryFloats = kPrimaryCapsuleSize * kBlockSize;

// With 32 registers (AVX-512), each load is reused for two examples or rows.
constexpr Index kUnrollCount = kLanes == 16 ? 2 : 1;

template <Index kCount>
using PrimaryVectors = std::array<std::array<Vector, kPrimaryCapsuleSize>, kCount>;

/// Writes the predictions [example][row] and the routing logits of kCount examples, starting at
/// `example`. A row is one value of one class capsule.
template <Index kCount>
HWY_INLINE void compute_predictions(const RoutingBlock& args, Index example, Index lane,
                                    const float* agreement, float* predictions,
                                    Prefetcher& prefetcher) {
  const Index row_count = Index{args.class_count} * args.capsule_size;
  PrimaryVectors<kCount> primaries{};
  for (Index i = 0; i < kCount * kPrimaryCapsuleSize; ++i) {
    primaries[i / kPrimaryCapsuleSize][i % kPrimaryCapsuleSize] =
        load(args.primaries + example * kPrimaryFloats + i * kBlockSize + lane);
  }
  for (Index j = 0, row = 0; j < args.class_count; ++j) {
    std::array<Vector, kCount> logits{};
    for (Index e = 0; e < args.capsule_size; ++e, ++row) {
      prefetcher.prefetch_next();
      std::array<Vector, kCount> prediction{};
      for (Index d = 0; d < kPrimaryCapsuleSize; ++d) {
        const Vector weight = load(args.weights + row * kPrimaryFloats + d * kBlockSize + lane);
        for (Index i = 0; i < kCount; ++i)
          prediction[i] = hn::MulAdd(weight, primaries[i][d], prediction[i]);
      }
      for (Index i = 0; i < kCount; ++i) {
        store(prediction[i], predictions + (i * row_count + row) * kBlockSize);
        logits[i] = hn::MulAdd(prediction[i], broadcast(agreement[(example + i) * row_count + row]),
                               logits[i]);
      }
    }
    for (Index i = 0; i < kCount; ++i)
      store(logits[i], args.couplings + ((example + i) * args.class_count + j) * kBlockSize + lane);
  }
}

/// Replaces one example's logits in `couplings` by their softmax over the classes, and adds its
/// predictions, weighted by them, to `sums`.
HWY_INLINE void accumulate_predictions(const RoutingBlock& args, float* couplings,
                                       const float* predictions, float* sums) {
  Vector max_logit = load(couplings);
  for (Index j = 1; j < args.class_count; ++j)
    max_logit = hn::Max(max_logit, load(couplings + j * kBlockSize));
  Vector total = make_zero_vector();
  for (Index j = 0; j < args.class_count; ++j) {
    const Vector exponential = hn::Exp(kTag, hn::Sub(load(couplings + j * kBlockSize), max_logit));
    store(exponential, couplings + j * kBlockSize);
    total = hn::Add(total, exponential);
  }
  const Vector inverse_total = hn::Div(broadcast(1), total);
  for (Index j = 0, offset = 0; j < args.class_count; ++j) {
    const Vector coupling = hn::Mul(load(couplings + j * kBlockSize), inverse_total);
    store(coupling, couplings + j * kBlockSize);
    for (Index e = 0; e < args.capsule_size; ++e, offset += kBlockSize) {
      store(hn::MulAdd(coupling, load(predictions + offset), load(sums + offset)), sums + offset);
    }
  }
}

void run_routing_iteration(const RoutingBlock& block, const float* agreement, float* sums,
                           float* scratch) {
  const RoutingBlock args = block;  // A local copy, which the stores cannot alias.
  const Index row_count = Index{args.class_count} * args.capsule_size;
  Prefetcher prefetcher(
      args.prefetch,
      kBlockSize / kLanes * hwy::DivCeil(Index{args.batch_size}, kUnrollCount) * row_count);
  for (Index lane = 0; lane < kBlockSize; lane += kLanes) {
    for (Index example = 0; example < args.batch_size; example += kUnrollCount) {
      if (example + kUnrollCount <= args.batch_size) {
        compute_predictions<kUnrollCount>(args, example, lane, agreement, scratch, prefetcher);
      } else {
        compute_predictions<1>(args, example, lane, agreement, scratch, prefetcher);
      }
      for (Index i = example; i < std::min<Index>(example + kUnrollCount, args.batch_size); ++i) {
        accumulate_predictions(args, args.couplings + i * args.class_count * kBlockSize + lane,
                               scratch + (i - example) * row_count * kBlockSize,
                               sums + i * row_count * kBlockSize + lane);
      }
    }
  }
}

/// destination[i] = sum over k of get_factor(i, k) * source[k], for kCount indices i starting at
/// `first`. Each source[k] and destination[i] holds one primary capsule per lane.
template <Index kCount>
HWY_INLINE void sum_weighted_capsules(Index first, Index depth, const auto& get_factor,
                                      const float* source, float* destination,
                                      Prefetcher& prefetcher) {
  PrimaryVectors<kCount> sums{};
  for (Index k = 0; k < depth; ++k) {
    prefetcher.prefetch_next();
    std::array<Vector, kCount> factors{};
    for (Index i = 0; i < kCount; ++i) factors[i] = get_factor(first + i, k);
    for (Index d = 0; d < kPrimaryCapsuleSize; ++d) {
      const Vector value = load(source + k * kPrimaryFloats + d * kBlockSize);
      for (Index i = 0; i < kCount; ++i) sums[i][d] = hn::MulAdd(factors[i], value, sums[i][d]);
    }
  }
  HWY_UNROLL(16)
  for (Index i = 0; i < kCount * kPrimaryCapsuleSize; ++i) {
    store(sums[i / kPrimaryCapsuleSize][i % kPrimaryCapsuleSize],
          destination + first * kPrimaryFloats + i * kBlockSize);
  }
}

HWY_INLINE void sum_all_weighted_capsules(Index output_count, Index depth, const auto& get_factor,
                                          const float* source, float* destination,
                                          Prefetcher& prefetcher) {
  Index i = 0;
  for (; i + kUnrollCount <= output_count; i += kUnrollCount)
    sum_weighted_capsules<kUnrollCount>(i, depth, get_factor, source, destination, prefetcher);
  if (i < output_count)
    sum_weighted_capsules<1>(i, depth, get_factor, source, destination, prefetcher);
}

void backpropagate_routing(const RoutingBlock& block, const int* row_classes,
                           const float* sum_gradient, float* weight_gradient,
                           float* primary_gradient) {
  const RoutingBlock args = block;  // A local copy, which the stores cannot alias.
  const Index row_count = Index{args.class_count} * args.capsule_size;
  Prefetcher prefetcher(args.prefetch, 2 * kBlockSize / kLanes *
                                           hwy::DivCeil(args.batch_size * row_count, kUnrollCount));
  for (Index lane = 0; lane < kBlockSize; lane += kLanes) {
    const auto get_example_factor = [&](Index example, Index row) HWY_ATTR {
      return hn::Mul(load(args.couplings +
                          (example * args.class_count + row_classes[row]) * kBlockSize + lane),
                     broadcast(sum_gradient[example * row_count + row]));
    };
    const auto get_row_factor = [&](Index row, Index example)
                                    HWY_ATTR { return get_example_factor(example, row); };
    sum_all_weighted_capsules(args.batch_size, row_count, get_example_factor, args.weights + lane,
                              primary_gradient + lane, prefetcher);
    sum_all_weighted_capsules(row_count, args.batch_size, get_row_factor, args.primaries + lane,
                              weight_gradient + lane, prefetcher);
  }
}

HWY_INLINE Vector compute_dot_product(const float* left, const float* right, Index capsule_size) {
  Vector sum = make_zero_vector();
  for (Index d = 0; d < capsule_size; ++d)
    sum = hn::MulAdd(load(left + d * kBlockSize), load(right + d * kBlockSize), sum);
  return sum;
}

/// squash(s) = q * compute_squash_scale(q) * s, where q = |s|^2.
HWY_INLINE Vector compute_squash_scale(Vector q, float epsilon) {
  return hn::Div(broadcast(1),
                 hn::Mul(hn::Add(broadcast(1), q), hn::Sqrt(hn::Add(q, broadcast(epsilon)))));
}

void squash_capsules(const float* raw, Index block_count, Index capsule_size, float epsilon,
                     float* squashed) {
  for (Index i = 0; i < block_count * kBlockSize; i += kLanes) {
    const Index first = i / kBlockSize * capsule_size * kBlockSize + i % kBlockSize;
    const Vector q = compute_dot_product(raw + first, raw + first, capsule_size);
    const Vector factor = hn::Mul(q, compute_squash_scale(q, epsilon));
    for (Index offset = first; offset < first + capsule_size * kBlockSize; offset += kBlockSize) {
      store(hn::Mul(factor, load(raw + offset)), squashed + offset);
    }
  }
}

void backpropagate_squash(const float* raw, Index block_count, Index capsule_size, float epsilon,
                          float* gradient) {
  for (Index i = 0; i < block_count * kBlockSize; i += kLanes) {
    const Index first = i / kBlockSize * capsule_size * kBlockSize + i % kBlockSize;
    const Vector q = compute_dot_product(raw + first, raw + first, capsule_size);
    const Vector scale = compute_squash_scale(q, epsilon);
    // Twice the derivative of `factor` with respect to q.
    const Vector slope = hn::Mul(scale, hn::Sub(hn::Div(broadcast(2), hn::Add(broadcast(1), q)),
                                                hn::Div(q, hn::Add(q, broadcast(epsilon)))));
    const Vector radial_factor =
        hn::Mul(slope, compute_dot_product(raw + first, gradient + first, capsule_size));
    const Vector factor = hn::Mul(q, scale);
    for (Index offset = first; offset < first + capsule_size * kBlockSize; offset += kBlockSize) {
      store(hn::MulAdd(radial_factor, load(raw + offset), hn::Mul(factor, load(gradient + offset))),
            gradient + offset);
    }
  }
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(run_routing_iteration);
HWY_EXPORT(backpropagate_routing);
HWY_EXPORT(squash_capsules);
HWY_EXPORT(backpropagate_squash);

void run_routing_iteration(const RoutingBlock& block, const float* agreement, float* sums,
                           float* scratch) {
  HWY_DYNAMIC_DISPATCH(run_routing_iteration)(block, agreement, sums, scratch);
}

void backpropagate_routing(const RoutingBlock& block, const int* row_classes,
                           const float* sum_gradient, float* weight_gradient,
                           float* primary_gradient) {
  HWY_DYNAMIC_DISPATCH(backpropagate_routing)(block, row_classes, sum_gradient, weight_gradient,
                                              primary_gradient);
}

void squash_capsules(const float* raw, int block_count, int capsule_size, float epsilon,
                     float* squashed) {
  HWY_DYNAMIC_DISPATCH(squash_capsules)(raw, block_count, capsule_size, epsilon, squashed);
}

void backpropagate_squash(const float* raw, int block_count, int capsule_size, float epsilon,
                          float* gradient) {
  HWY_DYNAMIC_DISPATCH(backpropagate_squash)(raw, block_count, capsule_size, epsilon, gradient);
}

}  // namespace lehr
#endif
