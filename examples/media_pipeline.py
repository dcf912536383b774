"""A small media job: decode a clip, cut it into shots, find each frame's foreground, and export it.

    whereran watch -- python examples/media_pipeline.py OUT_FOLDER

It needs numpy, onnx, onnxruntime and whereran, and makes its own clip and model.
"""

import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper

import whereran

Frame = NDArray[np.uint8]
HEIGHT, WIDTH = 360, 640


def record_clip(shots: int = 3, frames: int = 30) -> list[bytes]:
    """A bright disc that crosses a noisy background, with each frame compressed."""
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    clip = []
    for shot in range(shots):
        background = (random.integers(0, 8, (3, HEIGHT, WIDTH)) + 40 * shot).astype(np.uint8)
        for step in range(frames):
            disc = (rows - HEIGHT // 2) ** 2 + (columns - 20 * step) ** 2 < 60**2
            clip.append(zlib.compress(np.where(disc, np.uint8(240), background).tobytes(), 1))
    return clip


def save_model(path: Path) -> None:
    """Blurs a frame, and keeps what is bright."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        matte (float[1, 3, {HEIGHT}, {WIDTH}] frame) => (mask) {{
            blurred = Conv<pads = [3, 3, 3, 3]>(frame, kernel, threshold)
            mask = Sigmoid(blurred)
        }}""")
    kernel, threshold = np.full((1, 3, 7, 7), 1 / 147, np.float32), np.array([-160], np.float32)
    model.graph.initializer.extend(map(numpy_helper.from_array, (kernel, threshold), ("kernel", "threshold")))
    onnx.save(model, path)


def shots_of(frames: list[Frame]) -> Iterator[list[Frame]]:
    first = 0
    for index in range(1, len(frames)):
        if np.median(np.abs(frames[index].astype(np.int16) - frames[index - 1])) > 20:
            yield frames[first:index]
            first = index
    yield frames[first:]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_model(folder / "matte.onnx")
    clip = record_clip()
    session = onnxruntime.InferenceSession(folder / "matte.onnx", providers=onnxruntime.get_available_providers())

    with whereran.stage("decode"):
        frames = [np.frombuffer(zlib.decompress(data), np.uint8).reshape(3, HEIGHT, WIDTH) for data in clip]
    with whereran.stage("segment"):
        shots = list(shots_of(frames))
    for number, shot in enumerate(shots):
        # The runs themselves count as inference, and the conversions around them as this stage.
        with whereran.stage("infer"):
            masks = [session.run(None, {"frame": frame[None].astype(np.float32)})[0][0] > 0.5 for frame in shot]
        with whereran.stage("export"):
            archive = io.BytesIO()
            np.savez_compressed(archive, frames=np.stack(shot) * np.stack(masks))
            (folder / f"shot{number}.npz").write_bytes(archive.getvalue())
    print(f"wrote {len(shots)} shots")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
