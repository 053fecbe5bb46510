// Feature extraction as ONNX operators. Tensors passed between these functions are
// [example][channel][value] unless noted otherwise.
#include <cmath>

#include "trainers/features/real_fft.h"
#include "trainers/features/transform_plans.h"
#include "trainers/onnx/export.h"

namespace lehr {
namespace {

using Value = OnnxGraph::Value;
using Dimensions = OnnxGraph::Dimensions;

class FeatureWriter {
 public:
  FeatureWriter(OnnxGraph& graph, const FeatureConfig& config, const Kinematics& kinematics)
      : graph_(&graph), config_(&config), kinematics_(kinematics) {}

  Value add_scaling(const Value& windows) {
    const Value x = graph_->add_slice(windows, 1, 0, channel_count_);
    if (settings_.scaling != Scaling::global)
      return settings_.scaling == Scaling::window ? add_standardization(x) : x;
    Array mean{{channel_count_, 1}};
    Array factor = mean;
    for (const Scale& scale : std::span(config_->channel_scales).first(channel_count_)) {
      mean.values.push_back(scale.mean);
      factor.values.push_back(scale.factor);
    }
    return graph_->add_node("Mul", {graph_->add_node("Sub", {x, graph_->add_floats(mean)}),
                                    graph_->add_floats(factor)});
  }

  Value add_feature(FeatureKind kind, const Value& x) {
    switch (kind) {
      case FeatureKind::raw: return x;
      case FeatureKind::packets: return graph_->add_reshape(add_wavelet_packets(x), {0, 0, -1});
      case FeatureKind::packet_energy:
        return add_log_scale(graph_->add_reshape(add_rms(add_wavelet_packets(x)), {0, 0, -1}));
      case FeatureKind::spectrum: return add_spectrum(x);
      case FeatureKind::envelope: return add_envelope_spectrum(x);
      default:
        throw InputError(
            "a model that uses EMD cannot be exported to ONNX: the number of spline knots varies "
            "per window, which an ONNX graph cannot express; use `lehr predict`, or train with "
            "other features");
    }
  }

 private:
  Value add_rms(const Value& x) {
    return graph_->add_node("Sqrt",
                            {graph_->add_reduction("ReduceMean", graph_->add_node("Mul", {x, x}))});
  }

  /// Standardizes each window. Subtracting its first sample first avoids precision loss from a DC
  /// offset. A constant window becomes zero.
  Value add_standardization(const Value& x) {
    const Value shifted = graph_->add_node("Sub", {x, graph_->add_slice(x, -1, 0, 1)});
    const Value centered =
        graph_->add_node("Sub", {shifted, graph_->add_reduction("ReduceMean", shifted)});
    return graph_->add_node(
        "Div", {centered, graph_->add_node("Max", {add_rms(centered), graph_->add_float(1e-30)})});
  }

  Value add_log_scale(const Value& x) {
    const Value floor = graph_->add_node(
        "Add", {graph_->add_node(
                    "Mul", {graph_->add_reduction("ReduceMean", x), graph_->add_float(kLogFloor)}),
                graph_->add_float(1e-30)});
    const Value logs = graph_->add_node("Log", {graph_->add_node("Add", {x, floor})});
    return settings_.scaling == Scaling::window
               ? graph_->add_node("Sub", {logs, graph_->add_reduction("ReduceMean", logs)})
               : logs;
  }

  /// Returns [example][channel][band][value].
  Value add_wavelet_packets(Value x) {
    const WaveletPacketPlan plan(settings_);
    Array filters{{2, 1, std::ssize(plan.low_pass)}, plan.low_pass};
    filters.values.insert(filters.values.end(), plan.high_pass.begin(), plan.high_pass.end());
    const Value filter_weights = graph_->add_floats(filters);
    int length = settings_.window;
    for (const Offsets& sources : plan.source_indices) {
      x = graph_->add_gather(graph_->add_reshape(x, {-1, 1, length}), 2,
                             {sources.begin(), sources.end()});
      x = graph_->add_node("Conv", {x, filter_weights}, {{"strides", Dimensions{2}}});
      length = (length + 1) / 2;
    }
    Dimensions frequency_order(std::size_t{1} << plan.source_indices.size());
    for (std::size_t band = 0; band < frequency_order.size(); ++band)
      frequency_order[band] = static_cast<std::int64_t>(band ^ (band >> 1U));
    return graph_->add_gather(
        graph_->add_reshape(x, {-1, channel_count_, std::ssize(frequency_order), length}), 2,
        frequency_order);
  }

