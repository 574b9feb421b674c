"""The result of `check_port`."""

import textwrap
from dataclasses import dataclass

from tf_tutorials.console import escape_control_characters
from tf_tutorials.graph_era.stages import TOLERANCES


@dataclass(frozen=True, repr=False)
class PortReport:
    """True if every stage was within its tolerance at every step."""

    steps: int  # The number of steps that ran.
    errors: dict[str, float]  # The largest error of each stage that was compared.
    notes: list[str]  # What was not compared, and which mismatches were rounding.
    stage: str | None = None
    step: int | None = None  # An index of `feeds`.
    variable: str | None = None  # Its TF1 name; None for the loss.
    cause: str | None = None

    def __bool__(self) -> bool:
        return self.stage is None

    def __repr__(self) -> str:
        title = f"The port matches TF1 for {self.steps} step{'s' * (self.steps != 1)}."
        if not self:
            variable = "" if self.variable is None else f", variable {self.variable!r}"
            title = f"The port differs from TF1 at step {self.step}: stage {self.stage}{variable}."
        lines = [title, "", "stage      largest error  tolerance"]
        for stage, tolerance in TOLERANCES.items():
            error, status = "-", "none to compare" if self else "not reached"
            if stage in self.errors:
                error = f"{self.errors[stage]:.1e}"
                status = "DIFFERS" if stage == self.stage else "ok"
            lines.append(f"{stage:<9}  {error:>13}  {tolerance:>9.0e}  {status}")
        paragraphs = [f"Likely cause: {self.cause}"] if self.cause else []
        for paragraph in map(escape_control_characters, paragraphs + self.notes):
            lines += ["", textwrap.fill(paragraph, 80, break_on_hyphens=False)]
        return "\n".join(lines)
