"""Compares scaling, fusion and each feature with NumPy, SciPy, PyWavelets and known signals."""

from typing import NamedTuple

import numpy as np
import pytest
import pywt
from reference_features import assert_close, compute_features
from scipy import signal

WAVELETS = [name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)]
#: Probe metadata for three windows: the sample rate, each window's rpm, and the fault orders.
KINEMATICS = {"rate": 12000, "rpm": [600, 1797, 3000], "faults": [3.58, 5.42, 4.71]}


def compute_lehr_features(probe, windows, settings, **metadata):
    """Returns lehr's features with shape [window, row, column, channel]."""
    settings = {"model": "bp", "window": windows.shape[2]} | settings
    return probe({"windows": windows}, settings=settings, classes=2, **metadata)["features"]


def assert_matches_reference(
    probe, windows, *, cache_bytes=0, kinematics=None, is_centered=False, rtol=1e-5, **settings
):
    settings = {"model": "wpt_cnn", "kernels": [3]} | settings
    kinematics = kinematics or {}
    actual = compute_lehr_features(
        probe, windows, settings, cache_bytes=cache_bytes, centred=is_centered, **kinematics
    )
    expected = compute_features(
        windows,
        settings,
        sample_rate=kinematics.get("rate"),
        rpms=kinematics.get("rpm"),
        fault_orders=kinematics.get("faults"),
        fit_index=slice(None) if is_centered else None,
    )
    assert_close(actual, expected.permute(0, 2, 3, 1), rtol, settings)


def make_noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def test_packets_match_reference_for_every_wavelet(probe):
    assert len(WAVELETS) == 75
    for wavelet in WAVELETS:
        assert_matches_reference(probe, make_noise(3, 1, 400), wavelet=wavelet, level=3)


@pytest.mark.parametrize("window_length", [64, 100, 257, 2048])
@pytest.mark.parametrize("wavelet", ["haar", "db4", "sym5", "coif5"])
def test_packets_match_reference_at_every_level(probe, window_length, wavelet):
    windows = make_noise(19, 1, window_length)
    for level in range(1, window_length.bit_length()):
        assert_matches_reference(probe, windows, wavelet=wavelet, level=level)


@pytest.mark.parametrize("scaling", ["window", "global", "none"])
@pytest.mark.parametrize("fusion", ["overlay", "stack", "single"])
@pytest.mark.parametrize("model", [{"model": "wdcnn"}, {"model": "wpt_cnn", "level": 2}])
def test_scaling_and_fusion_match_reference(probe, scaling, fusion, model):
    gains, offsets = np.float32([[1e-3], [1], [40]]), np.float32([[0], [5], [-90]])
    windows = make_noise(7, 3, 256) * gains + offsets
    assert_matches_reference(probe, windows, scaling=scaling, fusion=fusion, **model)


@pytest.mark.parametrize("cached_window_count", [5, 21])
def test_cached_features_match_reference(probe, cached_window_count):
    windows = make_noise(21, 2, 400)
    cache_bytes = cached_window_count * windows[0].nbytes
    assert_matches_reference(probe, windows, cache_bytes=cache_bytes, level=3)


