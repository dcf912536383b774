"""The HTML report in headless Chromium. Screenshots are left in build/screenshots."""

import base64
import copy
import itertools
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from scripts.models import minilm, piper
from scripts.places import BIN, DEV, ROOT
from tests.cli.harness import check, judged, whereran
from tests.cli.networks import island, network, perceptron
from tests.cli.test_reports import HOSTILE
from tests.cli.watching import NATIVE, watch

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path, request):
    """Opens r.html offline. It may ask for nothing, and meet no error."""
    trouble = []

    def open_page(scheme="light"):
        page = browser.new_context(
            color_scheme=scheme, offline=True, viewport={"width": 1100, "height": 800}
        ).new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: asked.url.startswith(("data:", "file:")) or trouble.append(asked.url))
        page.goto((tmp_path / "r.html").as_uri())
        page.screenshot(path=ROOT / f"build/screenshots/{request.node.name[5:]}-{scheme}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield open_page
    assert trouble == []


def column(page, number):
    return page.locator(f".nodes tbody td:nth-child({number})").all_inner_texts()


def test_links_islands_and_nodes(show, save, tmp_path):
    model = island()
    model.graph.node[1].name = HOSTILE + "</template><img src=x>"
    check(save(model), "--output", tmp_path / "r.html")
    page = show()
    tones = page.locator(".links li").evaluate_all("links => links.map(link => link.className)")
    assert tones == ["good", "good", "bad", "good", "bad"]
    assert [text.split("\n")[0] for text in page.locator(".island > title").all_text_contents()] == [
        "1 MatMul",
        "1 Hardmax",
        "1 MatMul",
    ]
    assert page.locator(".copies > title").all_text_contents() == ["1 copy (128 B)"] * 2
    assert column(page, 1)[0].startswith('<script>"x"</script>')
    assert page.locator("img").count() == 0
    assert "--max-cpu-nodes 1" in page.locator("code").all_inner_texts()
    assert page.locator(".nodes summary").inner_text() == "3 nodes and 2 copies"
    page.get_by_role("button", name="operator").click()
    assert column(page, 2) == ["Hardmax", "MatMul", "MatMul", "MemcpyFromHost", "MemcpyToHost"]
    page.get_by_role("button", name="operator").click()
    assert column(page, 2)[0] == "MemcpyToHost"
    page.get_by_role("searchbox").fill("WEBGPU matmul")
    assert sorted(column(page, 1)) == ["down", "up"]


def test_a_real_model_in_light_and_dark(show, tmp_path):
    check(minilm("model_quantized.onnx"), "--output", tmp_path / "r.html")
    colours = "['color', 'backgroundColor'].map(name => +getComputedStyle(document.body)[name].match(/\\d+/)[0])"
    (ink, paper), (dark_ink, dark_paper) = (show(scheme).evaluate(colours) for scheme in ("light", "dark"))
    assert paper - ink > 200
    assert dark_ink - dark_paper > 200


def test_a_prediction_proves_no_hardware(show, save, tmp_path):
    check(save(perceptron()), "--predict", "--output", tmp_path / "r.html", runtime=DEV / "pip-gpu")
    links = show().locator(".links li")
    assert links.evaluate_all("links => links.map(link => link.className)") == ["doubtful"] * 5
    assert "predicted full" in links.nth(2).inner_text()


def test_fifty_thousand_nodes(show, save, tmp_path):
    """A recorded chain, made longer."""
    report = check(save(network("(float[2, 16] x) => (y)", "a = Neg(x) y = Hardmax(a)"))).report
    graph = report["evidence"]["sessions"][0]["graph"]
    kinds = [next(node for node in graph["nodes"] if node["op"] == op) for op in ("Neg", "Hardmax")]
    graph["nodes"] = [kinds[i // 5 % 2] | {"name": f"n{i}", "inputs": [i], "outputs": [i + 1]} for i in range(50_000)]
    graph["edges"] = [copy.copy(graph["edges"][kinds[0]["outputs"][0]])] * 50_001
    (tmp_path / "r.json").write_text(json.dumps(report))
    whereran("report", tmp_path / "r.json", "--rejudge", "--output", tmp_path / "r.html")
    page = show()
    assert (tmp_path / "r.html").stat().st_size < 4e6
    assert page.evaluate("document.querySelectorAll('*').length") < 10_000
    assert "10,000 islands, from left to right: the first 200" in page.locator("figcaption").inner_text()
    for _ in range(2):
        page.get_by_role("button", name="name").click()
    page.get_by_role("button", name="Later").click()
    assert (column(page, 1)[0], page.locator("output").inner_text()) == ("n49949", "51 to 100 of 50,000")


def test_latency_duty_cycle_and_memory(show, save, tmp_path, two_adapters):
    nvml = {
        "LD_LIBRARY_PATH": f"{DEV / 'vulkan-loader'}:{BIN.parent / 'fake_nvml'}",
        "FAKE_NVML_NAME": "Fake GPU",
        "FAKE_NVML_BUSY": 25,
    }
    result = judged(
        "bench",
        save(perceptron()),
        "--against",
        "cpu",
        "--runs",
        500,
        "--output",
        tmp_path / "r.html",
        **two_adapters | nvml,
    )
    (gpu,) = result.session["bench"]["levels"][0]["gpus"]
    assert {(point["duty_cycle"], point["memory_bytes"]) for point in gpu["over_time"]} == {(0.25, 3000)}
    page = show("dark")
    bars = page.get_by_role("img", name="The times of 500 runs").first.locator("rect title").all_text_contents()
    assert sum(int(text.split()[0]) for text in bars) == 500
    for name in ("Duty cycle of Fake GPU", "Memory in use on Fake GPU"):
        assert page.get_by_role("img", name=name).locator(".trace").bounding_box()["width"] > 500


def test_the_timeline_of_an_application(show, save, tmp_path):
    steps = [f"load={save(perceptron())}", "stage=decode", "run=30000", "stage=export"]
    result = watch(NATIVE, "cpu", *steps, flags=["--output", tmp_path / "r.html"])
    for part in result.report["application"]["time"]:
        assert sum(part["over_time"]) == pytest.approx(part["ms"], abs=1e-3)
    lanes = show().locator(".lane")
    starts = [
        float(lanes.filter(has_text=name).locator("rect").first.get_attribute("x"))
        for name in ("start-up", "decode", "on cpu", "export")
    ]
    assert starts == sorted(starts)


@pytest.mark.parametrize(("kind", "shape", "count"), [("image", "1, 3, 48, 64", 3), ("audio", "1, 4001", 2)])
def test_images_and_audio_are_inside(show, save, tmp_path, kind, shape, count):
    model = save(network(f"(float[{shape}] x) => (y)", "y = Sin(x)"))
    result = judged("compare", model, "--as", kind, "--save", tmp_path / "out", "--output", tmp_path / "r.html")
    files = sorted((tmp_path / "out").glob("*.png" if kind == "image" else "*.wav"))
    wanted = {file.read_bytes() for file in files}
    shutil.rmtree(tmp_path / "out")
    page = show()
    media = page.locator("img, audio")
    assert {
        base64.b64decode(text.partition(",")[2], validate=True)
        for text in media.evaluate_all("all => all.map(one => one.src)")
    } == wanted
    page.wait_for_load_state()
    sizes = media.evaluate_all("all => all.map(one => one.naturalWidth ?? Math.round(one.duration * 22050))")
    assert sizes == [64 if kind == "image" else 4001] * count
    (tmp_path / "r.json").write_text(result.stdout)
    whereran("report", tmp_path / "r.json", "--output", tmp_path / "r.html")
    assert f"It is in {files[0]}" in (tmp_path / "r.html").read_text()


def test_no_two_islands_overlap(show, tmp_path):
    check(piper(), "--runs", 0, "--output", tmp_path / "r.html")
    boxes = show().locator(".island .box").evaluate_all("all => all.map(box => box.getBoundingClientRect().toJSON())")
    assert len(boxes) > 10
    for one, other in itertools.combinations(boxes, 2):
        assert one["top"] != other["top"] or one["right"] <= other["left"] or other["right"] <= one["left"]
