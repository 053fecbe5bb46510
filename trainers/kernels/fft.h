// SIMD building blocks of the fast Fourier transform (FFT), on split-complex arrays.
#pragma once

#include <complex>

namespace lehr {

/// A complex array with separate real and imaginary parts, each stored in a Buffer.
struct SplitComplex {
  float* real = nullptr;
  float* imaginary = nullptr;
};

/// One pass of a Stockham FFT over all columns of a matrix. The input layout is
/// [radix][group][run_length], and the output layout [group][radix][run_length].
struct FftPassArgs {
  int radix = 2;  ///< 2 to 5.
  int group_count = 1;
  int run_length = 0;                             ///< A multiple of kMaxVectorLanes.
  const std::complex<float>* roots = nullptr;     ///< [radix]: the roots of unity.
  const std::complex<float>* twiddles = nullptr;  ///< [group][radix]
};

void run_fft_pass(const FftPassArgs& args, SplitComplex source, SplitComplex destination);

/// Multiplies `values` by `factors` in place. `count` must be a multiple of kMaxVectorLanes.
void apply_twiddles(SplitComplex values, SplitComplex factors, int count);

/// Convert `count` complex values between interleaved (real, imaginary) pairs and split form.
void deinterleave_pairs(const float* pairs, int count, SplitComplex destination);
void interleave_pairs(SplitComplex source, int count, float* pairs);

/// output[k] = (z[k] + conj z[n - k]) / 2 + factors[k] (z[k] - conj z[n - k]) / 2, for 0 < k < n.
///
/// Converts the FFT of a real signal packed into n complex values to the signal's own spectrum or,
/// with the inverse `factors`, back.
void unpack_real_fft(SplitComplex z, SplitComplex factors, int n, SplitComplex output);

/// Writes the magnitudes of `count` interleaved complex values.
void compute_magnitudes(const float* pairs, int count, float* output);

}  // namespace lehr
