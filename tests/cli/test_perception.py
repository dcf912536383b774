"""compare --as audio and --as image."""

import numpy as np
import onnxruntime
import pytest
import scipy.signal

from scripts import models
from tests.cli.harness import judged
from tests.cli.networks import network

RATE = 22050
RANDOM = np.random.default_rng(5)


def compared(save, tmp_path, actual, reference, *flags):
    np.save(tmp_path / "x.npy", actual.astype(np.float32))
    np.save(tmp_path / "y.npy", reference.astype(np.float32))
    model = save(network(f"(float[{', '.join(map(str, actual.shape))}] x) => (y)", "y = Identity(x)"))
    return judged("compare", model, "--inputs", "x.npy", "--golden", "y.npy", "--provider", "cpu", *flags, cwd=tmp_path)


def vowels():
    """Four sung words, each with 30 harmonics, and silence between them."""
    time = np.arange(2 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(140 + 20 * np.sin(3 * time)) / RATE
    return 0.2 * np.sin(2 * np.pi * time) ** 2 * sum(np.sin(k * phase + k * k) / k for k in range(1, 31))


def spoken():
    ids = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 3, 0, 35, 0, 120, 0, 62, 0, 122, 0, 24, 0, 17, 0, 10, 0, 2]
    feed = {"input": [ids], "input_lengths": [len(ids)], "scales": np.float32([0, 1.5, 0])}
    return onnxruntime.InferenceSession(models.piper()).run(None, feed)[0].ravel().astype(float)


def with_other_phases(sound):
    spectrum = np.fft.rfft(sound)
    return np.fft.irfft(spectrum * np.exp(1j * (1 + 30 * np.linspace(0, 1, len(spectrum)) ** 2)), len(sound))


def loudest(sound, length):
    start = np.convolve(sound**2, np.ones(length), "valid").argmax()
    return slice(start, start + length)


def changed(sound, where, values):
    copy = sound.copy()
    copy[where] = values
    return copy


SOUNDS = {
    "turned over": (np.negative, True),
    "a quarter turn": (lambda sound: scipy.signal.hilbert(sound).imag, True),
    "other phases": (with_other_phases, True),
    "float16": (lambda sound: sound.astype(np.float16), True),
    "a frame longer": (lambda sound: np.pad(sound, (256, 0)), True),
    "a click": (lambda sound: changed(sound, 9000, sound[9000] + 0.3 * abs(sound).max()), False),
    "noise": (lambda sound: sound + RANDOM.normal(0, sound.std() / 20, len(sound)), False),
    "a silenced word": (lambda sound: changed(sound, loudest(sound, 3000), 0), False),
    "a gap of 30 ms": (lambda sound: changed(sound, loudest(sound, 660), 0), False),
    "a missing word": (lambda sound: np.delete(sound, loudest(sound, 3000)), False),
    "half as loud": (lambda sound: sound / 2, False),
    "NaN": (lambda sound: changed(sound, 100, np.nan), False),
}


@pytest.mark.parametrize("source", [vowels, pytest.param(spoken, marks=pytest.mark.full)])
@pytest.mark.parametrize("change", SOUNDS)
def test_a_sound_is_judged_by_ear(save, tmp_path, source, change):
    sound, (make, passes) = source(), SOUNDS[change]
    result = compared(save, tmp_path, make(sound)[None], sound[None], "--as", "audio")
    assert (result.status, "output-mismatch" in result.codes) == (0 if passes else 1, not passes), result.stdout
    assert change == "NaN" or "(limit 2.5)" in result.session["outputs"]["metrics"][0]["perceived"]


def test_every_clip_of_a_batch_counts_and_a_tolerance_decides_if_given(save, tmp_path):
    sound = vowels()
    turned, clicking = (SOUNDS[name][0](sound) for name in ("turned over", "a click"))
    assert compared(save, tmp_path, np.stack([turned, clicking]), np.stack([sound] * 2), "--as", "audio").status == 1
    assert compared(save, tmp_path, turned, sound).status == 1
    assert compared(save, tmp_path, turned, sound, "--as", "audio", "--tolerance", "0.1").status == 1


def scene():
    rows, columns = np.mgrid[:96, :96] / 96
    return np.stack([0.5 + 0.3 * np.sin(k * 9 * rows * columns + k) for k in (1, 2, 3)])[None]


PICTURES = {
    "8 bits": (lambda picture: np.round(picture * 255) / 255, True),
    "faint grain": (lambda picture: picture + RANDOM.normal(0, 0.004, picture.shape), True),
    "noise": (lambda picture: picture + RANDOM.normal(0, 0.05, picture.shape), False),
    "a spot": (lambda picture: changed(picture, (..., slice(40, 46), slice(40, 46)), 1), False),
    "a checkered patch": (lambda picture: picture + np.pad(np.indices((7, 7)).sum(0) % 2 * 0.4 - 0.2, (40, 49)), False),
    "a tint": (lambda picture: picture + np.array([0.08, 0, 0])[:, None, None], False),
    "swapped colours": (lambda picture: picture[:, ::-1], False),
}


@pytest.mark.parametrize("change", PICTURES)
def test_a_picture_is_judged_by_eye(save, tmp_path, change):
    make, passes = PICTURES[change]
    assert compared(save, tmp_path, make(scene()), scene()).status == 1
    result = compared(save, tmp_path, make(scene()), scene(), "--as", "image")
    assert (result.status, "SSIM" in result.session["outputs"]["metrics"][0]["perceived"]) == (0 if passes else 1, True)


def test_an_output_that_only_has_the_shape_of_a_sound_keeps_its_tolerance(save, tmp_path):
    def both(sign):
        body = f"sound = {sign}(x) few = Slice(x, start, end) scores = {sign}(few)"
        return save(network("(float[44100] x) => (sound, scores)", body, start=[4000], end=[6000]))

    np.save(tmp_path / "x.npy", vowels())
    result = judged("compare", both("Neg"), both("Identity"), "--inputs", "x.npy", "--as", "audio", cwd=tmp_path)
    assert [each["matches"] for each in result.session["outputs"]["metrics"]] == [True, False]
