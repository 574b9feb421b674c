"""A saved run's predictions match those of the trained model."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image
from scipy.special import expit, softmax

import tf_tutorials
from tf_tutorials import DataError, data, prediction
from tf_tutorials.lessons import bayesian, convnet, housing, linear, logistic, sentiment
from tf_tutorials.lessons import softmax as softmax_lesson
from tf_tutorials.training import compute_outputs
from tf_tutorials.training.sparse import csr_matmul

PREDICT_SCRIPT = """
import sys, tf_tutorials
from pathlib import Path
for run, source in zip(sys.argv[1::2], sys.argv[2::2]):
    tf_tutorials.load(run).predict(Path(source)).to_parquet(Path(run, "predictions.parquet"))
"""
CLASSES = ["=cheap()", "dear\x1b[2J"]


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("custom"), np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(50, 300, 100), "town": rng.choice(["A", "b"], 100)})
    price = 1e-12 * (table["area"] + 50 * (table["town"] == "A") + rng.normal(0, 5, 100))
    table.loc[3, "area"] = np.nan
    table.assign(price=price).to_csv(root / "numbers.csv", index=False)
    band = np.where(price > price.median(), CLASSES[1], CLASSES[0])
    table.assign(band=band).to_csv(root / "classes.csv", index=False)
    for index in range(40):
        name = ["across", "down"][index % 2]
        for kind in ("images", "texts"):
            (root / kind / name).mkdir(parents=True, exist_ok=True)
        stripes = rng.integers(0, 100, (12, 12, 3), np.uint8)
        (stripes.swapaxes(0, 1) if index % 2 else stripes)[::3] += 150
        Image.fromarray(stripes).save(root / "images" / name / f"{index}.png")
        words = [*rng.choice(["film", "plot", "actor"], 4), ["triste", "drôle"][index % 2]]
        (root / "texts" / name / f"{index}.txt").write_text(" ".join(words), encoding="utf-8")
    return root


@pytest.fixture(scope="module")
def runs(source_directory):
    def train_lesson(lesson, source, model=None, **settings):
        config = lesson.Config(logdir=source_directory / "logs", **settings)
        dataset = data.load(source_directory / source, config.lesson)
        return lesson.train(
            config, dataset, **({"model": model} if model else {})
        ), source_directory / source

    keras.utils.set_random_seed(0)
    layers = keras.layers
    network = [layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.2), layers.Dense(2)]
    return {
        "linear": train_lesson(linear, "numbers.csv"),
        "housing": train_lesson(housing, "numbers.csv", penalty="lasso"),
        "bayesian": train_lesson(
            bayesian, "numbers.csv", draws=200, leapfrog_steps=50, vi_steps=200
        ),
        "logistic": train_lesson(logistic, "classes.csv"),
        "softmax": train_lesson(softmax_lesson, "classes.csv"),
        "keras": train_lesson(softmax_lesson, "classes.csv", keras.Sequential(network)),
        "pixels": train_lesson(softmax_lesson, "images"),
        "convnet": train_lesson(convnet, "images"),
        "sentiment": train_lesson(sentiment, "texts"),
    }


def load_run(runs, name):
    return tf_tutorials.load(runs[name][0].run_dir)


def test_predict_logs_no_custom_gradient_warning(runs, caplog):
    result, source = runs["sentiment"]
    assert result.model.sparse_matmul is csr_matmul
    assert len(load_run(runs, "sentiment").predict(source)) == 40
    assert "custom gradients" not in caplog.text


def test_predict_in_new_process_matches_trained_model(runs):
    paths = [path for result, source in runs.values() for path in (result.run_dir, source)]
    subprocess.run([sys.executable, "-c", PREDICT_SCRIPT, *paths], check=True, capture_output=True)
    for name, (result, _) in runs.items():
        test_split = result.data.test
        predictions = pd.read_parquet(result.run_dir / "predictions.parquet").iloc[test_split.rows]
        predictions = predictions.drop(columns="row", errors="ignore")
        outputs = compute_outputs(result.model, test_split.features)
        if classes := result.data.classes:
            outputs = np.hstack([0 * outputs, outputs]) if name == "sentiment" else outputs
            probabilities = expit(outputs) if name == "logistic" else softmax(outputs, axis=1)
            assert predictions["prediction"].tolist() == [
                classes[i] for i in outputs.argmax(axis=1)
            ], name
            np.testing.assert_allclose(
                predictions["probability"], probabilities.max(axis=1), rtol=1e-5
            )
        else:
            np.testing.assert_allclose(predictions, result.data.target.unscale(outputs), rtol=1e-5)


def test_train_beats_baseline_with_derived_settings(runs):
    for name, (result, _) in runs.items():
        metrics = result.metrics
        if result.data.classes:
            assert metrics["test_accuracy"] >= 0.9 > 0.6 > metrics["baseline_accuracy"], name
        else:
            assert metrics["test_mse"] < metrics["baseline_mse"] / 10, name


def test_predict_returns_calibrated_bayesian_interval(runs):
    table = pd.read_csv(runs["bayesian"][1])
    predictions = load_run(runs, "bayesian").predict(table)
    assert table["price"].between(predictions["lower"], predictions["upper"]).mean() >= 0.85
    assert (predictions["upper"] - predictions["lower"]).median() < table["price"].std()


def test_predict_accepts_row_formats(runs):
    run = load_run(runs, "linear")
    table = pd.DataFrame({"Town ": ["a"], "note": ["?"], "AREA": [120]}, index=["row_a"])
    expected = run.predict(table).loc["row_a", "prediction"]
    assert expected == pytest.approx(170e-12, rel=0.05, abs=0)
    Path("new.csv").write_text("town;area\nA;120,0\n", encoding="utf-8")
    row = {"area": 120, "town": "A"}
    for inputs in (row, [row], table.iloc[0], [120, "A"], [[120, "A"]], "new.csv"):
        assert run.predict(inputs)["prediction"].tolist() == [expected]


def test_predict_accepts_array_with_dropped_columns():
    features = np.column_stack([np.ones(20), np.arange(20) ** 2])
    result = linear.train(data=data.from_arrays(features, 3 * features[:, 1], "linear"))
    predictions = tf_tutorials.load(result.run_dir).predict(features)
    np.testing.assert_allclose(predictions["prediction"], 3 * features[:, 1], atol=1e-2)


def test_predict_accepts_scalar_for_single_feature():
    result = linear.train(data=data.from_arrays(np.arange(20.0), 3 * np.arange(20.0), "linear"))
    for number in (2, np.float32(2), np.array(2.0)):
        (prediction,) = tf_tutorials.load(result.run_dir).predict(number)["prediction"]
        assert prediction == pytest.approx(6, abs=1e-2)


def test_predict_imputes_mean_for_unseen_category(runs, capsys):
    rows = pd.DataFrame({"area": 120, "town": ["A", "b", "Atlantis"]})
    a, b, unseen = load_run(runs, "linear").predict(rows)["prediction"]
    result, source = runs["linear"]
    fraction = (pd.read_csv(source)["town"].iloc[result.data.train.rows] == "A").mean()
    assert unseen == pytest.approx(fraction * a + (1 - fraction) * b, rel=1e-5, abs=0)
    assert "atlantis" in capsys.readouterr().err


def test_predict_reports_rows_without_usable_values(runs, capsys):
    Path("new.csv").write_text("area,town,price\n-,,$\n120,A,\n,b,\n", encoding="utf-8")
    assert len(load_run(runs, "linear").predict("new.csv")) == 3
    stderr = capsys.readouterr().err
    assert "training mean: 'area'" in stderr
    assert "1 row(s) have no value" in stderr
    assert "first is row 2." in stderr
    load_run(runs, "sentiment").predict(["triste", "unheard", ""])
    stderr = capsys.readouterr().err
    assert "2 text(s) have no word" in stderr
    assert "text 2." in stderr


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("linear", {"area": 1}, "missing required columns: 'town'"),
        ("linear", {"area": "large", "town": "A"}, "'area' has 'large' in row 1"),
        ("linear", [[1, 2, 3]], "Expected 2 values"),
        ("linear", [], "inputs is empty"),
        ("linear", "absent.csv", "absent.csv cannot be read"),
        ("convnet", "absent.png", "absent.png cannot be read"),
        ("convnet", ".", "contains no images"),
        ("sentiment", Path("absent.txt"), "absent.txt cannot be read"),
    ],
)
def test_predict_rejects_invalid_inputs(runs, name, inputs, message):
    with pytest.raises(DataError, match=message):
        load_run(runs, name).predict(inputs)


@pytest.mark.parametrize("separator", ";|,\t")
def test_predict_preserves_separators_in_single_text_column(separator):
    table = pd.DataFrame({"review": ["great film", "awful plot"] * 10, "stars": [*"ab"] * 10})
    run = tf_tutorials.load(sentiment.train(data=data.load(table, "sentiment")).run_dir)
    texts = [f"film{separator} great", f"plot{separator} awful", f"great{separator} great"]
    Path("single_column.csv").write_text("\n".join(["Review", *texts]), encoding="utf-8")
    pd.testing.assert_frame_equal(
        run.predict(Path("single_column.csv")).drop(columns="row"), run.predict(texts)
    )
    rows = [f"Review\nn{separator}review", f"1{separator}great film", f"2{separator}awful plot"]
    Path("titled.csv").write_text("\n".join(rows), encoding="utf-8")
    assert run.predict(Path("titled.csv"))["prediction"].tolist() == ["a", "b"]


def test_saved_bayesian_model_accepts_empty_batch(runs):
    result, _ = runs["bayesian"]
    saved = tf.saved_model.load(str(result.run_dir / "model"))
    (serve,) = saved.serve.concrete_functions
    assert serve(tf.zeros([0, result.data.feature_count])).shape == (0, 3)


def test_predict_accepts_document_formats(runs, source_directory):
    run, texts = load_run(runs, "sentiment"), ["DRÔLE!", "triste", "", "long " * 2000]
    predictions = run.predict(texts)
    assert predictions["prediction"].tolist()[:2] == ["down", "across"]
    pd.DataFrame({"n": range(4), "text": texts}).to_csv("texts.csv", index=False)
    pd.testing.assert_frame_equal(run.predict(Path("texts.csv")).drop(columns="row"), predictions)
    assert run.predict(source_directory / "texts" / "down" / "1.txt")["prediction"].tolist() == [
        "down"
    ]
    assert len(run.predict("")) == 1
    rows = [{"text": text, "source": "x"} for text in texts]
    for inputs in (rows, {"text": texts}):
        pd.testing.assert_frame_equal(run.predict(inputs), predictions)
    assert run.predict(rows[0]).equals(run.predict(texts[0]))


def test_predict_reads_table_or_directory_named_by_string(runs, source_directory):
    run = load_run(runs, "sentiment")
    Path("new.csv").write_text("text\ntriste film\ndrôle film\n", encoding="utf-8")
    assert run.predict("new.csv")["prediction"].tolist() == ["across", "down"]
    assert run.predict(str(source_directory / "texts/down"))["prediction"].tolist() == ["down"] * 20
    Path("triste").mkdir()
    for document in "triste", "absent.csv", "a/b\0.txt", ["new.csv"]:
        assert list(run.predict(document)) == ["prediction", "probability"]


def test_text_files_use_encoding_option(runs, source_directory):
    for path in Path(shutil.copytree(source_directory / "texts", "texts")).glob("*/*.txt"):
        path.write_text(path.read_text(encoding="utf-8"), encoding="cp1252")
    assert "drôle" in data.load("texts", "sentiment", encoding="cp1252").encoder.words
    run, path = load_run(runs, "sentiment"), Path("texts/down/1.txt")
    assert run.predict(path, encoding="cp1252")["prediction"].tolist() == ["down"]
    with pytest.raises(DataError, match=r"1\.txt is not UTF-8 text.*--encoding"):
        run.predict(path)


def test_load_logs_no_gradient_warning(runs, caplog):
    load_run(runs, "sentiment")
    assert "custom gradients" not in caplog.text


def test_load_accepts_glob_characters_in_path(runs):
    result, source = runs["linear"]
    run = tf_tutorials.load(shutil.copytree(result.run_dir, "runs [1]/run"))
    assert run.predict(source).equals(load_run(runs, "linear").predict(source))


def test_predict_preserves_order_of_image_chunks(runs, monkeypatch):
    run, source = load_run(runs, "convnet"), runs["convnet"][1]
    expected = run.predict(source)
    monkeypatch.setattr(prediction, "_IMAGE_CHUNK_SIZE", 7)
    pd.testing.assert_frame_equal(run.predict(source), expected, rtol=1e-6)


def test_predict_command_prints_notices_of_background_parse(runs):
    Path("new.csv").write_text("Flats\narea,town\n120,A\nlarge,b\n", encoding="utf-8")
    arguments = ["-m", "tf_tutorials", "predict", runs["linear"][0].run_dir, "new.csv"]
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    notice, error = process.stderr.splitlines()
    assert notice.startswith("Skipped the rows above row 2")
    assert error.startswith("Error: Column 'area' has 'large' in row 4")
    assert (process.returncode, process.stdout) == (1, "")


INTERRUPT_SCRIPT = """
import signal, threading
from tf_tutorials.startup import BackgroundTask
with BackgroundTask(threading.Event().wait) as task:
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    task.wait_for_result()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Requires POSIX signals.")
def test_interrupt_does_not_wait_for_background_task():
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", handler + INTERRUPT_SCRIPT]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert process.stderr.endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("last_row", ["b", "b,1,2"])
def test_predict_rejects_irregular_last_row(runs, last_row):
    Path("new.csv").write_text(f"town,area\nA,120\nb,90\n{last_row}\n", encoding="utf-8")
    with pytest.raises(DataError, match=r"in line 4; expected 2.*--footer-rows"):
        load_run(runs, "linear").predict("new.csv")


