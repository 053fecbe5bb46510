// Eigen's FFT is not vectorized and took 80 % of the time of a study on spectra. FFTW is licensed
// under the GPL.
#include "trainers/features/real_fft.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "trainers/kernels/buffer.h"
#include "trainers/kernels/fft.h"
#include "trainers/kernels/gemm.h"

namespace lehr {
namespace {

/// Returns exp(-2 pi i * numerator / denominator).
Complex compute_unit_root(long numerator, long denominator) {
  return Complex(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator) /
                                     static_cast<double>(denominator)));
}

/// Complex values stored as separate real and imaginary arrays.
struct ComplexBuffer {
  Buffer real;
  Buffer imaginary;

  explicit ComplexBuffer(std::ptrdiff_t size) : real(size), imaginary(size) {}
  SplitComplex get_view(std::ptrdiff_t i = 0) { return {&real[i], &imaginary[i]}; }
  void set_value(std::ptrdiff_t i, Complex value) {
    real[i] = value.real();
    imaginary[i] = value.imag();
  }
};

/// A mixed-radix complex FFT of each column of a matrix.
class ColumnFft {
 public:
  ColumnFft(int length, int width) {
    for (int run = width; length > 1;) {
      const int radix =
          *std::ranges::find_if(kRadices, [&](int factor) { return length % factor == 0; });
      Pass& pass = passes_.emplace_back(FftPassArgs{radix, length / radix, run});
      for (int j = 0; j < radix; ++j) pass.roots.push_back(compute_unit_root(j, radix));
      for (long i = 0; i < length; ++i)
        pass.twiddles.push_back(compute_unit_root(i / radix * (i % radix), length));
      length /= radix;
      run *= radix;
    }
  }

  void transform_columns(ComplexBuffer& values, ComplexBuffer& scratch) const {
    for (const auto& [sizes, roots, twiddles] : passes_) {
      run_fft_pass(
          {sizes.radix, sizes.group_count, sizes.run_length, roots.data(), twiddles.data()},
          values.get_view(), scratch.get_view());
      std::swap(values, scratch);
    }
  }

 private:
  static constexpr std::array kRadices{4, 2, 3, 5};

  struct Pass {
    FftPassArgs sizes;
    std::vector<Complex> roots;
    std::vector<Complex> twiddles;
  };

  std::vector<Pass> passes_;
};

/// Returns the row count of the factorization `size = rows * columns` that needs the least SIMD
/// padding. Ties go to the most nearly square matrix.
int select_row_count(int size) {
  const auto compute_padding_cost = [&](int row_count) {
    return std::pair(round_up_to_vector(row_count) * (size / row_count) +
                         round_up_to_vector(size / row_count) * row_count,
                     std::abs(row_count - size / row_count));
  };
  int best_row_count = 1;
  for (int row_count = 2; row_count * row_count <= size; ++row_count) {
    if (size % row_count == 0 &&
        compute_padding_cost(row_count) < compute_padding_cost(best_row_count))
      best_row_count = row_count;
  }
  return best_row_count;
}

float* as_floats(std::vector<Complex>& values) { return reinterpret_cast<float*>(values.data()); }

}  // namespace

int find_fft_size(int min_size) {
  for (int size = (min_size + 7) / 8 * 8;; size += 8) {
    int remainder = size;
    for (const int prime : {2, 3, 5}) {
      while (remainder % prime == 0) remainder /= prime;
    }
    if (remainder == 1) return size;
  }
}

void compute_magnitudes(std::span<const Complex> values, float* out) {
  compute_magnitudes(reinterpret_cast<const float*>(values.data()), static_cast<int>(values.size()),
                     out);
}

/// A complex FFT of half the real size by the four-step algorithm: column FFTs, twiddle factors, a
/// transpose and row FFTs.
struct RealFft::Plan {
  int size;
  int rows = select_row_count(size);
  int columns = size / rows;
  std::ptrdiff_t padded_columns = round_up_to_vector(columns);
  std::ptrdiff_t padded_rows = round_up_to_vector(rows);
  ColumnFft column_fft{rows, static_cast<int>(padded_columns)};
  ColumnFft row_fft{columns, static_cast<int>(padded_rows)};
  ComplexBuffer twiddles{rows * padded_columns};
  ComplexBuffer inverse_twiddles{size};  // Twiddle factors for unpack_real_fft().
  ComplexBuffer forward_twiddles{size};
  ComplexBuffer values{std::max(rows * padded_columns, columns* padded_rows)};
  ComplexBuffer scratch{std::ssize(values.real)};

