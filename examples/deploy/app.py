"""A stand-in for your service, which needs no change for whereran. POST it a float32 tensor, as nested JSON lists.

usage: python app.py [HOST:PORT]
"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime as ort

ort.preload_dlls()
# Before the port opens, so that `watch --strict` has stopped a fallback by the time that a probe succeeds.
SESSION = ort.InferenceSession("model.onnx", providers=["CUDAExecutionProvider", "CPUExecutionProvider"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            tensor = np.array(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), np.float32)
            outputs = SESSION.run(None, {SESSION.get_inputs()[0].name: tensor})
        except (TypeError, ValueError, ort.capi.onnxruntime_pybind11_state.InvalidArgument) as error:
            self.send_error(HTTPStatus.BAD_REQUEST, explain=str(error))
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps([output.tolist() for output in outputs]).encode())


if __name__ == "__main__":
    host, port = (sys.argv[1] if len(sys.argv) > 1 else "0.0.0.0:8000").split(":")
    ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