def test_predict_rejects_flattened_images(runs):
    with pytest.raises(DataError, match="flattened"):
        load_run(runs, "convnet").predict(np.zeros((5, runs["convnet"][0].data.feature_count)))


def test_predict_accepts_image_formats(runs, source_directory):
    run, path = load_run(runs, "convnet"), source_directory / "images" / "down" / "1.png"
    expected = run.predict(path).drop(columns="file")
    with Image.open(path) as image:
        for inputs in (image, np.asarray(image), np.asarray(image)[None] / 255):
            pd.testing.assert_frame_equal(run.predict(inputs), expected)


@pytest.mark.parametrize("name", ["bayesian", "convnet", "sentiment"])
def test_predict_command_matches_python_api(runs, command, name):
    result, source = runs[name]
    expected = load_run(runs, name).predict(source)
    as_csv = pd.read_csv(io.StringIO(command("predict", result.run_dir, source).stdout))
    as_json = json.loads(command("predict", result.run_dir, source, "--json").stdout)
    for printed in (as_csv, pd.DataFrame(as_json)):
        pd.testing.assert_frame_equal(printed, expected, check_dtype=False, rtol=1e-6, atol=0)


def test_predict_command_escapes_formulas_and_control_characters(runs, command):
    result, source = runs["softmax"]
    printed = pd.read_csv(io.StringIO(command("predict", result.run_dir, source).stdout))
    assert set(printed["prediction"]) == {"'=cheap()", r"dear\x1b[2J"}
    records = json.loads(command("predict", result.run_dir, source, "--json").stdout)
    assert {record["prediction"] for record in records} == set(CLASSES)
