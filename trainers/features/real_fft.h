// FFT of real signals, its inverse and the analytic signal, zero-padded to an efficient size.
#pragma once

#include <complex>
#include <memory>
#include <span>
#include <vector>

namespace lehr {

using Complex = std::complex<float>;

/// Writes the absolute value of each of `values` to `out`.
void compute_magnitudes(std::span<const Complex> values, float* out);

/// Returns the smallest multiple of 8 that is at least `min_size` and has no prime factor above 5.
int find_fft_size(int min_size);

/// An FFT of size find_fft_size(min_size). Transforms are not normalized: a forward and an inverse
/// transform multiply the signal by get_size() / 2. A returned span is valid until the next call of
/// the same method or of compute_forward().
class RealFft {
 public:
  explicit RealFft(int min_size);
  RealFft(const RealFft&) = delete;
  RealFft& operator=(const RealFft&) = delete;
  ~RealFft();

  int get_size() const { return static_cast<int>(samples_.size()); }

  /// Zero-pads `samples` to get_size() and returns the get_size() / 2 + 1 bins from DC to Nyquist.
  /// The caller may modify them before calling one of the methods below.
  std::span<Complex> compute_forward(std::span<const float> samples);
  /// Returns the inverse transform of the current bins.
  std::span<const float> compute_inverse();
  /// Returns the analytic signal of the first get_size() / 2 bins, at half the sample rate.
  std::span<const Complex> compute_analytic_signal();

 private:
  struct Plan;

  std::unique_ptr<Plan> plan_;
  std::vector<float> samples_;
  std::vector<Complex> bins_;
  std::vector<Complex> analytic_signal_;
};

}  // namespace lehr
