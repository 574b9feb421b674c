"""Loading image directories, IDX files, text directories and tensorflow-datasets."""

import gzip
import os
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tf_tutorials import DataError, data
from tf_tutorials.data import sources


def write_file(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_bytes(content)


def write_images(root, classes, count=6):
    for label, name in enumerate(classes):
        for index in range(count):
            write_file(f"{root}/{name}/{index}.png", np.full((8, 6), 100 * label + index, np.uint8))


def encode_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def unscale_pixels(dataset, split):
    return np.rint(split.features * dataset.encoder.scale + dataset.encoder.mean)


def test_load_reads_class_directories_and_skips_unrelated_files():
    write_images("set", ["bus", "car", "train"])
    for unrelated_file in (
        ".DS_Store",
        "bus/.DS_Store",
        "bus/._0.png",
        "car/Thumbs.db",
        "car/notes.txt",
    ):
        write_file(f"set/{unrelated_file}", b"\0\1")
    write_file("set/__MACOSX/bus/0.png", b"\0\1")
    Path("set/car/0.png").rename("set/car/0.PNG")
    dataset = data.load("set", "convnet")
    assert (dataset.classes, dataset.encoder.shape) == (["bus", "car", "train"], [8, 6, 1])
    assert (len(dataset.train), len(dataset.test)) == (15, 3)
    for split in (dataset.train, dataset.test):
        expected = 100 * split.labels + split.rows % 6
        np.testing.assert_array_equal(unscale_pixels(dataset, split)[:, 0, 0, 0], expected)


@pytest.mark.parametrize("names", [("train", "test"), ("Training_Set", "seg_test")])
def test_load_uses_train_and_test_directories(names):
    write_images(f"set/{names[0]}", ["cat", "dog"], 6)
    write_images(f"set/{names[1]}", ["Cat", "dog"], 5)
    dataset = data.load("set", "softmax")
    assert (dataset.classes, len(dataset.train), len(dataset.test)) == (["cat", "dog"], 12, 10)


def test_load_skips_unlabeled_test_directory(capsys):
    write_images("set/train", ["cat", "dog"], 10)
    write_images("set", ["test"])
    dataset = data.load("set", "softmax")
    assert (len(dataset.train), len(dataset.test)) == (16, 4)
    assert "'test'" in capsys.readouterr().err


def test_load_converts_mixed_image_sizes_and_modes():
    for index in range(3):
        write_file(f"set/red/{index}.png", np.full((120, 240, 3), (200, 0, 0), np.uint8))
    write_file("set/grey/deep.png", np.full((10, 10), 90 * 257, np.uint16))
    write_file("set/grey/clear.png", np.full((500, 500, 4), (90, 90, 90, 255), np.uint8))
    dataset = data.load("set", "convnet")
    assert dataset.encoder.shape == [24, 48, 3]
    assert (
        unscale_pixels(dataset, dataset.train)[:, 5, 5].tolist()
        == [[90] * 3] * 2 + [[200, 0, 0]] * 3
    )


@pytest.mark.parametrize("byte_count", [0, 45])
def test_load_names_unreadable_image(byte_count):
    write_images("set", ["cat", "dog"])
    write_file("set/dog/3.png", Path("set/dog/3.png").read_bytes()[:byte_count])
    with pytest.raises(DataError, match=r"3\.png cannot be read as an image"):
        data.load("set", "convnet")


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"set": ["cat"]}, "only one class"),
        ({".": ["set"]}, "a subdirectory of images per class"),
        ({"set": ["train", "test"]}, "a subdirectory per class"),
        ({"set/test": ["cat", "dog"]}, "no train directory"),
        ({"set/train": ["cat", "dog"], "set/test": ["owl"]}, "no training examples of 'owl'"),
    ],
)
def test_load_rejects_invalid_directory_layout(layout, message):
    for root, classes in layout.items():
        write_images(root, classes)
    with pytest.raises(DataError, match=message):
        data.load("set", "convnet")


def test_load_parses_and_validates_idx_files():
    images = np.random.default_rng(0).integers(0, 256, (30, 5, 4), np.uint8)
    labels = np.resize(np.uint8([3, 7]), 30)
    write_file("set/train-images-idx3-ubyte.gz", gzip.compress(encode_idx(images[:20])))
    write_file("set/train-images-idx3-ubyte", encode_idx(images[:20]))
    write_file("set/train-labels-idx1-ubyte.gz", gzip.compress(encode_idx(labels[:20])))
    write_file("set/t10k-images.idx3-ubyte", encode_idx(images[20:]))
    write_file("set/t10k-labels.idx1-ubyte", encode_idx(labels[20:]))
    dataset = data.load("set", "softmax")
    assert (dataset.classes, len(dataset.train), dataset.encoder.normalize_digits) == (
        [3, 7],
        20,
        False,
    )
    np.testing.assert_array_equal(unscale_pixels(dataset, dataset.test)[..., 0], images[20:])

    for content, message in [
        (encode_idx(images[20:])[:-1], "not a valid uint8 IDX file"),
        (encode_idx(images[21:]), "does not match its labels"),
        (struct.pack(">HBB3I", 0, 8, 3, 10**7, 28, 28), "exceed the limit"),
    ]:
        write_file("set/t10k-images.idx3-ubyte", content)
        with pytest.raises(DataError, match=message):
            data.load("set", "softmax")


