#include "trainers/spec/feature_shapes.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace lehr {
namespace {

// The spacing of the envelope bins, in shaft orders.
constexpr double kOrderStep = 0.1;
constexpr int kHarmonicCount = 3;
// The default band_high as a fraction of the sample rate, below the resampling filter's cutoff.
constexpr double kDefaultBandHighFraction = 0.43;
// The demodulation band must span at least this many FFT bins.
constexpr double kMinBandBinCount = 8;

void check_envelope(const DatasetInfo& dataset, const TrainingSettings& settings) {
  const EnvelopeSettings& envelope = settings.envelope;
  if (!dataset.missing_rpm_reason.empty())
    throw InputError("envelope needs each recording's rpm: " + dataset.missing_rpm_reason);
  if (envelope.axis == OrderAxis::faults && !dataset.missing_fault_orders_reason.empty()) {
    throw InputError("axis: faults needs each bearing's geometry or fault orders: " +
                     dataset.missing_fault_orders_reason);
  }
  const Interval band = compute_envelope_band(envelope, dataset.sample_rate);
  if (band.high > dataset.sample_rate / 2) {
    throw InputError(
        fmt::format("band_high is {} Hz, but must be at most half the sample rate of {} Hz",
                    band.high, dataset.sample_rate));
  }
  if (const double min_bandwidth = kMinBandBinCount * dataset.sample_rate / settings.window;
      band.high - band.low < min_bandwidth) {
    throw InputError(
        fmt::format("band_low is {:g} Hz and band_high is {:g} Hz, but with a window of {} samples "
                    "the band must be at least {:.3g} Hz wide",
                    band.low, band.high, settings.window, min_bandwidth));
  }
}

}  // namespace

Extent compute_feature_extent(const TrainingSettings& settings, FeatureKind feature) {
  const int packet_count = 1 << settings.level;
  switch (feature) {
    case FeatureKind::raw: return {1, settings.window};
    case FeatureKind::packets:
      return {packet_count, (settings.window + packet_count - 1) / packet_count};
    case FeatureKind::emd: return {settings.modes + 1, settings.window};
    case FeatureKind::packet_energy: return {1, packet_count};
    case FeatureKind::emd_energy: return {1, settings.modes + 1};
    case FeatureKind::spectrum: return {1, settings.bands};
    default: return {1, static_cast<int>(compute_envelope_bins(settings.envelope, {}).size())};
  }
}

Extent compute_input_extent(const TrainingSettings& settings) {
  if (settings.features.size() == 1) return compute_feature_extent(settings, settings.features[0]);
  Extent row{1, 0};
  for (const FeatureKind feature : settings.features)
    row.width += compute_feature_extent(settings, feature).get_area();
  return row;
}

void check_feature_settings(const TrainingSettings& settings) {
  const bool has_packets = settings.uses_feature(FeatureKind::packets) ||
                           settings.uses_feature(FeatureKind::packet_energy);
  if (has_packets && 1 << settings.level > settings.window) {
    throw InputError(
        fmt::format("level is {}, which gives {} bands, but 2^level must be at most window ({})",
                    settings.level, 1 << settings.level, settings.window));
  }
  if (settings.uses_feature(FeatureKind::spectrum) && settings.bands > settings.window / 2) {
    throw InputError(fmt::format("bands is {}, but must be at most half of window ({})",
                                 settings.bands, settings.window));
  }
  if (settings.uses_feature(FeatureKind::envelope) &&
      compute_feature_extent(settings, FeatureKind::envelope).width < 2) {
    throw InputError(fmt::format("order_high is {}, but must be at least {} above order_low ({})",
                                 settings.envelope.order_high, 2 * kOrderStep,
                                 settings.envelope.order_low));
  }
}

Interval compute_envelope_band(const EnvelopeSettings& envelope, double sample_rate) {
  const double high =
      envelope.band_high > 0 ? envelope.band_high : kDefaultBandHighFraction * sample_rate;
  return {envelope.band_low > 0 ? envelope.band_low : high / 8, high};
}

std::vector<Interval> compute_envelope_bins(const EnvelopeSettings& envelope,
                                            const FaultOrders& fault_orders) {
  std::vector<Interval> bins;
  const auto add_bin = [&](double order) {
    const double half_width = kOrderStep / 2 + envelope.tolerance * order;
    bins.push_back({std::max(order - half_width, 0.0), order + half_width});
  };
  if (envelope.axis == OrderAxis::faults) {
    for (const double order : fault_orders) {
      for (int harmonic = 1; harmonic <= kHarmonicCount; ++harmonic) add_bin(harmonic * order);
    }
    return bins;
  }
  const long bin_count = std::lround((envelope.order_high - envelope.order_low) / kOrderStep);
  for (int i = 0; i < bin_count; ++i) add_bin(envelope.order_low + i * kOrderStep);
  return bins;
}

void check_data_compatibility(const DatasetInfo& dataset, const TrainingSettings& settings) {
  if (std::cmp_less(dataset.min_segment_length, settings.window)) {
    throw InputError(fmt::format("{} has {} samples, fewer than one window of {}",
                                 dataset.shortest_segment_name, dataset.min_segment_length,
                                 settings.window));
  }
  if (settings.uses_feature(FeatureKind::envelope)) check_envelope(dataset, settings);
}

}  // namespace lehr
