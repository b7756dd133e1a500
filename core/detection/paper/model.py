"""What a monitor with the paper's method knows."""

from dataclasses import dataclass

from plantwatch.core.detection.model import Knowledge
from plantwatch.core.detection.scoring.lof import Reference
from plantwatch.core.samples import Floats

K, LI = 50, 60.0


@dataclass
class PaperGate:
    """LOF on single samples, with one limit for all classes."""

    reference: Reference
    origin: Floats
    scale: Floats
    spacing: float
    """The yardstick of the cluster test."""

    def place(self, z: Floats) -> Floats:
        return (z - self.origin) / self.scale


@dataclass
class PaperModel(Knowledge):
    paper_gate: PaperGate
