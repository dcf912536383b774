"""compare. A model that passes its input through lets a test choose both sides."""

import json
import os
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.io.wavfile
import scipy.signal
import skimage
from onnx import numpy_helper

from scripts.places import DEV, WHERERAN
from tests.cli.harness import WEBGPU, check, environment, judged, whereran
from tests.cli.networks import network, perceptron, sandwich

RANDOM = np.random.default_rng(5)
CPU = ("--provider", "cpu")


def compare(*arguments, **variables):
    return judged("compare", *arguments, **variables)


def metrics(result):
    return result.session["outputs"]["metrics"][0]


@pytest.fixture
def pair(save, tmp_path):
    """Compares two arrays, in the test's folder."""

    def run(actual, reference, *flags):
        element = {"float32": "float", "float64": "double"}.get(actual.dtype.name, actual.dtype.name)
        model = save(network(f"({element}[{', '.join(map(str, actual.shape))}] x) => (y)", "y = Identity(x)"))
        np.save(tmp_path / "x.npy", actual)
        np.save(tmp_path / "y.npy", reference)
        return compare(model, *CPU, "--inputs", "x.npy", "--golden", "y.npy", *flags, cwd=tmp_path)

    return run


def test_a_provider_against_the_cpu(save):
    result = compare(save(perceptron()))
    assert (result.status, result.report["command"], result.session["first_divergence"]) == (0, "compare", None)
    assert metrics(result)["matches"] is True
    assert metrics(result)["cosine"] == pytest.approx(1)