@pytest.mark.full_data
def test_read_directory_detects_mnist_by_checksum():
    for name in ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"):
        write_file(f"set/{name}", data.downloads.read_file(name))
    assert sources.read_directory(Path("set"), "images").is_mnist


def test_load_reads_same_texts_from_directory_and_table():
    texts = {"neg": "Très MAUVAIS, très long", "pos": "Très bon;\r\n« génial »"}
    for name, text in texts.items():
        for index in range(6):
            write_file(
                f"set/{name}/{index}.txt", text.encode("utf-8-sig" if index % 2 else "utf-8")
            )
    write_file("set/pos/.DS_Store", b"\xff")
    rows = [("me", text, name) for name, text in texts.items() for _ in range(6)]
    pd.DataFrame(rows, columns=["by", "review", "label"]).to_csv("set.csv", index=False)
    for source in ("set", "set.csv"):
        dataset = data.load(source, "sentiment")
        assert dataset.encoder.words == ["bon", "génial", "long", "mauvais", "très"]
        counts = np.array([[0, 0, 1, 1, 2], [1, 1, 0, 0, 1]])[dataset.train.labels]
        np.testing.assert_array_equal(dataset.train.features.toarray(), counts)

    write_file("set/pos/old.txt", "génial".encode("cp1252"))
    with pytest.raises(DataError, match=r"old\.txt is not UTF-8"):
        data.load("set", "sentiment")


@pytest.fixture
def prepare_tfds(monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setenv("TFDS_DATA_DIR", os.fspath(Path("tfds").absolute()))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    def prepare(dataset_name, feature, examples, keys=("x", "y"), splits=None):
        features = {"x": getattr(tfds.features, feature)(), "weight": np.float32}
        features["y"] = tfds.features.ClassLabel(names=["good", "bad"])
        rows = [(i, {"x": x, "y": i % 2, "weight": 1.0}) for i, x in enumerate(examples)]
        splits = splits or {"train": slice(12), "test": slice(12, None)}
        # Unregistered, as in a process that has only the prepared files.
        with tfds.core.registered.skip_registration():

            class Builder(tfds.core.GeneratorBasedBuilder):
                name, VERSION = dataset_name, "1.0.0"

                def _info(self):
                    return tfds.core.DatasetInfo(
                        builder=self,
                        features=tfds.features.FeaturesDict(features),
                        supervised_keys=keys,
                        disable_shuffling=True,
                    )

                def _split_generators(self, _):
                    return {name: iter(rows[indices]) for name, indices in splits.items()}

                def _generate_examples(self):
                    raise NotImplementedError

        config = tfds.download.DownloadConfig(try_download_gcs=False)
        Builder().download_and_prepare(download_config=config)

    return prepare


def test_load_reads_tfds_images(prepare_tfds):
    images = np.random.default_rng(0).integers(0, 256, (16, 6, 6, 3), np.uint8)
    prepare_tfds("local_pictures", "Image", images)
    dataset = data.load("tfds:local_pictures", "convnet", offline=True)
    np.testing.assert_array_equal(unscale_pixels(dataset, dataset.test), images[12:])
    assert [dataset.classes[label] for label in dataset.test.labels] == ["good", "bad"] * 2
    with pytest.raises(DataError, match="not a data set of text"):
        data.load("tfds:local_pictures", "sentiment", offline=True)
    with pytest.raises(DataError, match="cannot load 'no_such_set'"):
        data.load("tfds:no_such_set", "convnet", offline=True)


def test_run_command_trains_on_tfds_text(prepare_tfds, command):
    prepare_tfds("local_reviews", "Text", ["délicieux film", "awful film"] * 8)
    result = command("run", "sentiment", "--data", "tfds:local_reviews", "--offline", "--json")
    assert '"test_accuracy": 1.0' in result.stdout


@pytest.mark.parametrize("keys", [None, ("x", "y", "weight")])
def test_load_reads_tfds_with_any_supervised_keys_and_split_names(prepare_tfds, capsys, keys):
    splits = {"train": slice(12), "dev": slice(12, 14), "extra": slice(14, 16)}
    splits |= {"test_matched": slice(16, 20), "test_mismatched": slice(20, 22)}
    name = f"local_keys{len(keys or ())}"  # tensorflow-datasets caches data sets by name.
    prepare_tfds(name, "Text", ["great", "awful"] * 11, keys, splits)
    dataset = data.load(f"tfds:{name}", "sentiment", offline=True)
    assert [len(split) for split in dataset.splits.values()] == [12, 2, 6]
    assert (dataset.encoder.words, dataset.classes) == (["awful", "great"], ["bad", "good"])
    assert dataset.test.features.argmax(axis=1).tolist() == dataset.test.labels.tolist()
    notices = capsys.readouterr().err
    for expected in "Skipped the split 'extra'", "'test_matched' as test", "'weight'":
        assert expected in notices


@pytest.mark.parametrize(
    ("name", "lesson", "message"),
    [
        ("food101", "convnet", r"is 4\.7 GiB; the limit is 4 GiB"),
        ("glue/sst2", "sentiment", "has not been prepared"),  # It passes every other check.
        ("glue/mnli", "sentiment", "text in 'premise', 'hypothesis'; expected one"),
    ],
)
def test_load_checks_catalogue_entry_before_downloading(prepare_tfds, name, lesson, message):
    with pytest.raises(DataError, match=message):
        data.load(f"tfds:{name}", lesson, offline=True)
