"""Compares the prose with the saved outputs, for numbers that the fallback data sets change."""

import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOK_DIRECTORY = Path(__file__).resolve().parents[2] / "notebooks"


@pytest.mark.parametrize(
    ("name", "phrase", "row_label", "column_index", "minimum", "maximum"),
    [
        ("03_softmax", "An accuracy of 91%", "test_accuracy", 0, 0.905, 0.915),
        ("05_sentiment", "25,767 kept", "44,276 words, of which", 0, 25_767, 25_767),
        ("06_bayesian", "error of 2.018", "mle_loss", 0, 2.0175, 2.0185),
        ("06_bayesian", "fewer than 10", "hmc_min_ess", 0, 0, 10),
        ("06_bayesian", "R-hat is close to 1", "default", 2, 0.99, 1.01),
        ("06_bayesian", "no transition is divergent", "default", 1, 0, 0),
        ("06_bayesian", "the ESS is over a thousand", "default", 3, 1000, float("inf")),
        ("06_bayesian", "under 1 wide", "HMC  ", 1, 0, 1),
        ("06_bayesian", "about 20 wide", "HMC  ", 2, 18, 22),
        ("06_bayesian", "is about 0.4", "HMC  ", 5, 0.35, 0.45),
        ("06_bayesian", "over ten times too narrow", "VI  ", 2, 0, 1.8),
        ("07_convnet", "passes 99%", "test_accuracy", 0, 0.99, 1),
        ("07_convnet", "by over a quarter", "softmax regression", 2, 0, 0.66),
    ],
)
def test_prose_matches_saved_output(name, phrase, row_label, column_index, minimum, maximum):
    cells = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4).cells
    assert any(phrase in cell.source for cell in cells if cell.cell_type == "markdown")
    output_text = "\n".join(
        output.get("text") or output.data.get("text/plain", "")
        for cell in cells
        for output in cell.get("outputs", [])
    )
    # pandas wraps a wide table, and repeats the row's label in each part.
    rows = re.findall(rf"^ *{row_label} *((?: [\d.,]+| )+)", output_text, flags=re.MULTILINE)
    value = float(" ".join(rows).split()[column_index].replace(",", ""))
    assert minimum <= value <= maximum
