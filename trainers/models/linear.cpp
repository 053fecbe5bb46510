// Linear discriminant analysis, with the covariance shrunk towards a multiple of the identity.
#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <cmath>

#include "trainers/kernels/buffer.h"
#include "trainers/kernels/gemm.h"
#include "trainers/models/classical_models.h"

namespace lehr {
namespace {

using RowMajorMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kLinearBatchSize = 256;
// Keeps the covariance invertible when an input is constant.
constexpr double kMinShrinkage = 1e-4;

/// Calls `callback` with the indices and inputs of each batch. It may modify the inputs.
void for_each_input_batch(
    const Examples& examples, int input_size,
    const std::function<void(std::span<const int>, Eigen::Map<RowMajorMatrix>)>& callback) {
  Buffer inputs(kLinearBatchSize, input_size);
  for_each_batch<int>(examples.list_indices(), kLinearBatchSize, [&](std::span<const int> indices) {
    examples.gather(indices, inputs.data());
    callback(indices, {inputs.data(), std::ssize(indices), input_size});
  });
}

/// A plain loop, because Eigen's cast to double stalls on every pair of values.
void accumulate_as_double(double* sums, std::span<const float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) sums[i] += values[i];
}

/// The within-class covariance. `means` has one column per class.
Eigen::MatrixXd compute_pooled_covariance(const Examples& examples, const Eigen::MatrixXd& means) {
  const auto input_size = static_cast<int>(means.rows());
  const RowMajorMatrix mean_rows = means.transpose().cast<float>();
  const Offsets unit_offsets = make_strided_offsets(input_size, 1);
  const Offsets row_offsets = make_strided_offsets(kLinearBatchSize, input_size);
  Buffer scatter(input_size, input_size);
  Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(input_size, input_size);
  for_each_input_batch(examples, input_size,
                       [&](std::span<const int> indices, Eigen::Map<RowMajorMatrix> rows) {
                         for (Eigen::Index i = 0; i < rows.rows(); ++i)
                           rows.row(i) -= mean_rows.row(examples.labels[indices[i]]);
                         run_gemm({.a = rows.data(),
                                   .a_rows = unit_offsets,
                                   .a_columns = std::span(row_offsets).first(indices.size()),
                                   .b = rows.data(),
                                   .b_rows = row_offsets.data(),
                                   .c = scatter.data(),
                                   .column_count = input_size});
                         accumulate_as_double(sum.data(), scatter.as_span());
                       });
  return sum / examples.get_count();
}

/// One Gaussian per class, with a shared covariance.
struct ClassGaussians {
  Eigen::MatrixXd means;  // One column per class.
  Eigen::VectorXd counts;
  Eigen::LLT<Eigen::MatrixXd> covariance;

  ClassGaussians(const TrainingTask& task, double shrinkage) {
    const Examples& examples = task.examples;
    const int input_size = task.architecture.input.get_element_count();
    means.setZero(input_size, task.architecture.class_count);
    counts.setZero(task.architecture.class_count);
    for_each_input_batch(examples, input_size,
                         [&](std::span<const int> indices, const Eigen::Map<RowMajorMatrix>& rows) {
                           for (Eigen::Index i = 0; i < rows.rows(); ++i) {
                             accumulate_as_double(means.col(examples.labels[indices[i]]).data(),
                                                  std::span(rows.row(i).data(), input_size));
                             ++counts[examples.labels[indices[i]]];
                           }
                         });
    means *= counts.cwiseInverse().asDiagonal();

    Eigen::MatrixXd shrunk_covariance = compute_pooled_covariance(examples, means);
    const double mean_variance = std::max(shrunk_covariance.trace() / input_size, 1e-20);
    shrunk_covariance *= 1 - shrinkage;
    shrunk_covariance.diagonal().array() += std::max(shrinkage, kMinShrinkage) * mean_variance;
    if (covariance.compute(shrunk_covariance).info() != Eigen::Success) {
      throw std::runtime_error(fmt::format(
          "the covariance matrix is not positive definite with shrinkage {}; increase shrinkage",
          shrinkage));
    }
  }
};

/// The array has one row per column of `matrix`.
Array to_transposed_array(const Eigen::MatrixXd& matrix) {
  return {{matrix.cols(), matrix.rows()}, {matrix.data(), matrix.data() + matrix.size()}};
}

}  // namespace

Weights fit_linear(const TrainingTask& task, double shrinkage) {
  const ClassGaussians gaussians(task, shrinkage);
  const Eigen::MatrixXd coefficients = gaussians.covariance.solve(gaussians.means);
  Array bias{{task.architecture.class_count}};
  for (int label = 0; label < task.architecture.class_count; ++label) {
    const double prior =
        gaussians.counts[label] * task.get_class_weight(label) / task.examples.get_count();
    bias.values.push_back(static_cast<float>(
        std::log(prior) - gaussians.means.col(label).dot(coefficients.col(label)) / 2));
  }
  return {{"output.weight", to_transposed_array(coefficients)}, {"output.bias", bias}};
}

}  // namespace lehr