def test_the_figures_are_numpys(pair):
    reference = RANDOM.normal(size=(50, 40))
    actual = reference + RANDOM.normal(0, 0.2, reference.shape)
    found, error = metrics(pair(actual, reference, "--top-k", "3")), np.abs(actual - reference)
    tops = [np.argsort(-array)[:, :3] for array in (actual, reference)]
    expected = {
        "max_absolute_error": float(f"{error.max():.1e}"),
        "mean_absolute_error": float(f"{error.mean():.1e}"),
        "relative_error": np.linalg.norm(error) / np.linalg.norm(reference),
        "cosine": (actual * reference).sum() / np.linalg.norm(actual) / np.linalg.norm(reference),
        "top_1_agreement": np.mean(tops[0][:, 0] == tops[1][:, 0]),
        "top_k_agreement": np.mean([len(set(a) & set(b)) / 3 for a, b in zip(*tops, strict=True)]),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("stray", [0, 5])
def test_the_smallest_tolerance_passes_and_a_smaller_one_does_not(pair, stray):
    reference = RANDOM.normal(size=1000)
    actual = reference + RANDOM.normal(0, 0.01, 1000) + stray * (np.arange(1000) == 7)
    least = metrics(pair(actual, reference))["smallest_tolerance"]
    assert [pair(actual, reference, "--tolerance", tolerance).status for tolerance in (least, 0.89 * least)] == [0, 1]


def test_nans_and_infinities_are_counted_and_never_pass(pair):
    result = pair(np.array([np.nan, np.inf, -np.inf, 1.0]), np.array([0, 0, -np.inf, 1.0]), "--tolerance", "1000")
    counts = [metrics(result)[name] for name in ("nans", "infinities", "reference_nans", "reference_infinities")]
    assert (result.status, counts, metrics(result)["smallest_tolerance"]) == (1, [1, 2, 0, 1], None)


@pytest.mark.parametrize(
    ("low", "high", "laid_out"),
    [
        (0, 1, lambda image: image.transpose(2, 0, 1)[None]),
        (-1, 1, lambda image: image[None]),
        (0, 255, lambda image: image[:, :, 0]),
    ],
)
def test_image_metrics_are_scikit_images(pair, tmp_path, low, high, laid_out):
    reference = skimage.filters.gaussian(RANDOM.random((40, 56, 3)), 1.5, channel_axis=2)
    reference = skimage.exposure.rescale_intensity(reference, out_range=(0.0, 1.0))
    actual = np.clip(reference + RANDOM.normal(0, 0.05, reference.shape), 0, 1)
    found = metrics(pair(*(low + (high - low) * laid_out(image) for image in (actual, reference)), "--as", "image"))
    if high == 255:
        actual, reference = actual[:, :, :1], reference[:, :, :1]
    image = found["image"]
    assert (image["height"], image["width"], image["black"], image["white"]) == (40, 56, low, high)
    assert image["psnr_db"] == pytest.approx(skimage.metrics.peak_signal_noise_ratio(reference, actual, data_range=1))
    assert image["ssim"] == pytest.approx(
        skimage.metrics.structural_similarity(reference, actual, data_range=1, channel_axis=2)
    )
    difference = np.abs(actual - reference).max(axis=2)
    for file, pixels in zip(found["files"], (actual, reference, difference / difference.max()), strict=True):
        assert np.abs(skimage.io.imread(tmp_path / file) - 255 * pixels.squeeze()).max() <= 0.501


def test_one_black_image_in_a_batch(pair):
    reference = RANDOM.uniform(-1, 1, (2, 3, 8, 8))
    result = pair(np.stack([reference[0], np.full((3, 8, 8), np.nan)]), reference, "--as", "image")
    assert (result.codes, metrics(result)["image"]["is_black"]) == (["output-mismatch", "blank-output"], True)


def test_audio_metrics_are_scipys(pair, tmp_path):
    reference = 0.9 * scipy.signal.chirp(np.arange(9000) / 16000, 100, 0.5, 4000) + RANDOM.normal(0, 0.001, 9000)
    actual = 1.15 * reference[:8000] + RANDOM.normal(0, 0.01, 8000)
    found = metrics(pair(actual[None, None], reference[None, None], "--as", "audio", "--sample-rate", "16000"))
    audio, shared = found["audio"], reference[:8000]
    transform = scipy.signal.ShortTimeFFT(scipy.signal.get_window("hann", 1024), 256, 1)
    whole = {"p0": 2, "p1": 2 + (8000 - 1024) // 256 + 1}
    one, other = (10 * np.log10(np.maximum(transform.spectrogram(clip, **whole), 1e-10)) for clip in (actual, shared))
    assert audio["log_spectral_distance_db"] == pytest.approx(np.sqrt(((one - other) ** 2).mean(axis=0)).mean())
    assert audio["snr_db"] == pytest.approx(10 * np.log10((shared**2).sum() / ((actual - shared) ** 2).sum()))
    assert (audio["clipped"], audio["reference_clipped"]) == ((np.abs(actual) >= 32767 / 32768).sum(), 0)
    for file, clip in zip(found["files"], (actual, reference), strict=True):
        rate, samples = scipy.io.wavfile.read(tmp_path / file)
        assert rate == 16000
        assert np.abs(samples / 32768 - np.clip(clip, -1, 1)).max() <= 1 / 32768


def test_a_voices_sample_rate_is_read_beside_it(save, tmp_path):
    model = save(sandwich("b = Sin(a)", "1, 2000"))
    model.with_suffix(".onnx.json").write_text(json.dumps({"audio": {"sample_rate": 24000}}), encoding="utf-16")
    audio = metrics(compare(model, "--as", "audio", cwd=tmp_path))["audio"]
    assert (audio["sample_rate"], audio["sample_rate_is_assumed"]) == (24000, False)


def test_a_saved_sample_serves_onnx_and_every_command(save, tmp_path):
    model, sample = save(perceptron()), tmp_path / "new/sample"
    sample.mkdir(parents=True)
    (sample / "input_1.pb").write_text("of an earlier model")
    assert compare(model, "--dim", "rows=3", "--seed", "9", "--save", sample).status == 0
    x, y = (numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(sample.iterdir()))
    np.testing.assert_allclose(onnxruntime.InferenceSession(model).run(None, {"x": x})[0], y, rtol=1e-4, atol=1e-6)
    assert check(model, "--inputs", sample).session["inputs"][0]["dims"] == [3, 32]
    assert judged("bench", model, "--inputs", sample, "--runs", "1").status == 0
    assert compare(model, sample).session["outputs"]["result"] == "match"
    changed = compare(save(perceptron("Tanh")), "--golden", sample)
    assert (changed.status, changed.session["first_divergence"]) == (1, None)
    assert "they differ too" in changed.finding("output-mismatch")


def overflowing(element, dtype):
    filling = "e = Exp(a) [grow1] p = Mul(e, k) [grow2] q = Mul(p, k) [less] r = Div(q, k) [back] b = Div(r, k)"
    return sandwich(filling, element=element, k=np.full((2, 16), 900, dtype))


def test_an_overflow_is_traced_whatever_the_reference(save, tmp_path):
    half, single = save(overflowing("float16", np.float16)), save(overflowing("float", np.float32))
    assert compare(single, "--save", tmp_path / "golden").status == 0
    for arguments in ([half], [half, single], [single, half], [half, "--golden", tmp_path / "golden"]):
        result = compare(*arguments)
        assert (result.status, result.session["model"], result.session["first_divergence"]) == (1, str(half), "grow2")


def convolutions(second):
    body = "[one] p = Conv(x, w) [first_relu] q = Relu(p) [two] r = Conv(q, v) [second_relu] y = Relu(r)"
    return network(
        "(float[1, 2, 6, 6] x) => (y)",
        body,
        w=np.ones((2, 2, 1, 1), np.float32),
        v=np.full((2, 2, 1, 1), second, np.float32),
    )


def test_a_node_inside_a_fusion_is_found_and_that_is_said(save):
    result = compare(save(convolutions(2)), save(convolutions(3)), runtime=DEV / "python")
    assert (result.codes, result.session["first_divergence"]) == (["output-mismatch"], "two")
    assert (result.session["outputs"]["changed_fusion"], result.session["outputs"]["hid_fault"]) == (True, False)


def test_a_fault_that_only_the_fused_kernel_has(save):
    """ORT folds scalar factors on both sides of a MatMul into one, which overflows."""

    def model(shape):
        body = "a = Mul(x, tiny) b = Abs(a) c = Mul(b, large) [product] p = MatMul(c, w) q = Mul(p, large) y = Neg(q)"
        weights = {"tiny": np.full(4, 1e-30, np.float32), "large": np.full(shape, 1e25, np.float32), "w": (4, 4)}
        return save(network("(float[4, 4] x) => (y)", body, **weights))

    result = compare(model(()), model((4,)), *CPU)
    assert (result.session["first_divergence"], result.session["outputs"]["hid_fault"]) == ("product", True)
    assert "disappears when this node is not fused" in result.finding("output-mismatch")


def peak_of(*arguments):
    """The report, and the peak memory in bytes of whereran or its largest worker."""
    command = [WHERERAN, "compare", *arguments, *CPU, "--runtime", WEBGPU, "--json"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        return report, os.wait4(process.pid, 0)[2].ru_maxrss * 1024


def test_the_search_holds_a_bounded_share_of_the_tensors(save):
    def chain(odd):
        body = " ".join(f"[n{i}] t{i + 1} = {'Abs' if i == odd else 'Neg'}(t{i})" for i in range(200))
        return save(network("(float[4000000] t0) => (t200)", body))

    report, peak = peak_of(chain(136), chain(None))
    assert report["sessions"][0]["first_divergence"] == "n136"
    assert peak < 200 * 16e6 / 3


@pytest.mark.full
def test_a_model_over_2_gb_is_traced(tmp_path):
    side, layers = 8192, 9
    with (tmp_path / "weights").open("wb") as file:
        for _ in range(layers):
            np.eye(side, dtype=np.float32).tofile(file)

    def model(name, op):
        body = " ".join(
            f"m{i} = MatMul(t{i}, w{i}) [n{i}] t{i + 1} = {op if i == 6 else 'Abs'}(m{i})" for i in range(layers)
        )
        net = network(f"(float[1, {side}] t0) => (t{layers})", body)
        for i in range(layers):
            weight = net.graph.initializer.add(name=f"w{i}", data_type=1, dims=[side, side], data_location=1)
            for key, value in {"location": "weights", "offset": i * side**2 * 4, "length": side**2 * 4}.items():
                weight.external_data.add(key=key, value=str(value))
        (tmp_path / name).write_bytes(net.SerializeToString())
        return tmp_path / name

    report, peak = peak_of(model("a.onnx", "Exp"), model("b.onnx", "Abs"))
    assert report["sessions"][0]["first_divergence"] == "n6"
    assert peak < 2 * (tmp_path / "weights").stat().st_size


def test_a_random_model_is_recognised(save, tmp_path):
    model = save(sandwich("noise = RandomNormalLike(a) b = Add(a, noise)"))
    compare(model, "--save", tmp_path / "golden")
    for result in (compare(model, "--allow", "cpu-nodes"), compare(model, tmp_path / "golden", *CPU)):
        assert (result.status, metrics(result)["matches"]) == (3, None)
        assert "the model is random" in result.finding("not-comparable")
        assert metrics(result)["reference_cosine"] < 1


def test_chance_does_not_excuse_an_overflow(save):
    filling = "n = RandomUniformLike<low = 1.0, high = 2.0>(a) p = Mul(n, k) q = Mul(p, k) r = Div(q, k) b = Div(r, k)"
    assert (
        "output-mismatch"
        in compare(save(sandwich(filling, element="float16", k=np.full((2, 16), 900, np.float16)))).codes
    )


def test_with_no_reference_nothing_is_claimed(save):
    result = compare(save(network("(float[1, 4, 320] x) => (y)", "y = com.microsoft.BiasAdd(x, bias, x)", bias=(320,))))
    assert (result.status, result.session["outputs"]["metrics"]) == (3, [])


def test_the_screen_has_the_verdict_and_then_the_figures(save):
    text = whereran("compare", save(perceptron()), "--runtime", WEBGPU, "--provider", "cuda").stdout
    assert [line.split()[0] for line in text.splitlines() if line[:1].isupper()] == ["FALLBACK", "MATCH"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--as", "video"], "image, audio"),
        (["--as", "image"], "y (1x32)"),
        (["--tolerance", "-1"], "--tolerance"),
        (["--sample-rate", "8000"], "--as audio"),
        (["--golden", "absent"], "does not exist"),
        (["--golden", "."], "no output_N.pb"),
        (["--golden", "z.npz"], 'the output "z"'),
        (["--save", "z.npz/below"], "not a folder"),
        (["--golden", "z.npz", "--save", "."], "holds the golden"),
        (["other.onnx"], "has the input"),
    ],
)
def test_bad_calls(save, tmp_path, flags, cause):
    np.savez(tmp_path / "z.npz", y=np.ones(2), z=np.ones(2))
    save(network("(float[1] p, float[1] q) => (y)", "y = Add(p, q)"), "other.onnx")
    assert cause in compare(save(perceptron()), *flags, cwd=tmp_path).refusal()


@pytest.mark.parametrize("mask", [-1e4, -65504, -1e9])
def test_masked_logits_hide_no_error(pair, mask):
    logits, masks = RANDOM.normal(size=100), mask * (np.arange(100) % 3 > 0)
    assert [pair(masks + sign * logits, masks + logits).status for sign in (1.0001, -1)] == [0, 1]


def test_one_wrong_integer_in_a_thousand_is_a_mismatch(save, tmp_path):
    model = save(network("(float[1000] x) => (y)", "y = Cast<to = 7>(x)"))
    np.save(tmp_path / "y.npy", (np.arange(1000) == 3).astype(np.int64))
    assert [compare(model, tmp_path / "y.npy", *CPU, *flags).status for flags in ([], ["--tolerance", "0"])] == [1, 1]


@pytest.mark.parametrize("both", [[np.nan], [np.nan, np.nan, 1.0], [0.0, 0.0], [np.inf, np.inf]], ids=str)
def test_agreement_that_proves_nothing_is_undecided(pair, both):
    result = pair(np.array(both), np.array(both))
    assert (result.status, result.codes) == (3, ["blank-output"])


def test_small_values_are_judged_at_their_own_size(pair):
    assert [pair(sign * np.array([1e-7, 2e-7]), np.array([1e-7, 2e-7])).status for sign in (1.00001, -1)] == [0, 1]


def test_a_dim_image_that_went_black_is_not_hidden_by_a_worse_one(pair):
    reference = np.stack([RANDOM.random((1, 8, 8)), np.full((1, 8, 8), 0.01)])
    result = pair(reference * np.array([0.9, 0])[:, None, None, None], reference, "--as", "image", "--tolerance", "1")
    assert (result.status, result.codes) == (1, ["blank-output"])


def test_outputs_that_one_side_lacks(save):
    one, two = (save(network(f"(float[4] x) => ({names})", "a = Neg(x) b = Abs(x)")) for names in ("a", "a, b"))
    assert "b was not returned" in compare(one, two, *CPU).finding("output-mismatch")
    assert "b could not be compared" in compare(two, one, *CPU).finding("outputs-unchecked")


def test_outputs_under_other_names_are_traced(save):
    one, other = (
        save(network(f"(float[4] x) => ({y})", f"[odd] m = {op}(x) {y} = Neg(m)"))
        for y, op in (("p", "Sin"), ("q", "Cos"))
    )
    assert compare(one, other, *CPU).session["first_divergence"] == "odd"


def test_one_random_output_does_not_excuse_another(save):
    one, other = (
        save(network("(float[9] x) => (a, b)", f"a = {op}(x) b = RandomNormalLike(x)")) for op in ("Neg", "Abs")
    )
    result = compare(one, other, *CPU)
    assert (result.status, [output["matches"] for output in result.session["outputs"]["metrics"]]) == (1, [False, None])
