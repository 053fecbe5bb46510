#include "trainers/kernels/fft.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/fft.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

struct ComplexVector {
  Vector real;
  Vector imaginary;
};

HWY_INLINE ComplexVector load_complex(SplitComplex source, Index index) {
  return {load(source.real + index), load(source.imaginary + index)};
}
HWY_INLINE void store_complex(const ComplexVector& value, SplitComplex destination, Index index,
                              Index max_lanes = kLanes) {
  store(value.real, destination.real + index, max_lanes);
  store(value.imaginary, destination.imaginary + index, max_lanes);
}
HWY_INLINE ComplexVector broadcast_complex(std::complex<float> value) {
  return {broadcast(value.real()), broadcast(value.imag())};
}
HWY_INLINE ComplexVector add_complex(const ComplexVector& a, const ComplexVector& b) {
  return {hn::Add(a.real, b.real), hn::Add(a.imaginary, b.imaginary)};
}
HWY_INLINE ComplexVector subtract_complex(const ComplexVector& a, const ComplexVector& b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imaginary, b.imaginary)};
}
HWY_INLINE ComplexVector multiply_complex(const ComplexVector& a, const ComplexVector& b) {
  return {hn::MulSub(a.real, b.real, hn::Mul(a.imaginary, b.imaginary)),
          hn::MulAdd(a.real, b.imaginary, hn::Mul(a.imaginary, b.real))};
}

template <Index kRadix>
HWY_INLINE std::array<ComplexVector, kRadix> compute_butterfly(
    const std::array<ComplexVector, kRadix>& x, const std::complex<float>* roots) {
  if constexpr (kRadix == 2) {
    return {add_complex(x[0], x[1]), subtract_complex(x[0], x[1])};
  } else if constexpr (kRadix == 4) {
    const ComplexVector odd = subtract_complex(x[1], x[3]);
    const auto even =
        compute_butterfly<2>({add_complex(x[0], x[2]), add_complex(x[1], x[3])}, roots);
    const auto rotated = compute_butterfly<2>(
        {subtract_complex(x[0], x[2]), {odd.imaginary, hn::Neg(odd.real)}}, roots);
    return {even[0], rotated[0], even[1], rotated[1]};
  } else {
    std::array<ComplexVector, kRadix> y{};
    HWY_UNROLL(5)
    for (Index k = 0; k < kRadix; ++k) {
      y[k] = x[0];
      HWY_UNROLL(5)
      for (Index j = 1; j < kRadix; ++j) {
        y[k] = add_complex(
            y[k], k == 0 ? x[j] : multiply_complex(x[j], broadcast_complex(roots[j * k % kRadix])));
      }
    }
    return y;
  }
}

template <Index kRadix>
void run_radix_pass(const FftPassArgs args, SplitComplex source, SplitComplex destination) {
  for (Index group = 0; group < args.group_count; ++group) {
    for (Index i = 0; i < args.run_length; i += kLanes) {
      std::array<ComplexVector, kRadix> x{};
      HWY_UNROLL(5)
      for (Index j = 0; j < kRadix; ++j)
        x[j] = load_complex(source, (j * args.group_count + group) * args.run_length + i);
      x = compute_butterfly<kRadix>(x, args.roots);
      HWY_UNROLL(5)
      for (Index k = 0; k < kRadix; ++k) {
        store_complex(
            k == 0 ? x[k]
                   : multiply_complex(x[k], broadcast_complex(args.twiddles[group * kRadix + k])),
            destination, (group * kRadix + k) * args.run_length + i);
      }
    }
  }
}

void run_fft_pass(const FftPassArgs& args, SplitComplex source, SplitComplex destination) {
  if (args.radix == 2) run_radix_pass<2>(args, source, destination);
  if (args.radix == 3) run_radix_pass<3>(args, source, destination);
  if (args.radix == 4) run_radix_pass<4>(args, source, destination);
  if (args.radix == 5) run_radix_pass<5>(args, source, destination);
}

