#include "trainers/inference/novelty_detector.h"

#include <Eigen/Core>

namespace lehr {
namespace {

using Distances = NoveltyDetector::Distances;

constexpr int kMaxBands = 32;
// A threshold is kThresholdFactor times this quantile of the validation distances.
constexpr double kThresholdFactor = 1.1;
constexpr double kThresholdQuantile = 0.99;
constexpr int kSpectrumBatchSize = 64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

int get_band_count(const FeatureConfig& model_config) {
  return std::min(kMaxBands, model_config.settings.window / 2);
}

/// Excludes the highest tenth of a channel's bands. It contains the resampler's transition band,
/// which all recordings share.
int get_used_band_count(int band_count) { return band_count - band_count / 10; }

/// Calls `callback` with each example's index and its used bands, minus each channel's mean.
void for_each_spectrum(const Examples& examples, int band_count, int channel_count,
                       const std::function<void(int, const Eigen::VectorXf&)>& callback) {
  Eigen::MatrixXf spectra(band_count,
                          channel_count * std::min(kSpectrumBatchSize, examples.get_count()));
  Eigen::VectorXf used_bands(get_used_band_count(band_count) * channel_count);
  for_each_batch<int>(
      examples.list_indices(), kSpectrumBatchSize, [&](std::span<const int> indices) {
        examples.gather(indices, spectra.data());
        for (Eigen::Index i = 0; i < std::ssize(indices); ++i) {
          const auto example_spectra =
              spectra.block(0, i * channel_count, get_used_band_count(band_count), channel_count);
          Eigen::MatrixXf::Map(used_bands.data(), example_spectra.rows(), channel_count) =
              example_spectra.rowwise() - example_spectra.colwise().mean();
          callback(indices[i], used_bands);
        }
      });
}

std::vector<Distances> compute_distances(const Array& centroids, int band_count,
                                         const Examples& examples) {
  const auto centroid_matrix = Eigen::MatrixXf::Map(
      centroids.values.data(), centroids.shape[1] * centroids.shape[2], centroids.shape[0]);
  const Eigen::ArrayXf centroid_norms = centroid_matrix.colwise().norm().array().max(1e-6F);
  Eigen::VectorXf dot_products(centroid_matrix.cols());
  std::vector<Distances> distances;
  for_each_spectrum(
      examples, band_count, static_cast<int>(centroids.shape[1]),
      [&](int /*example*/, const Eigen::VectorXf& spectrum) {
        const float norm = spectrum.norm();
        dot_products = centroid_matrix.transpose().lazyProduct(spectrum);
        const float squared_distance =
            (centroid_norms.square() - 2 * dot_products.array()).minCoeff() + norm * norm;
        const float cosine_distance = 1 - (dot_products.array() / centroid_norms).maxCoeff() / norm;
        distances.push_back(norm < 1e-3F ? Distances{kInfinity, kInfinity}
                                         : Distances{std::sqrt(std::max(squared_distance, 0.0F)),
                                                     std::sqrt(std::max(cosine_distance, 0.0F))});
      });
  return distances;
}

Array compute_centroids(const Examples& examples, const FeatureConfig& spectrum_config) {
  const int band_count = spectrum_config.settings.bands;
  std::map<int, std::pair<Eigen::VectorXd, double>> sums;
  for_each_spectrum(examples, band_count, spectrum_config.get_channel_count(),
                    [&](int example, const Eigen::VectorXf& spectrum) {
                      auto& [sum, count] =
                          sums.try_emplace(examples.recording_indices[example],
                                           Eigen::VectorXd::Zero(spectrum.size()), 0)
                              .first->second;
                      sum += spectrum.cast<double>();
                      ++count;
                    });
  Array centroids{
      {std::ssize(sums), spectrum_config.get_channel_count(), get_used_band_count(band_count)}};
  for (const auto& [recording, accumulator] : sums) {
    for (const double sum : accumulator.first)
      centroids.values.push_back(static_cast<float>(sum / accumulator.second));
  }
  return centroids;
}

}  // namespace

FeatureConfig NoveltyDetector::make_spectrum_config(const FeatureConfig& model_config) {
  const TrainingSettings& model_settings = model_config.settings;
  return {.settings = {.model = ModelKind::linear,
                       .features = {FeatureKind::spectrum},
                       .window = model_settings.window,
                       .fusion =
                           model_settings.fusion == Fusion::single ? Fusion::single : Fusion::stack,
                       .bands = get_band_count(model_config)},
          .sample_rate = model_config.sample_rate,
          .channel_scales = model_config.channel_scales};
}

bool NoveltyDetector::is_compatible(const FeatureConfig& model_config) const {
  const FeatureConfig spectrum_config = make_spectrum_config(model_config);
  return centroids.shape.size() == 3 && centroids.shape[0] > 0 &&
         centroids.shape[1] == spectrum_config.get_channel_count() &&
         centroids.shape[2] == get_used_band_count(spectrum_config.settings.bands);
}

std::vector<bool> NoveltyDetector::detect_novel_windows(const Examples& examples,
                                                        const FeatureConfig& model_config) const {
  std::vector<bool> is_novel;
  for (const Distances& distances :
       compute_distances(centroids, get_band_count(model_config), examples))
    is_novel.push_back(distances[0] > thresholds[0] || distances[1] > thresholds[1]);
  return is_novel;
}

NoveltyDetector fit_novelty_detector(const FeatureConfig& model_config, const SegmentSet& training,
                                     const std::vector<Fold>& folds) {
  const FeatureConfig spectrum_config = NoveltyDetector::make_spectrum_config(model_config);
  FeatureCache empty_cache(0);
  const auto make_spectra = [&](const SegmentSet& set) {
    return make_examples(spectrum_config, set, {spectrum_config.settings.window}, empty_cache);
  };
  std::vector<Distances> distances;
  for (const Fold& fold : folds) {
    std::ranges::copy(
        compute_distances(compute_centroids(make_spectra(fold.training), spectrum_config),
                          spectrum_config.settings.bands, make_spectra(fold.validation)),
        std::back_inserter(distances));
  }
  std::erase(distances, Distances{kInfinity, kInfinity});
  NoveltyDetector detector{compute_centroids(make_spectra(training), spectrum_config)};
  for (std::size_t i = 0; i < detector.thresholds.size() && !distances.empty(); ++i) {
    std::ranges::sort(distances, {},
                      [i](const Distances& window_distances) { return window_distances.at(i); });
    detector.thresholds.at(i) =
        kThresholdFactor *
        distances[static_cast<std::size_t>(kThresholdQuantile *
                                           static_cast<double>(distances.size()))]
            .at(i);
  }
  return detector;
}

}  // namespace lehr
