"""A reference implementation of the feature pipeline of docs/features.md in NumPy, SciPy and
PyWavelets, and the mapping from the PyTorch networks' tensors to lehr's weight names."""

from contextlib import suppress

import numpy as np
import pywt
import torch
from torch import nn

# The GPU kit runs test_networks.py, which does not use SciPy, on machines that may lack it.
with suppress(ImportError):
    import scipy

WAVEFORM_FEATURES = ("raw", "packets", "emd")


def standardize_signal(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)


def find_fft_size(min_size):
    """Returns the smallest 8 * 2^a * 3^b * 5^c that is at least `min_size`."""
    sizes = (8 * 2**a * 3**b * 5**c for a in range(14) for b in range(8) for c in range(6))
    return min(size for size in sizes if size >= min_size)


def compute_wavelet_packets(x, settings):
    level = settings["level"]
    tree = pywt.WaveletPacket(x, settings.get("wavelet", "db4"), "periodization", level)
    return np.stack([node.data for node in tree.get_level(level, "freq")])


def interpolate_maxima(x):
    """Returns the natural cubic spline through the local maxima, or None if there are under two.

    Two maxima are mirrored about each end of the signal.
    """
    peak_indices, last_index = scipy.signal.argrelmax(x)[0], len(x) - 1
    if len(peak_indices) < 2:
        return None
    first_two, last_two = peak_indices[1::-1], peak_indices[:-3:-1]
    knots = np.r_[-first_two, peak_indices, 2 * last_index - last_two]
    values = x[np.r_[first_two, peak_indices, last_two]]
    return scipy.interpolate.CubicSpline(knots, values, bc_type="natural")(np.arange(len(x)))


def compute_emd(x, settings):
    """Returns the intrinsic mode functions of an empirical mode decomposition, and the residual."""
    modes = []
    for _ in range(settings["modes"]):
        mode, is_sifted = x, False
        for _ in range(10):
            upper, negated_lower = interpolate_maxima(mode), interpolate_maxima(-mode)
            if upper is None or negated_lower is None:
                break
            mode, is_sifted = mode - (upper - negated_lower) / 2, True
        modes.append(mode * is_sifted)
        x = x - modes[-1]
    return np.stack([*modes, x])


def apply_log_scale(amplitudes, settings):
    logs = np.log(amplitudes + 1e-3 * amplitudes.mean())
    return logs - logs.mean() * (settings.get("scaling", "window") == "window")


def compute_spectrum(x, settings):
    tapered = x * scipy.signal.get_window("hann", len(x))
    bins = np.abs(np.fft.rfft(tapered, find_fft_size(len(x))))[1:]
    band_edges = np.arange(1, settings["bands"]) * len(bins) // settings["bands"]
    return apply_log_scale(np.array([band.mean() for band in np.split(bins, band_edges)]), settings)


