// A support vector machine with a Gaussian (RBF) kernel. libsvm trains one classifier for each pair
// of classes (one-vs-one), and inference runs on the GEMM kernel.
#include <fmt/format.h>
#include <svm.h>

#include <Eigen/Core>
#include <limits>
#include <mutex>

#include "trainers/kernels/buffer.h"
#include "trainers/kernels/gemm.h"
#include "trainers/models/classical_models.h"

namespace lehr {
namespace {

constexpr int kSvmBatchSize = 48;
// The limit on examples * inputs. libsvm uses 16 bytes per value.
constexpr std::ptrdiff_t kMaxSvmValues = 1 << 27;

/// Returns the indices of up to `max_per_class` evenly spaced examples of each class, grouped by
/// class.
std::vector<int> subsample_examples(const Examples& examples, int class_count, int max_per_class) {
  std::vector<std::vector<int>> indices_by_class(class_count);
  for (int i = 0; i < examples.get_count(); ++i) indices_by_class[examples.labels[i]].push_back(i);
  std::vector<int> selected;
  for (const std::vector<int>& class_indices : indices_by_class) {
    for (const int i : sample_indices(class_indices.size(), max_per_class))
      selected.push_back(class_indices[i]);
  }
  return selected;
}

Weights to_weights(const svm_model& model, std::span<const float> inputs,
                   std::ptrdiff_t input_size) {
  const int class_count = model.nr_class;
  Array vectors{{model.l, input_size}};
  Array coefficients{{model.l, class_count - 1}};
  for (int i = 0; i < model.l; ++i) {
    std::ranges::copy(inputs.subspan((model.sv_indices[i] - 1) * input_size, input_size),
                      std::back_inserter(vectors.values));
    for (int j = 0; j + 1 < class_count; ++j)
      coefficients.values.push_back(static_cast<float>(model.sv_coef[j][i]));
  }
  const int pair_count = class_count * (class_count - 1) / 2;
  return {{"svm.vectors", vectors},
          {"svm.coefficients", coefficients},
          {"svm.counts", {{class_count}, {model.nSV, model.nSV + class_count}}},
          {"svm.thresholds", {{pair_count}, {model.rho, model.rho + pair_count}}},
          {"svm.gamma", {{1}, {static_cast<float>(model.param.gamma)}}}};
}

class SvmClassifier final : public Network {
 public:
  explicit SvmClassifier(const Weights& weights)
      : weights_(weights),
        vector_counts_(weights.at("svm.counts").values.begin(),
                       weights.at("svm.counts").values.end()),
        thresholds_(weights.at("svm.thresholds").values),
        gamma_(weights.at("svm.gamma").values[0]),
        vector_count_(static_cast<int>(weights.at("svm.vectors").shape[0])),
        input_size_(static_cast<int>(weights.at("svm.vectors").shape[1])),
        coefficients_(weights.at("svm.coefficients").values) {
    const Buffer rows(weights.at("svm.vectors").values);
    transpose_matrix(rows.data(), input_size_, vector_count_, input_size_,
                     transposed_vectors_.data(), vector_count_);
    squared_norms_ =
        Eigen::MatrixXf::Map(rows.data(), input_size_, vector_count_).colwise().squaredNorm();
  }

  double train_epoch(std::span<const int> /*order*/,
                     std::span<const double> /*learning_rates*/) override {
    throw std::logic_error("train_epoch() is not supported for an SVM; use fit_svm()");
  }

  std::vector<float> compute_scores(const Examples& examples) override {
    std::vector<float> scores;
    for_each_batch<int>(examples.list_indices(), kSvmBatchSize, [&](std::span<const int> indices) {
      append_batch_scores(examples, indices, scores);
    });
    return scores;
  }

  Weights get_weights() const override { return weights_; }

 private:
  void append_batch_scores(const Examples& examples, std::span<const int> indices,
                           std::vector<float>& scores) {
    examples.gather(indices, inputs_.data());
    run_gemm({.a = inputs_.data(),
              .a_rows = std::span(input_row_offsets_).first(indices.size()),
              .a_columns = std::span(unit_offsets_).first(input_size_),
              .b = transposed_vectors_.data(),
              .b_rows = kernel_row_offsets_.data(),
              .c = kernel_values_.data(),
              .column_count = vector_count_});
    for (std::ptrdiff_t i = 0; i < std::ssize(indices); ++i) {
      auto row = Eigen::ArrayXf::Map(&kernel_values_[i * vector_count_], vector_count_);
      const float squared_input_norm =
          Eigen::VectorXf::Map(&inputs_[i * input_size_], input_size_).squaredNorm();
      row = (gamma_ * (2 * row - squared_norms_ - squared_input_norm)).min(0).max(-80).exp();
    }
    for (int label = 0, first = 0; label < class_count_; first += vector_counts_[label++]) {
      run_gemm({.a = &kernel_values_[first],
                .a_rows = std::span(kernel_row_offsets_).first(indices.size()),
                .a_columns = std::span(unit_offsets_).first(vector_counts_[label]),
                .b = &coefficients_[std::ptrdiff_t{first} * other_class_count_],
                .b_rows = coefficient_row_offsets_.data(),
                .c = &decision_terms_[std::ptrdiff_t{label} * other_class_count_],
                .column_count = other_class_count_,
                .c_stride = class_count_ * other_class_count_});
    }
    for (std::ptrdiff_t i = 0; i < std::ssize(indices); ++i)
      append_example_scores(&decision_terms_[i * class_count_ * other_class_count_], scores);
  }

