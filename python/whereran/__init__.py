"""Proves where an ONNX model really ran. A typed front end to the whereran executable."""

from whereran import _model_file
from whereran._commands import NotAcceleratedError, WhereranError, check, doctor, inspect, require
from whereran._report import Finding, Node, Report, Session, Timing
from whereran._stage import stage

__all__ = [
    "Finding",
    "Node",
    "NotAcceleratedError",
    "Report",
    "Session",
    "Timing",
    "WhereranError",
    "check",
    "doctor",
    "inspect",
    "require",
    "stage",
]

_model_file.note_files_from_now_on()