void apply_twiddles(SplitComplex values, SplitComplex factors, Index count) {
  for (Index i = 0; i < count; i += kLanes)
    store_complex(multiply_complex(load_complex(values, i), load_complex(factors, i)), values, i);
}

void deinterleave_pairs(const float* pairs, Index count, SplitComplex destination) {
  Index i = 0;
  for (ComplexVector value{}; i + kLanes <= count; i += kLanes) {
    hn::LoadInterleaved2(kTag, pairs + 2 * i, value.real, value.imaginary);
    store_complex(value, destination, i);
  }
  for (; i < count; ++i) {
    destination.real[i] = pairs[2 * i];
    destination.imaginary[i] = pairs[2 * i + 1];
  }
}

void interleave_pairs(SplitComplex source, Index count, float* pairs) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreInterleaved2(load(source.real + i), load(source.imaginary + i), kTag, pairs + 2 * i);
  for (; i < count; ++i) {
    pairs[2 * i] = source.real[i];
    pairs[2 * i + 1] = source.imaginary[i];
  }
}

void unpack_real_fft(SplitComplex z, SplitComplex factors, Index n, SplitComplex output) {
  for (Index k = 1; k < n; k += kLanes) {
    const Index count = std::min(kLanes, n - k);
    const auto load_reversed = [&](const float* part) HWY_ATTR {
      const Vector values = hn::Reverse(kTag, load(part + n - k - count + 1));
      return count == kLanes ? values : hn::SlideDownLanes(kTag, values, kLanes - count);
    };
    const ComplexVector value = load_complex(z, k);
    const ComplexVector mirrored_conjugate{load_reversed(z.real),
                                           hn::Neg(load_reversed(z.imaginary))};
    const ComplexVector sum = add_complex(
        add_complex(value, mirrored_conjugate),
        multiply_complex(load_complex(factors, k), subtract_complex(value, mirrored_conjugate)));
    store_complex({hn::Mul(sum.real, broadcast(0.5F)), hn::Mul(sum.imaginary, broadcast(0.5F))},
                  output, k, count);
  }
}

void compute_magnitudes(const float* pairs, Index count, float* output) {
  Index i = 0;
  for (ComplexVector z{}; i + kLanes <= count; i += kLanes) {
    hn::LoadInterleaved2(kTag, pairs + 2 * i, z.real, z.imaginary);
    store(hn::Sqrt(hn::MulAdd(z.real, z.real, hn::Mul(z.imaginary, z.imaginary))), output + i);
  }
  for (; i < count; ++i)
    output[i] = std::sqrt(pairs[2 * i] * pairs[2 * i] + pairs[2 * i + 1] * pairs[2 * i + 1]);
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(run_fft_pass);
HWY_EXPORT(apply_twiddles);
HWY_EXPORT(deinterleave_pairs);
HWY_EXPORT(interleave_pairs);
HWY_EXPORT(unpack_real_fft);
HWY_EXPORT(compute_magnitudes);

void run_fft_pass(const FftPassArgs& args, SplitComplex source, SplitComplex destination) {
  HWY_DYNAMIC_DISPATCH(run_fft_pass)(args, source, destination);
}
void apply_twiddles(SplitComplex values, SplitComplex factors, int count) {
  HWY_DYNAMIC_DISPATCH(apply_twiddles)(values, factors, count);
}
void deinterleave_pairs(const float* pairs, int count, SplitComplex destination) {
  HWY_DYNAMIC_DISPATCH(deinterleave_pairs)(pairs, count, destination);
}
void interleave_pairs(SplitComplex source, int count, float* pairs) {
  HWY_DYNAMIC_DISPATCH(interleave_pairs)(source, count, pairs);
}
void unpack_real_fft(SplitComplex z, SplitComplex factors, int n, SplitComplex output) {
  HWY_DYNAMIC_DISPATCH(unpack_real_fft)(z, factors, n, output);
}
void compute_magnitudes(const float* pairs, int count, float* output) {
  HWY_DYNAMIC_DISPATCH(compute_magnitudes)(pairs, count, output);
}

}  // namespace lehr
#endif
