import json
import subprocess
import sys

import numpy as np
import pytest

from tf_tutorials import data, load
from tf_tutorials.analysis.cross_validation import create_folds
from tf_tutorials.analysis.word_attribution import compute_word_effects
from tf_tutorials.lessons import sentiment
from tf_tutorials.training import prepare_data
from tf_tutorials.training.preparation import vectorize_documents


@pytest.fixture(scope="module")
def fallback_result(device):
    return sentiment.train(sentiment.Config(device=device), data.load_reviews_fallback())


def test_default_reaches_086(fallback_result):
    assert fallback_result.metrics["test_accuracy"] >= 0.86
    assert 0.015 < fallback_result.metrics["test_standard_error"] < 0.025
    assert fallback_result.data.classes == ["neg", "pos"]
    assert "not" in fallback_result.data.encoder.words
    last_epoch = fallback_result.batch_losses[-18:]
    assert fallback_result.metrics["train_loss"] == pytest.approx(last_epoch.mean(), rel=1e-5)


@pytest.mark.full_data
def test_full_text_matches_fallback_and_reaches_085_on_ten_folds(fallback_result, device):
    full = sentiment.train(sentiment.Config(folds=10, device=device))
    assert not full.data.is_fallback
    assert full.data.encoder.words == fallback_result.data.encoder.words
    assert full.metrics["test_accuracy"] == fallback_result.metrics["test_accuracy"]
    assert full.metrics["cv_accuracy"] >= 0.85
    assert full.metrics["cv_logistic_regression"] >= 0.84


@pytest.mark.full_data
def test_create_folds_matches_published_folds():
    names = np.array(list(data.builtin.load_review_texts()))
    for digit, fold in enumerate(create_folds(data.load_reviews(), 10)):
        assert {name.rpartition("/cv")[2][0] for name in names[fold.test.rows]} == {str(digit)}
        assert (len(fold.train), len(fold.test)) == (1800, 200)


@pytest.mark.full_data
def test_original_orders_positive_reviews_first_with_label_0():
    config = sentiment.Config.original()
    _, prepared = prepare_data(config, None, sentiment.load_data, encode=vectorize_documents)
    assert prepared.classes == ["pos", "neg"]
    assert prepared.train.labels.tolist() == [0] * 900 + [1] * 900
    assert prepared.feature_count == 25_767


def test_saved_run_predicts_new_and_empty_documents(fallback_result):
    saved = json.loads((fallback_result.run_dir / "preprocessing.json").read_text())
    assert saved["inputs"]["words"] == fallback_result.data.encoder.words
    documents = ["", "Hilarious, memorable and excellent.", "A boring, awful waste.", "zzqx qqzx"]
    predictions = load(fallback_result.run_dir).predict(documents)
    assert predictions["prediction"][1:3].tolist() == ["pos", "neg"]
    assert 0.5 <= predictions["probability"][0] == predictions["probability"][3] < 0.9


def test_train_classifies_three_classes():
    documents, labels = ["good film", "bad film", "okay film"], ["pos", "neg", "neutral"]
    texts = data.from_arrays(documents * 10, labels * 10, "sentiment")
    result = sentiment.train(sentiment.Config(folds=2), texts)
    assert result.metrics["test_accuracy"] == result.metrics["cv_accuracy"] == 1
    predictions = load(result.run_dir).predict([*documents, "film"])
    assert predictions["prediction"][:3].tolist() == labels
    assert predictions["probability"][:3].min() > 0.9 > predictions["probability"][3]
    top_indices = compute_word_effects(result.model, result.data).argmax(axis=0)
    assert [result.data.encoder.words[index] for index in top_indices] == ["bad", "okay", "good"]


@pytest.mark.parametrize(
    ("documents", "settings"),
    [
        (["film 😀", "film 😡"], {}),
        (["这部电影很好看", "这部电影很难看"], {}),
        (["good, not bad", "bad, not good"], {"ngrams": 2, "scoring": "nb", "folds": 2}),
    ],
)
def test_saved_run_separates_emoji_unspaced_text_and_word_order(documents, settings):
    # A distinct suffix, so that no test document equals a training one.
    examples = [document + chr(0x4E00 + index) for index, document in enumerate(documents * 15)]
    texts = data.from_arrays(examples, ["pos", "neg"] * 15, "sentiment")
    result = sentiment.train(sentiment.Config(**settings), texts)
    assert result.metrics["test_accuracy"] == result.metrics.get("cv_accuracy", 1) == 1
    assert load(result.run_dir).predict(documents)["prediction"].tolist() == ["pos", "neg"]


LARGE = """
import resource
import numpy as np
from scipy import sparse
from tf_tutorials import data
from tf_tutorials.data import encoders, text
from tf_tutorials.lessons import sentiment

def get_peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

before, size, rng = get_peak_memory(), 50_000, np.random.default_rng(0)
lengths = np.r_[10_000, np.full(size - 1, 100)]
labels = rng.integers(2, size=size, dtype=np.int32)
rows = np.repeat(np.arange(size), lengths)
columns = 2 * rng.integers(size // 2, size=len(rows)) + labels[rows]
counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)))
split = data.Split.from_arrays(counts, labels)
encoder = text.TextEncoder([f"w{i}" for i in range(size)])
large = data.Dataset("large", encoder, encoders.Target("y", [0, 1]), split, split[:500])
metrics = sentiment.train(sentiment.Config(epochs=1), large).metrics
print(metrics["vocabulary_size"], metrics["test_accuracy"], get_peak_memory() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_50000_documents_by_50000_words_train_in_under_2_gb():
    output = subprocess.run([sys.executable, "-c", LARGE], capture_output=True, check=True).stdout
    vocabulary, accuracy, memory = map(float, output.split())
    assert (vocabulary, accuracy) == (50_000, 1)
    assert memory < 2e9
