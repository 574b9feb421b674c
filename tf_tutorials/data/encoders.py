"""The encoder protocol, the target definition, and name normalisation."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

type Json = dict[str, Any]
type ClassName = str | int | float
# Floats [rows, columns], pixels [rows, height, width, channels], or sparse word scores.
type Features = np.ndarray | sparse.csr_array


class Encoder(Protocol):
    """Turns a source's examples into features. A run stores it in `preprocessing.json`."""

    kind: ClassVar[str]  # "table", "images" or "text".

    def encode(self, source: Any, /) -> Features: ...

    def to_json(self) -> Json: ...


def normalize_name(name: object) -> str:
    """Return `name` NFC-normalized and case-folded, with whitespace and underscores collapsed."""
    text = unicodedata.normalize("NFC", str(name)).casefold()
    return re.sub(r"[\s_]+", " ", text).strip()


@dataclass(frozen=True)
class Target:
    """The predicted variable: one of `classes`, or a number standardised by `mean` and `scale`."""

    name: str
    classes: list[ClassName] = field(default_factory=list)
    mean: float = 0.0
    scale: float = 1.0

    def unscale(self, targets: ArrayLike) -> np.ndarray:
        """Return scaled targets or predictions in the units of the source."""
        return np.asarray(targets, np.float64) * self.scale + self.mean
