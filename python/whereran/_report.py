"""The main fields of schema/report.schema.json, as objects. `Report.data` has all of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["cpu", "fallback", "emulated", "partial", "accelerated", "unproven"]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Literal["error", "warning", "note"]
    allowed: bool
    message: str
    evidence: tuple[tuple[str, str], ...]
    """Each is a label and a text."""
    help: str
    caused_by: str | None

    def __str__(self) -> str:
        return f"{self.severity}[{self.code}]: {self.message}"


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    provider: str
    reason: str | None
    """Why it is on the CPU."""


@dataclass(frozen=True)
class Timing:
    load_ms: float | None
    first_run_ms: float | None
    runs: int
    p50_ms: float | None
    p95_ms: float | None


@dataclass(frozen=True)
class Session:
    model: str
    basis: Literal["measured", "predicted"]
    verdict: Verdict
    summary: str
    requested: tuple[str, ...]
    active: tuple[str, ...]
    placement: Literal["full", "partial", "none", "unknown"]
    hardware: Literal["real", "software", "unknown"]
    device: str | None
    runtime_version: str | None
    timing: Timing
    nodes: tuple[Node, ...] = field(repr=False)

    @property
    def provider(self) -> str | None:
        """The first that has nodes, which may be "cpu" although others loaded. None if that is unknown."""
        if self.placement == "none":
            return "cpu"
        used = {node.provider for node in self.nodes}
        return next((name for name in self.active if name in used and name != "cpu"), None)


@dataclass(frozen=True)
class Report:
    status: int
    """0 passed, 1 an error finding, 2 the given inputs are bad, 3 could not find out."""
    session: Session
    findings: tuple[Finding, ...]
    data: dict[str, Any] = field(repr=False)
    """The whole report, which `whereran report` shows again if it is saved as JSON."""

    @property
    def verdict(self) -> Verdict:
        return self.session.verdict

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def accelerated(self) -> bool:
        return self.verdict == "accelerated"

    def __str__(self) -> str:
        word = f"predicted {self.verdict}" if self.session.basis == "predicted" else self.verdict
        lines = [" ".join(filter(None, [f"{word}:", self.session.model, self.session.summary]))]
        for finding in self.findings:
            lines += [str(finding), *([f"  help: {finding.help}"] if finding.help and not finding.caused_by else [])]
        return "\n".join(lines)


def _fields_of(kind: Any, data: dict[str, Any]) -> dict[str, Any]:
    return {name: data[name] for name in kind.__dataclass_fields__ if name in data}


def read_report(data: dict[str, Any]) -> Report:
    session = data["sessions"][0]
    converted = {
        "requested": tuple(session["requested"]),
        "active": tuple(session["active"]),
        "device": session["device"]["name"],
        "runtime_version": session["runtime"]["version"],
        "timing": Timing(**_fields_of(Timing, session["timing"])),
        "nodes": tuple(Node(**_fields_of(Node, node)) for node in session["nodes"]),
    }
    findings = []
    for finding in data["findings"]:
        facts = tuple((fact["label"], fact["text"]) for fact in finding["evidence"])
        findings.append(Finding(**_fields_of(Finding, {**finding, "evidence": facts})))
    return Report(data["status"], Session(**_fields_of(Session, {**session, **converted})), tuple(findings), data)