@pytest.mark.parametrize("window_length", [400, 1009, 4096])
@pytest.mark.parametrize(
    "settings",
    [
        {"features": "spectrum", "bands": 64},
        {"features": "spectrum", "bands": 7, "scaling": "none"},
        {"features": "packet_energy", "level": 4, "wavelet": "sym8"},
        {"features": "emd", "modes": 3},
        {"features": "emd_energy", "modes": 12},
        {"features": "envelope"},
        {"features": "envelope", "whiten": False, "band_low": 2000, "band_high": 6000},
        {"features": "envelope", "order_low": 2.5, "order_high": 6, "tolerance": 0.02},
        {"features": "envelope", "axis": "faults", "tolerance": 0.03},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_feature_matches_reference_on_colored_noise(probe, settings, window_length):
    windows = signal.lfilter([1], [1, -0.5, 0.8], make_noise(3, 2, window_length))
    assert_matches_reference(
        probe, windows.astype(np.float32), kinematics=KINEMATICS, rtol=1e-4, **settings
    )


@pytest.mark.parametrize("fusion", ["overlay", "stack", "single"])
def test_concatenated_features_are_centered_and_weighted(probe, fusion):
    assert_matches_reference(
        probe,
        make_noise(3, 2, 512),
        cache_bytes=4000,
        kinematics=KINEMATICS,
        is_centered=True,
        rtol=1e-4,
        fusion=fusion,
        features="packets+spectrum+envelope",
        level=2,
        bands=16,
        envelope_weight=2,
    )


def test_emd_separates_two_tones_and_trend(probe):
    t = np.arange(2000)
    components = np.array([np.sin(0.7 * t), 2 * np.sin(0.09 * t), t / 1000])
    settings = {"features": "emd", "modes": 2, "scaling": "none"}
    modes = compute_lehr_features(probe, components.sum(0)[None, None], settings)[0, :, :, 0]
    assert np.abs(modes - components)[:, 300:-300].max() < 0.05


@pytest.mark.parametrize("rpm", [700, 1800])
def test_envelope_spectrum_peaks_at_modulation_order(probe, rpm):
    modulation = 1 + 0.8 * np.cos(2 * np.pi * 3.6 * rpm / 60 * np.arange(8192) / 12000)
    windows = modulation * make_noise(1, 1, 8192)
    metadata = {"rate": 12000, "rpm": [rpm], "centred": False}
    spectrum = compute_lehr_features(probe, windows, {"features": "envelope"}, **metadata)
    assert 0.5 + 0.1 * spectrum.argmax() == pytest.approx(3.6)


class SignalStatistics(NamedTuple):
    kurtosis: float
    #: The range, over frequency, of the mean power spectrum.
    spectral_range_db: float
    #: The standard deviation, over windows, of the power at one frequency.
    level_deviation_db: float


def test_augmentations_change_kurtosis_or_spectrum_and_preserve_scale(probe):
    """The input is a resonance excited by impulses: its kurtosis is high and its band narrow."""
    impulses = np.random.default_rng(2).random((200, 1, 2048)) < 0.005
    windows = signal.lfilter([1], [1, 0, 0.8], impulses + 0.01 * make_noise(200, 1, 2048)) + 3

    def measure_statistics(**augmentation):
        settings = {"features": "raw", "scaling": "none"} | augmentation
        x = compute_lehr_features(probe, windows, settings)[:, 0, :, 0]
        assert_close(x.mean(1), windows.mean(2)[:, 0], 1e-5)
        assert_close(x.std(1), windows.std(2)[:, 0], 1e-4)
        levels_db = 10 * np.log10(signal.welch(x, nperseg=64)[1][:, 2:-1])
        kurtosis = (((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)) ** 4).mean()
        return SignalStatistics(kurtosis, np.ptp(levels_db.mean(0)), levels_db[:, 3].std())

    original = measure_statistics()
    diluted = measure_statistics(dilution=3)
    assert diluted.kurtosis < original.kurtosis / 2
    assert diluted.spectral_range_db == pytest.approx(original.spectral_range_db, abs=0.5)
    assert measure_statistics(noise=3).spectral_range_db < original.spectral_range_db - 5
    colored = measure_statistics(colouring=6)
    assert colored.level_deviation_db > original.level_deviation_db + 1
    assert colored.kurtosis > 0.8 * original.kurtosis


@pytest.mark.parametrize("feature", ["packets", "emd", "packet_energy", "spectrum", "envelope"])
def test_constant_window_gives_zero_features(probe, feature):
    windows, settings = np.full((3, 1, 400), 3.3), {"features": feature, "dilution": 1}
    features = compute_lehr_features(probe, windows, settings, centred=False, **KINEMATICS)
    assert np.abs(features).max() < 1e-4
