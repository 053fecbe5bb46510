#include "trainers/libtorch/aten_network.h"

#include <ATen/ATen.h>
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <utility>

#include "trainers/gpu/example_cache.h"

namespace lehr {

class AtenDevice::ExampleStore {
 public:
  struct CachedExamples {
    at::Tensor inputs;
    at::Tensor labels;
  };

  ExampleStore(const std::string& name, double free_bytes) : device_(name), cache_(free_bytes) {}

  at::Device get_device() const { return device_; }

  std::shared_ptr<const CachedExamples> get_examples(const Examples& examples, Shape shape) {
    return cache_.get(examples.cache_key,
                      sizeof(float) * examples.get_count() * shape.get_element_count(),
                      [&] { return upload(examples, shape); });
  }

  void clear_unused() { cache_.clear_unused(); }

 private:
  static constexpr int kUploadChunkFloats = 1 << 22;

  CachedExamples upload(const Examples& examples, Shape shape) const {
    const at::Tensor inputs =
        at::empty({examples.get_count(), shape.height, shape.width, shape.channels},
                  at::TensorOptions(device_));
    for_each_batch<int>(examples.list_indices(),
                        std::max(1, kUploadChunkFloats / shape.get_element_count()),
                        [&](std::span<const int> indices) {
                          const at::Tensor rows = inputs.narrow(0, indices[0], std::ssize(indices));
                          const at::Tensor staged = at::empty(rows.sizes(), at::kFloat);
                          examples.gather(indices, staged.data_ptr<float>());
                          rows.copy_(staged);
                        });
    return {inputs, at::tensor(examples.labels).to(device_, at::kLong)};
  }

  at::Device device_;
  ExampleCache<CachedExamples> cache_;
};

namespace {

constexpr int kMinScoringBatchSize = 128;

at::Tensor compute_squared_length(const at::Tensor& capsules) {
  return capsules.square().sum(-1, true);
}

at::Tensor squash_capsules(const at::Tensor& capsules) {
  const at::Tensor q = compute_squared_length(capsules);
  return capsules * (q / (1 + q) / (q + Capsules::kEpsilon).sqrt());
}

/// A step reads its batch and learning rate on the device, at an index that it increments itself.
/// Every step therefore launches the same operations, and none synchronizes with the host.
class AtenNetwork final : public Network {
 public:
  AtenNetwork(const TrainingTask& task, const Weights& weights, AtenDevice::ExampleStore& store,
              const std::function<StepFunction(StepFunction)>& wrap_step)
      : architecture_(task.architecture),
        solver_(task.solver),
        batch_size_(task.batch_size),
        store_(&store) {
    for (const auto& [name, array] : weights) {
      const at::Tensor& tensor = tensors_[name] =
          permute_if_filter(name, at::tensor(array.values).view(array.shape), {3, 0, 1, 2})
              .to(store.get_device());
      if (!is_trainable(name)) continue;
      first_moments_.push_back(at::zeros_like(tensor));
      second_moments_.push_back(at::zeros_like(tensor));
      parameters_.push_back(tensor.set_requires_grad(true));
    }
    const int example_count = task.examples.get_count();
    if (example_count == 0) return;
    training_examples_ = store.get_examples(task.examples, architecture_.input);
    if (!task.class_weights.empty())
      class_weights_ = at::tensor(task.class_weights).to(store.get_device());
    const at::TensorOptions options(store.get_device());
    const int batch_count = (example_count + batch_size_ - 1) / batch_size_;
    order_ = at::zeros({batch_count, batch_size_}, options.dtype(at::kLong));
    learning_rates_ = at::zeros({batch_count}, options);
    batch_index_ = at::zeros({1}, options.dtype(at::kLong));
    step_count_ = at::zeros({}, options);
    loss_sum_ = at::zeros({}, options.dtype(at::kDouble));
    full_step_ = wrap_step([this] { train_batch(batch_size_); });
    partial_step_ = wrap_step([this, example_count] { train_batch(example_count % batch_size_); });
  }

  double train_epoch(std::span<const int> order, std::span<const double> learning_rates) override {
    order_.view(-1)
        .narrow(0, 0, std::ssize(order))
        .copy_(at::tensor(at::ArrayRef(order.data(), order.size())).to(at::kLong));
    learning_rates_.copy_(
        at::tensor(at::ArrayRef(learning_rates.data(), learning_rates.size())).to(at::kFloat));
    batch_index_.zero_();
    loss_sum_.zero_();
    for_each_batch(order, batch_size_, [&](std::span<const int> batch) {
      (std::ssize(batch) == batch_size_ ? full_step_ : partial_step_)();
    });
    return loss_sum_.item<double>() / static_cast<double>(order.size());
  }

