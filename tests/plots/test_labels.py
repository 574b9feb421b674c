"""The rendering of user-supplied class names, column names and words in figures."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from tf_tutorials import configs, data
from tf_tutorials.analysis.decision_regions import compute_decision_regions
from tf_tutorials.analysis.penalty_paths import compute_penalty_paths
from tf_tutorials.plots import classification, regression
from tf_tutorials.plots.style import create_figure, format_label


def get_bounding_box(artist):
    return artist.get_window_extent(FigureCanvasAgg(artist.figure).get_renderer())


def test_format_label_keeps_suffix_of_long_name():
    assert format_label("Customer segment 12", 12) == "Customer… 12"


def test_plot_word_effects_partitions_words_by_sign():
    texts = data.from_arrays(["awful film", "great film"], ["neg", "pos"], "sentiment")
    figure = classification.plot_word_effects(texts, np.outer([-3.0, 0.5, 2.0], [-1, 1]))
    tick_labels = [[label.get_text() for label in ax.get_yticklabels()] for ax in figure.axes]
    assert tick_labels == [["awful"], ["great", "film"]]


def test_plot_misclassified_images_has_no_overlapping_captions():
    pixels = np.random.default_rng(0).random((40, 6, 6))
    images = data.from_arrays(pixels, ["golden retriever", "german shepherd"] * 20, "convnet")
    figure = classification.plot_misclassified_images(images, 1 - images.test.labels)
    boxes = [get_bounding_box(caption) for caption in figure.axes[0].texts]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_plot_decision_regions_fits_points_and_legend_of_many_classes():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    table = data.from_arrays(rows, [f"customer segment {i % 40}" for i in range(200)], "logistic")
    regions = compute_decision_regions(lambda features: features, table)
    figure = classification.plot_decision_regions(table, regions)
    *class_lines, _ = figure.axes[0].lines
    assert sum(len(line.get_xdata()) for line in class_lines) == len(table.test)
    legend = get_bounding_box(figure.axes[0].get_legend())
    assert legend.y0 >= 0
    assert legend.x1 <= figure.bbox.x1


def test_plot_penalty_paths_labels_column_with_leading_underscore():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["_a", "b", "y"])
    paths = compute_penalty_paths(data.load(rows, "housing"), np.ones((2, 1)), configs.Housing())
    figure = regression.plot_penalty_paths(paths)
    assert {text.get_text().strip() for text in figure.axes[1].get_legend().texts} == {"_a", "b"}


@pytest.mark.parametrize("shape", [(12, 48), (48, 12)])
def test_plot_misclassified_images_keeps_aspect_ratio(shape):
    pixels = np.random.default_rng(0).random((40, *shape))
    images = data.from_arrays(pixels, ["cat", "dog"] * 20, "convnet")
    figure = classification.plot_misclassified_images(images, 1 - images.test.labels)
    FigureCanvasAgg(figure).draw()
    box = get_bounding_box(figure.axes[0].images[0])
    assert box.height / box.width == pytest.approx(shape[0] / shape[1])


@pytest.mark.filterwarnings("error:Glyph")
def test_figure_draws_name_in_font_that_has_it(capsys):
    # DejaVu Sans lacks this kana. STIX, which Matplotlib also ships, has it.
    figure, (ax,) = create_figure("の")
    ax.set_xticks([0], ["aの"])
    figure.savefig("figure.png")
    assert "No installed font" not in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
def test_figure_reports_character_that_no_font_has(capsys, monkeypatch):
    monkeypatch.setattr("tf_tutorials.plots.style._list_font_families", list)
    create_figure("猫")[0].savefig("figure.png")
    assert "No installed font has '猫'" in capsys.readouterr().err