def apply_band_pass(x, settings, sample_rate):
    """Returns the demodulation band of `x`, whitened by default, and padded to the FFT size."""
    fft_size = find_fft_size(len(x))
    high_hz = settings.get("band_high") or 0.43 * sample_rate
    low_hz = settings.get("band_low") or high_hz / 8
    band = slice(*(int(hz / sample_rate * fft_size + 0.5) for hz in (low_hz, high_hz)))
    bins = np.zeros(fft_size // 2 + 1, complex)
    bins[band] = np.fft.rfft(x, fft_size)[band]
    if settings.get("whiten", True):
        power, filter_width = np.abs(bins[band]) ** 2, 2 * max(fft_size // 128, 2) + 1
        sums, counts = (
            scipy.ndimage.uniform_filter1d(values, filter_width, mode="constant")
            for values in (power, np.ones_like(power))
        )
        bins[band] /= np.sqrt(sums / counts + 1e-6 * power.mean())
    return np.fft.irfft(bins)


def compute_envelope_spectrum(x, settings, sample_rate, rpm, fault_orders):
    analytic_signal = scipy.signal.hilbert(apply_band_pass(x, settings, sample_rate))
    envelope = standardize_signal(np.abs(analytic_signal)[: len(x) : 2])
    fft_size = find_fft_size(3 * len(envelope))
    amplitudes = np.abs(np.fft.rfft(envelope, fft_size)) / np.sqrt(len(envelope))
    orders = np.fft.rfftfreq(fft_size, 2 / sample_rate) / (rpm / 60)
    if settings.get("axis") == "faults":
        center_orders = np.outer(fault_orders, [1, 2, 3]).ravel()
    else:
        center_orders = np.arange(
            settings.get("order_low", 0.5), settings.get("order_high", 12) - 0.05, 0.1
        )
    peaks = []
    for center in center_orders:
        half_width = 0.05 + settings.get("tolerance", 0) * center
        clipped_orders = np.clip(orders, center - half_width, center + half_width)
        peaks.append(np.interp(clipped_orders, orders, amplitudes).max())
    return np.sqrt(peaks)


TRANSFORMS = {
    "raw": lambda x, _: x,
    "packets": compute_wavelet_packets,
    "emd": compute_emd,
    "spectrum": compute_spectrum,
}


def compute_channel_feature(name, x, settings, sample_rate, rpm, fault_orders):
    """Returns the feature `name` of one channel of one window, with shape [row, column]."""
    if name.endswith("_energy"):
        rows = (compute_wavelet_packets if name == "packet_energy" else compute_emd)(x, settings)
        return apply_log_scale(np.sqrt((rows**2).mean(1)), settings)[None]
    if name == "envelope":
        return compute_envelope_spectrum(x, settings, sample_rate, rpm, fault_orders)[None]
    return np.atleast_2d(TRANSFORMS[name](x, settings))


def compute_features(
    windows, settings, sample_rate=None, rpms=None, fault_orders=None, fit_index=None
):
    """Maps [window, channel, sample] to a float64 tensor [window, channel, row, column].

    If `fit_index` is given, features that are not waveforms are centered and scaled with the
    statistics of `windows[fit_index]`.
    """
    x = windows.astype(np.float64)
    if settings.get("scaling") != "none":
        x = standardize_signal(x, (0, 2) if settings.get("scaling") == "global" else 2)
    if settings.get("fusion") == "single":
        x = x[:, :1]
    rpms = [None] * len(x) if rpms is None else rpms
    default_feature = "packets" if settings["model"] == "wpt_cnn" else "raw"
    blocks = []
    for name in settings.get("features", default_feature).split("+"):
        block = np.array(
            [
                [
                    compute_channel_feature(name, channel, settings, sample_rate, rpm, fault_orders)
                    for channel in window
                ]
                for window, rpm in zip(x, rpms, strict=True)
            ]
        )
        if fit_index is not None and name not in WAVEFORM_FEATURES:
            weight = settings.get("envelope_weight", 1) if name == "envelope" else 1
            deviation = np.sqrt(block[fit_index].var(0).mean((1, 2), keepdims=True))
            block = weight * (block - block[fit_index].mean(0)) / deviation
        blocks.append(block)
    if len(blocks) == 1:
        features = blocks[0]
    else:
        features = np.concatenate([block.reshape(*block.shape[:2], 1, -1) for block in blocks], 3)
    if settings.get("fusion") == "stack":
        features = features.reshape(len(features), 1, -1, features.shape[3])
    return torch.from_numpy(features)


def get_named_tensors(network):
    """Returns views of a PyTorch network's tensors, with lehr's names and axis order."""
    tensors, conv_count = {}, 0
    for module in network.body:
        if isinstance(module, nn.Conv2d):
            conv_count += 1
            tensors[f"conv{conv_count}.weight"] = module.weight.permute(2, 3, 1, 0)
            tensors[f"conv{conv_count}.bias"] = module.bias
        if isinstance(module, nn.BatchNorm2d):
            tensors[f"conv{conv_count}.gain"] = module.weight
            tensors[f"conv{conv_count}.bias"] = module.bias
            tensors[f"conv{conv_count}.mean"] = module.running_mean
            tensors[f"conv{conv_count}.variance"] = module.running_var
    if network.is_capsule:
        tensors["capsules.weight"] = network.head.weight
        linear_layers = list(getattr(network, "decoder", []))[::2]
        layer_names = [f"decoder{i + 1}" for i in range(len(linear_layers))]
    else:
        linear_layers = list(network.head)[::2]
        layer_names = ["dense", "output"][-len(linear_layers) :]
    for name, module in zip(layer_names, linear_layers, strict=True):
        tensors |= {f"{name}.weight": module.weight, f"{name}.bias": module.bias}
    return {name: tensor.detach() for name, tensor in tensors.items()}


def assert_close(actual, expected, tolerance, message=""):
    """Asserts max |actual - expected| <= tolerance * max |expected|. Fails on NaN."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, message
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max(), message