  std::vector<float> compute_scores(const Examples& examples) override {
    const c10::NoGradGuard no_gradients;
    const auto cached = scored_examples_[examples.cache_key] =
        store_->get_examples(examples, architecture_.input);
    std::vector<at::Tensor> scores;
    for (const at::Tensor& inputs :
         cached->inputs.split(std::max(batch_size_, kMinScoringBatchSize))) {
      scores.push_back(to_scores(forward(inputs, false)));
    }
    return download(at::cat(scores));
  }

  Weights get_weights() const override {
    Weights weights;
    for (const auto& [name, tensor] : tensors_) {
      const at::Tensor stored = permute_if_filter(name, tensor.detach(), {1, 2, 3, 0});
      weights[name] = {stored.sizes().vec(), download(stored)};
    }
    return weights;
  }

  Weights get_moments() override {
    Weights moments;
    for (std::size_t i = 0; i < first_moments_.size(); ++i) {
      const at::Tensor stacked = at::stack({first_moments_[i], second_moments_[i]});
      moments["aten." + std::to_string(i)] = {stacked.sizes().vec(), download(stacked)};
    }
    return moments;
  }

  void set_moments(const Weights& moments, std::int64_t step_count) override {
    for (std::size_t i = 0; i < first_moments_.size(); ++i) {
      const Array& array = moments.at("aten." + std::to_string(i));
      const at::Tensor stacked = at::tensor(array.values).view(array.shape);
      first_moments_[i].copy_(stacked[0]);
      second_moments_[i].copy_(stacked[1]);
    }
    step_count_.fill_(step_count);
  }

 private:
  /// Convolution weights are stored as [out][height][width][in], which cuDNN uses without a copy.
  static at::Tensor permute_if_filter(const std::string& name, const at::Tensor& array,
                                      at::IntArrayRef axes) {
    const bool is_filter = array.dim() == 4 && name.starts_with("conv");
    return is_filter ? array.permute(axes).clone(at::MemoryFormat::Contiguous) : array;
  }

  static std::vector<float> download(const at::Tensor& tensor) {
    std::vector<float> values(tensor.numel());
    at::from_blob(values.data(), tensor.sizes()).copy_(tensor);
    return values;
  }

  void train_batch(int batch_size) {
    const at::Tensor indices =
        order_.index_select(0, batch_index_).view(-1).narrow(0, 0, batch_size);
    const at::Tensor x = training_examples_->inputs.index_select(0, indices);
    const at::Tensor loss =
        compute_loss(x, forward(x, true), training_examples_->labels.index_select(0, indices));
    std::vector<at::Tensor> gradients = torch::autograd::grad({loss}, parameters_);

    const c10::NoGradGuard no_gradients;
    // The fused optimizers require the same strides as the weights, even on axes of size 1.
    for (at::Tensor& gradient : gradients)
      gradient = gradient.contiguous().view(-1).view(gradient.sizes());
    update_parameters(gradients, learning_rates_.index_select(0, batch_index_).squeeze(0));
    loss_sum_.add_(loss, batch_size);
    batch_index_.add_(1);
  }

  const at::Tensor& get_tensor(const std::string& layer, const char* array) const {
    return tensors_.at(layer + "." + array);
  }

  /// Tensors between layers are channels-last.
  at::Tensor apply_layer(const Convolution& layer, const at::Tensor& x, bool is_training) const {
    const at::Tensor& bias = get_tensor(layer.name, "bias");
    const at::Tensor weight = get_tensor(layer.name, "weight").permute({0, 3, 1, 2});
    at::Tensor y = at::conv2d(
        x.permute({0, 3, 1, 2}), weight, layer.batch_norm ? at::Tensor() : bias,
        {layer.stride.height, layer.stride.width}, {layer.padding.height, layer.padding.width});
    if (layer.batch_norm) {
      y = at::batch_norm(y, get_tensor(layer.name, "gain"), bias, get_tensor(layer.name, "mean"),
                         get_tensor(layer.name, "variance"), is_training,
                         Convolution::kNormMomentum, Convolution::kNormEpsilon, true);
    }
    if (layer.relu) y = y.relu();
    if (layer.pool.get_area() > 1) y = at::max_pool2d(y, {layer.pool.height, layer.pool.width});
    return y.permute({0, 2, 3, 1});
  }

  at::Tensor apply_layer(const Dense& layer, const at::Tensor& x, bool /*is_training*/) const {
    const at::Tensor y =
        at::linear(x.flatten(1), get_tensor(layer.name, "weight"), get_tensor(layer.name, "bias"));
    return layer.relu ? y.relu() : y;
  }

