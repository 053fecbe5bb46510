#include "tools/bench/peak_flops.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/peak_flops.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

double run_fma_loop() {
  constexpr Index kIterationCount = 100'000;
  constexpr Index kAccumulatorCount = 12;  // Enough to hide the FMA latency.
  std::array<Vector, kAccumulatorCount> sums{};
  for (Index i = 0; i < kAccumulatorCount; ++i) sums[i] = hn::Iota(kTag, i);
  for (Index iteration = 0; iteration < kIterationCount; ++iteration) {
    HWY_UNROLL(12)
    for (Index i = 0; i < kAccumulatorCount; ++i)
      sums[i] = hn::MulAdd(sums[i], broadcast(0.5F), broadcast(1));
  }
  for (const Vector sum : sums) hwy::PreventElision(hn::ReduceSum(kTag, sum));
  return 2.0 * kIterationCount * kAccumulatorCount * kLanes;
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(run_fma_loop);

double run_fma_loop() { return HWY_DYNAMIC_DISPATCH(run_fma_loop)(); }

}  // namespace lehr
#endif