  explicit Plan(int complex_size) : size(complex_size) {
    for (long i = 0; i < size; ++i) {
      twiddles.set_value(i / columns * padded_columns + i % columns,
                         compute_unit_root(i / columns * (i % columns), size));
      forward_twiddles.set_value(i, Complex(0, -1) * compute_unit_root(i, 2L * size));
      inverse_twiddles.set_value(i, Complex(0, 1) * compute_unit_root(-i, 2L * size));
    }
  }

  /// Transforms `scratch` into `values`, in natural order. Swapping the real and imaginary parts
  /// before and after gives the inverse transform.
  void run_transform(bool is_inverse) {
    if (is_inverse) std::swap(scratch.real, scratch.imaginary);
    restride_rows(rows, columns, columns, padded_columns);
    column_fft.transform_columns(values, scratch);
    apply_twiddles(values.get_view(), twiddles.get_view(), static_cast<int>(rows * padded_columns));
    for (Buffer ComplexBuffer::* part : {&ComplexBuffer::real, &ComplexBuffer::imaginary}) {
      transpose_matrix((values.*part).data(), static_cast<int>(padded_columns), rows, columns,
                       (scratch.*part).data(), static_cast<int>(padded_rows));
    }
    row_fft.transform_columns(scratch, values);
    restride_rows(columns, rows, padded_rows, rows);
    if (is_inverse) std::swap(values.real, values.imaginary);
  }

  /// Moves `row_count` rows of `length` values from `scratch` to `values`, and changes their
  /// stride.
  void restride_rows(int row_count, int length, std::ptrdiff_t source_stride,
                     std::ptrdiff_t target_stride) {
    if (source_stride == target_stride) std::swap(values, scratch);
    for (std::ptrdiff_t i = 0; i < row_count && source_stride != target_stride; ++i) {
      std::copy_n(&scratch.real[i * source_stride], length, &values.real[i * target_stride]);
      std::copy_n(&scratch.imaginary[i * source_stride], length,
                  &values.imaginary[i * target_stride]);
    }
  }
};

RealFft::RealFft(int min_size)
    : plan_(std::make_unique<Plan>(find_fft_size(min_size) / 2)),
      samples_(find_fft_size(min_size)),
      bins_(get_size() / 2 + 1),
      analytic_signal_(get_size() / 2) {}

RealFft::~RealFft() = default;

std::span<Complex> RealFft::compute_forward(std::span<const float> samples) {
  Plan& plan = *plan_;
  if (samples.size() < samples_.size()) {
    std::fill(std::ranges::copy(samples, samples_.begin()).out, samples_.end(), 0.0F);
    samples = samples_;
  }
  deinterleave_pairs(samples.data(), plan.size, plan.scratch.get_view());
  plan.run_transform(false);
  unpack_real_fft(plan.values.get_view(), plan.forward_twiddles.get_view(), plan.size,
                  plan.scratch.get_view());
  interleave_pairs(plan.scratch.get_view(), plan.size, as_floats(bins_));
  bins_.front() = plan.values.real[0] + plan.values.imaginary[0];
  bins_.back() = plan.values.real[0] - plan.values.imaginary[0];
  return bins_;
}

std::span<const float> RealFft::compute_inverse() {
  Plan& plan = *plan_;
  deinterleave_pairs(as_floats(bins_), plan.size, plan.values.get_view());
  unpack_real_fft(plan.values.get_view(), plan.inverse_twiddles.get_view(), plan.size,
                  plan.scratch.get_view());
  const float dc = bins_.front().real();
  const float nyquist = bins_.back().real();
  plan.scratch.set_value(0, {(dc + nyquist) / 2, (dc - nyquist) / 2});
  plan.run_transform(true);
  interleave_pairs(plan.values.get_view(), plan.size, samples_.data());
  return samples_;
}

std::span<const Complex> RealFft::compute_analytic_signal() {
  Plan& plan = *plan_;
  deinterleave_pairs(as_floats(bins_), plan.size, plan.scratch.get_view());
  plan.run_transform(true);
  interleave_pairs(plan.values.get_view(), plan.size, as_floats(analytic_signal_));
  return analytic_signal_;
}

}  // namespace lehr
