#include "trainers/inference/predictor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "trainers/inference/calibration.h"

namespace lehr {

Predictor::Predictor(const TrainedModel& model)
    : model_(&model),
      window_length_(model.feature_config.settings.window),
      batch_size_(model.feature_config.settings.batch_size),
      network_(model.make_cpu_network()),
      probabilities_(model.class_names.size()) {
  const TrainingSettings& settings = model.feature_config.settings;
  batch_.push_back({Signal(model.feature_config.channel_scales.size(),
                           std::vector<float>(window_length_ * batch_size_))});
  const SegmentSet set = filter_segments(batch_);
  inputs_ = make_examples(model.feature_config, set, {settings.window}, empty_cache_);
  spectra_ = make_examples(NoveltyDetector::make_spectrum_config(model.feature_config), set,
                           {settings.window}, empty_cache_);
}

void Predictor::begin_recording(double sample_rate, const Kinematics& kinematics,
                                PredictionCallback on_prediction) {
  if (model_->resampling.target_rate > ResamplingConfig::kMaxUpsamplingFactor * sample_rate) {
    throw InputError(fmt::format("the sample rate of {:g} Hz is too far below the model's {:g} Hz",
                                 sample_rate, model_->resampling.target_rate));
  }
  batch_[0].kinematics = kinematics;
  on_prediction_ = std::move(on_prediction);
  buffered_samples_.assign(batch_[0].signal.size(), {});
  resamplers_.clear();
  for (std::size_t i = 0; i < buffered_samples_.size(); ++i)
    resamplers_.emplace_back(model_->resampling, sample_rate);
}

void Predictor::add_samples(const Signal& block) {
  for (std::size_t i = 0; i < buffered_samples_.size(); ++i)
    resamplers_[i].add_samples(block.at(i), buffered_samples_[i]);
  predict_buffered_windows(buffered_samples_[0].size() / window_length_ / batch_size_ *
                           batch_size_);
}

void Predictor::flush() { predict_buffered_windows(buffered_samples_[0].size() / window_length_); }

void Predictor::finish_recording() {
  for (std::size_t i = 0; i < buffered_samples_.size(); ++i)
    resamplers_[i].finish(buffered_samples_[i]);
  flush();
}

void Predictor::predict_buffered_windows(std::size_t window_count) {
  for (std::size_t first_window = 0; first_window < window_count; first_window += batch_size_)
    predict_batch(first_window, std::min(batch_size_, window_count - first_window));
  for (std::vector<float>& samples : buffered_samples_) {
    samples.erase(samples.begin(),
                  samples.begin() + static_cast<std::ptrdiff_t>(window_count * window_length_));
  }
}

void Predictor::predict_batch(std::size_t first_window, std::size_t window_count) {
  for (std::size_t i = 0; i < buffered_samples_.size(); ++i) {
    std::copy_n(&buffered_samples_[i][first_window * window_length_], window_count * window_length_,
                batch_[0].signal[i].begin());
  }
  inputs_.labels.resize(window_count);
  spectra_.labels.resize(window_count);
  const std::vector<float> scores = network_->compute_scores(inputs_);
  const std::optional<NoveltyDetector>& detector = model_->novelty_detector;
  const std::vector<bool> is_novel =
      detector ? detector->detect_novel_windows(spectra_, model_->feature_config)
               : std::vector<bool>();
  const std::size_t class_count = probabilities_.size();
  for (std::size_t i = 0; i < window_count; ++i) {
    compute_softmax(std::span(scores).subspan(i * class_count, class_count),
                    model_->temperature.value_or(1), probabilities_);
    if (std::isnan(probabilities_[0]))
      throw InputError("the samples are too large for the model: its scores are not finite");
    on_prediction_({probabilities_, detector ? std::optional(is_novel[i]) : std::nullopt});
  }
}

}  // namespace lehr
