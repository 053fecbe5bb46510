// Linear discriminant analysis (LDA) and the support vector machine (SVM). Both are fitted in one
// call, without epochs.
#pragma once

#include "trainers/models/network.h"

namespace lehr {

/// Fits LDA, and returns it as the weights of a network with one dense layer. `task` must have
/// examples of every class. Throws std::runtime_error if the covariance cannot be factorized.
Weights fit_linear(const TrainingTask& task, double shrinkage);

/// Fits an SVM with an RBF kernel. Throws InputError if the training set is too large. Returns:
/// - `svm.vectors` [vector][input]: the support vectors, grouped by class;
/// - `svm.counts` [class]: the number of support vectors of each class;
/// - `svm.coefficients` [vector][other class] and `svm.thresholds` [class pair], as in libsvm;
/// - `svm.gamma` [1]: the kernel coefficient.
Weights fit_svm(const TrainingTask& task, const TrainingSettings& settings);
/// The classifier supports only inference: its train_epoch() throws std::logic_error.
std::unique_ptr<Network> make_svm_classifier(const Weights& weights);
/// Whether the array shapes are consistent with `architecture` and with `svm.counts`.
bool has_valid_svm_shapes(const Architecture& architecture, const Weights& weights);

}  // namespace lehr
