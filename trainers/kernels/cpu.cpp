#include "trainers/kernels/cpu.h"

#include <pmmintrin.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/cpu.cpp"
#include <hwy/foreach_target.h>
// Per-target headers come after foreach_target.h.
#include <hwy/highway.h>

namespace lehr::HWY_NAMESPACE {
namespace {

// Dispatched like the kernels, so it always reports their target.
const char* get_target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace lehr::HWY_NAMESPACE

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(get_target_name);

std::string get_instruction_set() { return HWY_DYNAMIC_DISPATCH(get_target_name)(); }

ScopedFlushDenormals::ScopedFlushDenormals() : saved_mxcsr_(_mm_getcsr()) {
  _mm_setcsr(saved_mxcsr_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}

ScopedFlushDenormals::~ScopedFlushDenormals() { _mm_setcsr(saved_mxcsr_); }

}  // namespace lehr
#endif