  at::Tensor apply_layer(const Capsules& layer, const at::Tensor& x, bool /*is_training*/) const {
    const at::Tensor primaries =
        squash_capsules(x.reshape({-1, layer.primary_count, Capsules::kPrimarySize}));
    const at::Tensor predictions =
        at::einsum("ijed,bid->bije", {get_tensor(layer.name, "weight"), primaries});
    at::Tensor logits = at::zeros_like(predictions.detach().narrow(3, 0, 1));
    const auto compute_class_capsules = [&](const at::Tensor& inputs) {
      return squash_capsules((logits.softmax(2) * inputs).sum(1));
    };
    for (int iteration = 1; iteration < layer.routing_iterations; ++iteration) {
      const at::Tensor detached = predictions.detach();
      logits = logits + (detached * compute_class_capsules(detached).unsqueeze(1)).sum(3, true);
    }
    return compute_class_capsules(predictions);
  }

  at::Tensor forward(at::Tensor x, bool is_training) const {
    for (const Layer& layer : architecture_.layers) {
      x = std::visit([&](const auto& spec) { return apply_layer(spec, x, is_training); }, layer);
    }
    return x;
  }

  at::Tensor to_scores(const at::Tensor& output) const {
    if (architecture_.find_capsule_layer() == nullptr) return output;
    return (compute_squared_length(output) + Capsules::kEpsilon).sqrt().squeeze(-1);
  }

  at::Tensor compute_loss(const at::Tensor& x, const at::Tensor& output,
                          const at::Tensor& labels) const {
    const at::Tensor scores = to_scores(output);
    const auto compute_weighted_mean = [&](const at::Tensor& losses) {
      return (class_weights_.defined() ? losses * class_weights_.index_select(0, labels) : losses)
          .mean();
    };
    if (architecture_.find_capsule_layer() == nullptr)
      return compute_weighted_mean(at::cross_entropy_loss(scores, labels, {}, at::Reduction::None));

    const at::Tensor one_hot = at::one_hot(labels, architecture_.class_count).to(at::kFloat);
    at::Tensor margin_loss =
        compute_weighted_mean((one_hot * (Capsules::kPresentMargin - scores).relu().square() +
                               Capsules::kAbsentWeight * (1 - one_hot) *
                                   (scores - Capsules::kAbsentMargin).relu().square())
                                  .sum(1));
    if (architecture_.decoder.empty()) return margin_loss;
    at::Tensor reconstruction = output * one_hot.unsqueeze(-1);
    for (const Dense& layer : architecture_.decoder)
      reconstruction = apply_layer(layer, reconstruction, true);
    return margin_loss +
           architecture_.reconstruction_weight * at::mse_loss(reconstruction, x.flatten(1));
  }

  void update_parameters(const std::vector<at::Tensor>& gradients,
                         const at::Tensor& learning_rate) {
    if (solver_.kind == SolverConfig::Kind::adam) {
      step_count_.add_(1);
      at::_fused_adam_(parameters_, gradients, first_moments_, second_moments_, {},
                       std::vector(first_moments_.size(), step_count_), learning_rate,
                       SolverConfig::kBeta1, SolverConfig::kBeta2, solver_.weight_decay,
                       SolverConfig::kEpsilon,
                       /*amsgrad=*/false, /*maximize=*/false);
    } else {
      // The momentum buffer starts at zero, so the first step needs no special case.
      at::_fused_sgd_(parameters_, gradients,
                      solver_.momentum > 0 ? first_moments_ : at::TensorList(),
                      solver_.weight_decay, solver_.momentum, learning_rate, /*dampening=*/0,
                      /*nesterov=*/false, /*maximize=*/false, /*is_first_step=*/false);
    }
  }

  Architecture architecture_;
  SolverConfig solver_;
  int batch_size_;
  AtenDevice::ExampleStore* store_;
  std::shared_ptr<const AtenDevice::ExampleStore::CachedExamples> training_examples_;
  std::map<std::string, std::shared_ptr<const AtenDevice::ExampleStore::CachedExamples>>
      scored_examples_;

  std::map<std::string, at::Tensor> tensors_;
  std::vector<at::Tensor> parameters_, first_moments_, second_moments_;
  at::Tensor class_weights_, order_, learning_rates_, batch_index_, step_count_, loss_sum_;
  StepFunction full_step_, partial_step_;
};

}  // namespace

AtenDevice::AtenDevice(const std::string& name, double free_bytes,
                       std::function<StepFunction(StepFunction)> wrap_step)
    : store_(std::make_unique<ExampleStore>(name, free_bytes)), wrap_step_(std::move(wrap_step)) {
  // Disable TF32, and select deterministic algorithms so that a seed reproduces its weights.
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setDeterministicCuDNN(true);
}

AtenDevice::~AtenDevice() = default;

std::unique_ptr<Network> AtenDevice::make_network(const TrainingTask& task,
                                                  const Weights& weights) {
  // Parallelism is across trials: each runs on one thread, including its backward passes.
  at::set_num_threads(1);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return std::make_unique<AtenNetwork>(task, weights, *store_, wrap_step_);
}

void AtenDevice::clear_unused_examples() { store_->clear_unused(); }

}  // namespace lehr
