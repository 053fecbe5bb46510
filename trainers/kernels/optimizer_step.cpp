#include "trainers/kernels/optimizer_step.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/optimizer_step.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

void apply_optimizer_step(const OptimizerStep& shared_step, const float* gradient, Index count,
                          float* weights, float* first_moments, float* second_moments) {
  const OptimizerStep step = shared_step;  // A local copy, which the stores cannot alias.
  for (Index i = 0; i < count; i += kLanes) {
    const Vector w = load(weights + i);
    const Vector g = hn::MulAdd(broadcast(step.weight_decay), w, load(gradient + i));
    const Vector gradient_term = step.is_adam ? hn::Mul(broadcast(1 - step.momentum), g) : g;
    Vector direction = hn::MulAdd(broadcast(step.momentum), load(first_moments + i), gradient_term);
    store(direction, first_moments + i, count - i);
    if (step.is_adam) {
      const Vector previous_moment = load(second_moments + i);
      const Vector second_moment = hn::MulAdd(broadcast(step.one_minus_beta2),
                                              hn::MulSub(g, g, previous_moment), previous_moment);
      store(second_moment, second_moments + i, count - i);
      direction =
          hn::Div(direction, hn::MulAdd(hn::Sqrt(second_moment), broadcast(step.bias_correction),
                                        broadcast(step.epsilon)));
    }
    store(hn::NegMulAdd(broadcast(step.learning_rate), direction, w), weights + i, count - i);
  }
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(apply_optimizer_step);

void apply_optimizer_step(const OptimizerStep& step, const float* gradient, std::ptrdiff_t count,
                          float* weights, float* first_moments, float* second_moments) {
  HWY_DYNAMIC_DISPATCH(apply_optimizer_step)(step, gradient, count, weights, first_moments,
                                             second_moments);
}

}  // namespace lehr
#endif
