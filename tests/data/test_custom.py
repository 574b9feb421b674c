"""Building a data set from a table or arrays: features, classes and splits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tf_tutorials import DataError, data
from tf_tutorials.lessons import softmax


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.normal(40, 10, 200),
            "port": rng.choice(["Cork", "Dover", "Hull"], 200),
            "fate": rng.permutation(["Lost"] * 180 + ["Saved"] * 20),
        }
    )


def test_load_fits_scaling_and_imputation_on_training_rows(table):
    table.loc[::7, "age"] = np.nan
    dataset = data.load(table, "softmax")
    ages = table[["age"]].to_numpy()
    scaled = StandardScaler().fit(ages[dataset.train.rows]).transform(ages)
    expected = SimpleImputer().fit(scaled[dataset.train.rows]).transform(scaled)
    for split in (dataset.train, dataset.test):
        np.testing.assert_allclose(split.features[:, :1], expected[split.rows], atol=1e-6)

    table.loc[dataset.test.rows, ["age", "port"]] = 1e6, "Oslo"
    assert data.load(table, "softmax").encoder == dataset.encoder


def test_load_creates_stratified_seeded_split(table):
    first, repeated, reseeded = (data.load(table, "softmax", seed=seed) for seed in (0, 0, 1))
    assert (
        np.bincount(first.test.labels).tolist()
        == np.bincount(reseeded.test.labels).tolist()
        == [36, 4]
    )
    assert first.test.rows.tolist() == repeated.test.rows.tolist() != reseeded.test.rows.tolist()
    assert sorted([*first.train.rows, *first.test.rows]) == list(range(200))


def test_load_drops_and_reports_unusable_columns(table, capsys):
    rng = np.random.default_rng(1)
    table = table.assign(
        PassengerId=rng.permutation(200) + 1000,
        row=np.arange(200),
        ticket=[f"PC {n}" if n % 4 == 0 else str(n) for n in rng.permutation(200) + 17_000],
        remarks=[f"seen on deck at {n}" for n in range(200)],
        ship="Aurora",
        lifeboat=table["fate"],
    )
    table.loc[[5, 6], "fate"] = [None, " "]
    dataset = data.load(table, "softmax", target=" FATE", drop=["LifeBoat"])
    assert dataset.encoder.feature_names == ["age", "port=cork", "port=dover", "port=hull"]
    stderr = capsys.readouterr().err
    for name in ("PassengerId", "row", "ticket", "remarks", "ship", "lifeboat"):
        assert repr(name) in stderr
    assert "2 of 200 rows" in stderr


def test_load_infers_types_of_mixed_columns(table, capsys):
    children = np.resize(["0", "1", "2", "3+"], 200)
    weight = ["unknown" if row % 3 else str(50 + row) for row in range(200)]
    dataset = data.load(table.assign(children=children, weight=weight), "softmax", target="fate")
    assert dataset.encoder.feature_names[-3:] == ["children=2", "children=3+", "weight"]
    assert "Categories (--categorical): 'port', 'children'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Yes", "yes ", "Yes", "No"], ["No", "Yes"]),
        (["+", "-"], ["+", "-"]),
        ([True, False], [False, True]),
        (["1", "1.0", "10", "2"], [1, 2, 10]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["cafe\u0301", "cafe\u0301", "café", "None"], ["café", "None"]),
    ],
)
def test_load_preserves_class_names(table, labels, classes):
    dataset = data.load(table.assign(fate=np.resize(labels, 200)), "softmax")
    assert repr(dataset.classes) == repr(classes)
    assert len(dataset.train) + len(dataset.test) == 200


def test_from_arrays_accepts_missing_texts_and_mixed_image_sizes():
    texts = data.from_arrays([None, "good film"] * 2, [0, 1] * 2, "sentiment")
    assert texts.train.features.toarray().tolist() == [[0, 0], [1, 1]] * 2
    images = [np.full((side, 5), side, np.uint8) for side in (4, 6, 8)]
    assert data.from_arrays(images, [0, 1, 0], "convnet").encoder.shape == [6, 5, 1]


def test_from_arrays_preserves_feature_named_target(table):
    features = pd.DataFrame({"target": table["age"], "port": table["port"]})
    dataset = data.from_arrays(features, table["fate"], "softmax")
    assert (dataset.encoder.feature_names[0], dataset.classes) == ("target", ["Lost", "Saved"])


@pytest.mark.parametrize(
    ("lesson", "overrides", "options", "message"),
    [
        ("softmax", {"fate": "Lost"}, {}, "only one class"),
        ("linear", {}, {}, "'fate' is text"),
        ("linear", {"fate": 3}, {}, "is constant"),
        ("softmax", {"fate": None}, {}, "is empty"),
        ("softmax", {}, {"target": "age"}, "too many for classes"),
        ("softmax", {}, {"target": "luck"}, "no column 'luck'. It has 'age'"),
        ("softmax", {}, {"drop": ["fate"]}, "cannot be dropped"),
        ("softmax", {}, {"drop": ["age", "port"]}, "no usable feature column"),
        ("convnet", {}, {}, "subdirectory of images"),
    ],
)
def test_load_rejects_invalid_table_or_options(table, lesson, overrides, options, message):
    with pytest.raises(DataError, match=message):
        data.load(table.assign(**overrides), lesson, **options)


@pytest.mark.parametrize(
    "convert_labels",
    [
        pytest.param(lambda labels: np.eye(3)[labels], id="one-hot floats"),
        pytest.param(lambda labels: np.eye(3, dtype=int)[labels].tolist(), id="one-hot lists"),
        pytest.param(pd.get_dummies, id="one-hot DataFrame"),
        pytest.param(lambda labels: OneHotEncoder().fit_transform(labels[:, None]), id="sparse"),
        pytest.param(lambda labels: labels[:, None], id="column vector"),
    ],
)
def test_from_arrays_converts_labels_to_class_indices(convert_labels):
    features, labels = load_iris(return_X_y=True)
    dataset = data.from_arrays(features, convert_labels(labels), "softmax")
    assert repr(dataset.classes) == "[0, 1, 2]"
    for split in (dataset.train, dataset.test):
        np.testing.assert_array_equal(split.labels, labels[split.rows])


@pytest.mark.parametrize(
    ("lesson", "features"),
    [
        ("convnet", np.arange(64, dtype=np.uint8).reshape(4, 4, 4)),
        ("sentiment", ["good film", "bad film"] * 2),
    ],
)
def test_from_arrays_accepts_one_hot_labels_for_images_and_texts(lesson, features):
    dataset = data.from_arrays(features, [[0, 1], [1, 0]] * 2, lesson)
    assert dataset.train.labels.tolist() == [1, 0, 1, 0]


def test_train_accepts_one_hot_labels():
    features, labels = load_iris(return_X_y=True)
    result = softmax.train(data=data.from_arrays(features, np.eye(3)[labels], "softmax"))
    assert result.metrics["test_accuracy"] >= 0.9


def test_from_arrays_accepts_column_vector_for_regression():
    targets = np.arange(20.0)[:, None] ** 2
    dataset = data.from_arrays(np.arange(20.0), targets, "linear")
    actual = dataset.target.unscale(dataset.train.targets)
    np.testing.assert_allclose(actual, targets[dataset.train.rows], atol=1e-4)


@pytest.mark.parametrize(
    ("lesson", "targets", "message"),
    [
        ("linear", np.eye(3), r"shape \[3, 3\]; linear expects one number"),
        ("softmax", [[1, 0], [0.9, 0.1], [0, 1]], r"shape \[3, 2\].*targets\[1\] is not one-hot"),
        ("softmax", [[1, 0], [0, 1], [1, 1]], r"shape \[3, 2\].*targets\[2\] is not one-hot"),
        ("softmax", [[0, 0], [0, 1], [1, 0]], r"shape \[3, 2\].*targets\[0\] is not one-hot"),
        ("softmax", [[1, np.nan], [0, 1], [1, 0]], r"targets\[0\] is not one-hot"),
        ("softmax", [[1, 0], [pd.NA, 1], [1, 0]], r"targets\[1\] is not one-hot"),
        ("softmax", [["a", "b"]] * 3, r"shape \[3, 2\]"),
        ("softmax", [[0, 1, 2]], r"shape \[1, 3\]"),
        ("softmax", np.zeros((3, 2, 2)), r"shape \[3, 2, 2\]"),
        ("softmax", [[1, 0], [1], [0, 1]], "rows of different lengths"),
        ("softmax", np.eye(2), "features has 3 examples, but targets has 2"),
    ],
)
def test_from_arrays_rejects_invalid_target_shapes(lesson, targets, message):
    with pytest.raises(DataError, match=message):
        data.from_arrays([[1.0], [2.0], [4.0]], targets, lesson)