  /// The zero-padded DFT of `x`, which is [example][channel][value][1 if real, 2 if complex]. It
  /// uses double precision, because ONNX Runtime's float32 DFT is inaccurate at sizes that are not
  /// powers of two.
  Value add_dft(const Value& x, std::int64_t leading_zeros, std::int64_t trailing_zeros,
                bool is_inverse = false) {
    const Value padded = graph_->add_node(
        "Pad", {x, graph_->add_integers({0, 0, leading_zeros, 0, 0, 0, trailing_zeros, 0})});
    return graph_->add_cast(graph_->add_node("DFT", {graph_->add_cast(padded, OnnxGraph::kDouble)},
                                             {{"axis", 2}, {"inverse", is_inverse ? 1 : 0}}),
                            OnnxGraph::kFloat);
  }
  Value add_trailing_axis(const Value& x) { return graph_->add_reshape(x, {0, 0, 0, 1}); }
  Value add_magnitudes(const Value& x) {
    return graph_->add_reshape(graph_->add_reduction("ReduceL2", x), {0, 0, -1});
  }

  /// The mean of the values in each range [begins[i], ends[i]).
  Value add_range_means(const Value& x, const Dimensions& begins, const Dimensions& ends) {
    const Value padded = graph_->add_node("Pad", {x, graph_->add_integers({0, 0, 1, 0, 0, 0})});
    const Value sums = graph_->add_node(
        "CumSum", {graph_->add_cast(padded, OnnxGraph::kDouble), graph_->add_integer(2)});
    std::vector<float> counts(begins.size());
    for (std::size_t i = 0; i < begins.size(); ++i)
      counts[i] = static_cast<float>(ends[i] - begins[i]);
    return graph_->add_node(
        "Div", {graph_->add_cast(graph_->add_node("Sub", {graph_->add_gather(sums, 2, ends),
                                                          graph_->add_gather(sums, 2, begins)}),
                                 OnnxGraph::kFloat),
                graph_->add_floats(counts)});
  }

  Value add_spectrum(const Value& x) {
    const auto [hann_window, edges] = SpectrumPlan(settings_);
    const Value bins =
        add_dft(add_trailing_axis(graph_->add_node("Mul", {x, graph_->add_floats(hann_window)})), 0,
                find_fft_size(settings_.window) - settings_.window);
    return add_log_scale(
        add_range_means(add_magnitudes(graph_->add_slice(bins, 2, 0, edges.back())),
                        {edges.begin(), edges.end() - 1}, {edges.begin() + 1, edges.end()}));
  }

  Value add_whitening(const Value& band, const EnvelopePlan& plan) {
    Dimensions begins(plan.bin_count);
    Dimensions ends(plan.bin_count);
    for (int i = 0; i < plan.bin_count; ++i)
      std::tie(begins[i], ends[i]) = plan.get_whitening_range(i);
    const Value power =
        graph_->add_reshape(graph_->add_reduction("ReduceSumSquare", band), {0, 0, -1});
    const Value floor = graph_->add_node(
        "Add", {graph_->add_node("Mul", {graph_->add_reduction("ReduceMean", power),
                                         graph_->add_float(EnvelopePlan::kWhiteningFloor)}),
                graph_->add_float(1e-36)});
    return graph_->add_node(
        "Div",
        {band,
         add_trailing_axis(graph_->add_node(
             "Sqrt", {graph_->add_node("Add", {add_range_means(power, begins, ends), floor})}))});
  }

  Value add_envelope_spectrum(const Value& x) {
    const EnvelopePlan plan(settings_, config_->sample_rate);
    Value band =
        graph_->add_slice(add_dft(add_trailing_axis(x), 0, plan.fft_size - settings_.window), 2,
                          plan.first_bin, plan.bin_count);
    if (settings_.envelope.whiten) band = add_whitening(band, plan);
    const Value analytic =
        add_dft(band, plan.first_bin, plan.fft_size / 2 - plan.first_bin - plan.bin_count, true);
    const Value envelope_spectrum =
        add_dft(add_trailing_axis(add_standardization(
                    add_magnitudes(graph_->add_slice(analytic, 2, 0, plan.envelope_length)))),
                0, plan.envelope_fft_size - plan.envelope_length);
    const int bin_count = plan.envelope_fft_size / 2 + 1;
    const Value peaks =
        add_output_bin_maxima(add_magnitudes(graph_->add_slice(envelope_spectrum, 2, 0, bin_count)),
                              bin_count, plan.bins_per_hertz / 60);
    return graph_->add_node(
        "Sqrt",
        {graph_->add_node("Div", {peaks, graph_->add_float(std::sqrt(plan.envelope_length))})});
  }