  /// A class's score is its minimum margin over the other classes. A class that wins all of its
  /// pairs therefore has the highest score, as in one-vs-one voting.
  void append_example_scores(const float* decision_terms, std::vector<float>& scores) const {
    scores.resize(scores.size() + class_count_, std::numeric_limits<float>::max());
    const std::span<float> class_scores = std::span(scores).last(class_count_);
    for (int a = 0, pair = 0; a < class_count_; ++a) {
      for (int b = a + 1; b < class_count_; ++b, ++pair) {
        const float margin = decision_terms[a * other_class_count_ + b - 1] +
                             decision_terms[b * other_class_count_ + a] - thresholds_[pair];
        class_scores[a] = std::min(class_scores[a], margin);
        class_scores[b] = std::min(class_scores[b], -margin);
      }
    }
  }

  Weights weights_;
  std::vector<int> vector_counts_;
  std::vector<float> thresholds_;
  float gamma_;
  int vector_count_;
  int input_size_;
  int class_count_ = static_cast<int>(vector_counts_.size());
  int other_class_count_ = class_count_ - 1;
  Buffer coefficients_;
  Buffer transposed_vectors_{input_size_, vector_count_};
  Eigen::ArrayXf squared_norms_;
  Offsets unit_offsets_ = make_strided_offsets(std::max(input_size_, vector_count_), 1);
  Offsets input_row_offsets_ = make_strided_offsets(kSvmBatchSize, input_size_);
  Offsets kernel_row_offsets_ =
      make_strided_offsets(std::max(input_size_, kSvmBatchSize), vector_count_);
  Offsets coefficient_row_offsets_ = make_strided_offsets(vector_count_, other_class_count_);
  Buffer inputs_{kSvmBatchSize, input_size_};
  Buffer kernel_values_{kSvmBatchSize, vector_count_};
  Buffer decision_terms_{std::ptrdiff_t{kSvmBatchSize} * class_count_, other_class_count_};
};

}  // namespace

Weights fit_svm(const TrainingTask& task, const TrainingSettings& settings) {
  const std::ptrdiff_t input_size = task.architecture.input.get_element_count();
  const int class_count = task.architecture.class_count;
  const std::vector<int> selected =
      subsample_examples(task.examples, class_count, settings.windows_per_class);
  if (std::ssize(selected) * input_size > kMaxSvmValues) {
    throw InputError(fmt::format(
        "the svm training set has {} windows of {} values, above the limit of {} values in total; "
        "reduce windows_per_class (currently {}) or use smaller features",
        selected.size(), input_size, kMaxSvmValues, settings.windows_per_class));
  }
  std::vector<float> inputs(selected.size() * input_size);
  task.examples.gather(selected, inputs.data());

  std::vector<svm_node> nodes;
  nodes.reserve(selected.size() * (input_size + 1));
  std::vector<svm_node*> rows;
  std::vector<double> labels;
  std::vector<double> class_weights(class_count);
  for (std::size_t i = 0; i < selected.size(); ++i) {
    rows.push_back(nodes.data() + nodes.size());
    for (int j = 0; j < input_size; ++j) nodes.push_back({j + 1, inputs[i * input_size + j]});
    nodes.push_back({-1, 0});
    labels.push_back(task.examples.labels[selected[i]]);
    ++class_weights[task.examples.labels[selected[i]]];
  }
  // Replaces each class's count by a weight that balances the classes of the subsample.
  std::vector<int> weight_labels = sample_indices(class_count, class_count);
  for (double& weight : class_weights)
    weight = static_cast<double>(selected.size()) / class_count / weight;

  const svm_problem problem{static_cast<int>(selected.size()), labels.data(), rows.data()};
  const svm_parameter parameters{.svm_type = C_SVC,
                                 .kernel_type = RBF,
                                 .gamma = settings.gamma / static_cast<double>(input_size),
                                 .cache_size = 64,
                                 .eps = 1e-3,
                                 .C = settings.cost,
                                 .nr_weight = task.class_weights.empty() ? 0 : class_count,
                                 .weight_label = weight_labels.data(),
                                 .weight = class_weights.data(),
                                 .shrinking = 1};
  static std::once_flag disable_logging_flag;
  std::call_once(disable_logging_flag, svm_set_print_string_function, [](const char* /*text*/) {});
  const std::unique_ptr<svm_model, void (*)(svm_model*)> model(
      svm_train(&problem, &parameters),
      [](svm_model* trained) { svm_free_and_destroy_model(&trained); });
  return to_weights(*model, inputs, input_size);
}

std::unique_ptr<Network> make_svm_classifier(const Weights& weights) {
  return std::make_unique<SvmClassifier>(weights);
}

bool has_valid_svm_shapes(const Architecture& architecture, const Weights& weights) {
  if (!weights.contains("svm.counts")) return false;
  std::int64_t vector_count = 0;
  for (const float count : weights.at("svm.counts").values) {
    if (std::isnan(count) || count < 1 || count > static_cast<float>(kMaxSvmValues)) return false;
    vector_count += static_cast<std::int64_t>(count);
  }
  const std::int64_t class_count = architecture.class_count;
  return have_same_shapes(
      weights, {{"svm.vectors", {{vector_count, architecture.input.get_element_count()}}},
                {"svm.coefficients", {{vector_count, class_count - 1}}},
                {"svm.counts", {{class_count}}},
                {"svm.thresholds", {{class_count * (class_count - 1) / 2}}},
                {"svm.gamma", {{1}}}});
}

}  // namespace lehr