  /// The maximum of the linearly interpolated `amplitudes` in each output bin of the envelope axis.
  /// It is at an edge of the output bin or at a DFT bin inside it.
  Value add_output_bin_maxima(const Value& amplitudes, int bin_count, double bins_per_rpm) {
    const std::vector<Interval> output_bins =
        compute_envelope_bins(settings_.envelope, kinematics_.fault_orders);
    const auto output_bin_count = std::ssize(output_bins);
    const Value zeros =
        graph_->add_node("Mul", {graph_->add_slice(amplitudes, 2, 0, 1), graph_->add_float(0)});
    const Value rpm = add_trailing_axis(graph_->add_node(
        "Add", {zeros, kinematics_.rpm > 0
                           ? graph_->add_float(kinematics_.rpm)
                           : graph_->add_reshape(graph_->add_input("rpm", {}), {-1, 1, 1})}));
    const auto add_edges = [&](double Interval::* edge) {
      Array positions{{output_bin_count, 1}};
      for (const Interval& output_bin : output_bins)
        positions.values.push_back(static_cast<float>(output_bin.*edge * bins_per_rpm));
      return graph_->add_node("Min", {graph_->add_node("Mul", {rpm, graph_->add_floats(positions)}),
                                      graph_->add_float(bin_count)});
    };
    const Value low_edges = add_edges(&Interval::low);
    const Value high_edges = add_edges(&Interval::high);
    const Value max_width = graph_->add_node(
        "ReduceMax", {graph_->add_node("Sub", {high_edges, low_edges})}, {{"keepdims", 0}});
    const Value steps = graph_->add_node(
        "Range", {graph_->add_float(0), graph_->add_node("Add", {max_width, graph_->add_float(2)}),
                  graph_->add_float(1)});
    const Value candidate_positions = graph_->add_node(
        "Min",
        {graph_->add_node(
             "Max",
             {graph_->add_node("Add", {graph_->add_node("Floor", {low_edges}), steps}), low_edges}),
         high_edges});
    const Value positions = graph_->add_reshape(candidate_positions, {0, 0, -1});
    const Value lower_bins = graph_->add_node("Floor", {positions});
    const Value padded =
        graph_->add_node("Pad", {amplitudes, graph_->add_integers({0, 0, 0, 0, 0, 2})});
    const auto add_bin_lookup = [&](const Value& bin) {
      return graph_->add_node("GatherElements", {padded, graph_->add_cast(bin, OnnxGraph::kInt64)},
                              {{"axis", 2}});
    };
    const Value lower = add_bin_lookup(lower_bins);
    const Value difference = graph_->add_node(
        "Sub",
        {add_bin_lookup(graph_->add_node("Add", {lower_bins, graph_->add_float(1)})), lower});
    const Value interpolated = graph_->add_node(
        "Add", {lower, graph_->add_node(
                           "Mul", {difference, graph_->add_node("Sub", {positions, lower_bins})})});
    return graph_->add_reshape(
        graph_->add_reduction("ReduceMax",
                              graph_->add_reshape(interpolated, {0, 0, output_bin_count, -1})),
        {0, 0, -1});
  }

  OnnxGraph* graph_;
  const FeatureConfig* config_;
  Kinematics kinematics_;
  TrainingSettings settings_ = config_->settings;
  int channel_count_ = config_->get_channel_count();
};

}  // namespace

Value add_features(OnnxGraph& graph, const FeatureConfig& config, const Kinematics& kinematics) {
  const TrainingSettings& settings = config.settings;
  FeatureWriter writer(graph, config, kinematics);
  const Value x = writer.add_scaling(
      graph.add_input("windows", {std::ssize(config.channel_scales), settings.window}));
  StringList features;
  std::ptrdiff_t offset = 0;
  for (const FeatureKind kind : settings.features) {
    Value& feature = features.emplace_back(writer.add_feature(kind, x));
    if (config.feature_means.empty()) continue;
    const Dimensions dimensions{config.get_channel_count(),
                                compute_feature_extent(settings, kind).get_area()};
    const auto add_feature_constants = [&](const std::vector<float>& values) {
      return graph.add_floats(
          {dimensions,
           {values.begin() + offset, values.begin() + offset + dimensions[0] * dimensions[1]}});
    };
    feature = graph.add_node(
        "Mul", {graph.add_node("Sub", {feature, add_feature_constants(config.feature_means)}),
                add_feature_constants(config.feature_factors)});
    offset += dimensions[0] * dimensions[1];
  }
  return graph.add_node("Concat", features, {{"axis", 2}});
}

}  // namespace lehr
