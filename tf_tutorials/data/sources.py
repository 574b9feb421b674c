"""Labelled images and texts, read from directories or from tensorflow-datasets."""

import hashlib
import re
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data import images
from tf_tutorials.data.tabular.options import create_encoding_error
from tf_tutorials.errors import DataError

MAX_TEXT_BYTES, MAX_TFDS_BYTES = 2**31, 4 * 2**30
SUFFIXES = {"images": images.SUFFIXES, "text": {".txt", ".text", ".md"}}
_SPLIT_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing", "t10k"], "test"),
}
_IDX_NAME_PATTERN = re.compile(r"(.*)images[-.]idx3-ubyte(\.gz)?", re.IGNORECASE)
# The SHA-256 of MNIST's training pixels: Fashion-MNIST's files have the same names.
_MNIST_SHA256 = "741c988805d008ac6e4c904b69001ba184c24b2c540a4ef403f4c71b676cf757"


class Examples(NamedTuple):
    inputs: Any  # Texts; or images, as paths, encoded bytes or one array.
    labels: pd.Series
    # "train", "validation" or "test" for each example, if the source defines splits.
    split_names: np.ndarray | None = None
    is_mnist: bool = False


def _list_visible_paths(directory: Path) -> list[Path]:
    try:
        paths = sorted(directory.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise DataError(f"{directory} cannot be read: {error.strerror}.") from None
    return [path for path in paths if not path.name.startswith((".", "__"))]


def find_files(directory: Path, kind: str) -> list[Path]:
    """Return the files of `kind` under `directory`, recursively, sorted by name."""
    files, skipped_names = [], []
    for path in _list_visible_paths(directory):
        if path.suffix.lower() in SUFFIXES[kind]:
            files.append(path)
        elif path.is_dir():
            files += find_files(path, kind)
        elif path.name.lower() not in ("thumbs.db", "desktop.ini"):
            skipped_names.append(path.name)
    if skipped_names:
        print_notice(
            f"Skipped files in {directory} (not {kind}): {format_names(skipped_names, 3)}."
        )
    return files


def expand_paths(names: Sequence[str | PathLike[str]], kind: str) -> list[Path]:
    """Return `names` as paths, with each directory replaced by its files of `kind`."""
    paths = [Path(name).expanduser() for name in names]
    files = [
        file for path in paths for file in (find_files(path, kind) if path.is_dir() else [path])
    ]
    if not files:
        raise DataError(f"{paths[0]} contains no {kind} to predict.")
    return files


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None


def read_texts(paths: list[Path], encoding: str | None = None) -> list[str]:
    if sum(path.stat().st_size for path in paths if path.is_file()) > MAX_TEXT_BYTES:
        raise DataError(f"The text files exceed the limit of {MAX_TEXT_BYTES / 2**30:g} GiB.")
    texts = []
    for path in paths:
        try:
            texts.append(_read_bytes(path).decode(encoding or "utf-8").removeprefix("\ufeff"))
        except UnicodeError:
            raise create_encoding_error(path, encoding) from None
    return texts


def _parse_split_name(name: str) -> str | None:
    """Return the split that a name such as "Test", "training_set" or "t10k-images" denotes."""
    words = re.split(r"[\W_]+", name.lower())
    return next((_SPLIT_ALIASES[word] for word in words if word in _SPLIT_ALIASES), None)


def _is_idx(path: Path) -> bool:
    return bool(_IDX_NAME_PATTERN.fullmatch(path.name)) and path.is_file()


def _find_split_directories(root: Path) -> dict[Path, str]:
    """Return the split name of each directory that contains class directories."""
    directories = [path for path in _list_visible_paths(root) if path.is_dir()]
    # "train" can be a class name, so a split must contain subdirectories or IDX files.
    splits = {
        directory: split_name
        for directory in directories
        if (split_name := _parse_split_name(directory.name))
        and any(
            candidate.is_dir() or _is_idx(candidate) for candidate in _list_visible_paths(directory)
        )
    }
    if not splits or any(map(_is_idx, _list_visible_paths(root))):
        if directories and {_parse_split_name(directory.name) for directory in directories} >= {
            "train",
            "test",
        }:
            raise DataError(
                f"The train and test directories in {root} require a subdirectory per class."
            )
        return {root: "train"}
    if "train" not in splits.values():
        raise DataError(
            f"{root} has {format_names(path.name for path in splits)} but no train directory."
        )
    if skipped_names := [directory.name for directory in directories if directory not in splits]:
        print_notice(
            f"Skipped directories (not a split with classes): {format_names(skipped_names)}."
        )
    return splits


def read_directory(root: Path, kind: str, encoding: str | None = None) -> Examples:
    """Read a subdirectory per class, or IDX files, optionally nested in train/ and test/."""
    splits = _find_split_directories(root)
    entries = [
        (path, split_name)
        for directory, split_name in splits.items()
        for path in _list_visible_paths(directory)
    ]
    if kind == "images" and (
        idx_files := [(path, split_name) for path, split_name in entries if _is_idx(path)]
    ):
        return _read_idx_files(idx_files)
    examples, skipped_paths = [], []
    for path, split_name in entries:
        # IMDB stores unlabelled reviews in `unsup`, next to its two class directories.
        if path.is_dir() and path.name != "unsup" and (files := find_files(path, kind)):
            examples += [(file, path.name, split_name) for file in files]
        elif path.is_dir() or path.suffix.lower() in SUFFIXES[kind]:
            skipped_paths.append(path.relative_to(root))
    if not examples:
        suffixes = ", ".join(sorted(SUFFIXES[kind]))
        raise DataError(f"{root} requires a subdirectory of {kind} per class ({suffixes}).")
    if skipped_paths:
        print_notice(
            f"Skipped (not a class directory of {kind}): {format_names(skipped_paths, 3)}."
        )
    paths, labels, split_names = map(list, zip(*examples, strict=True))
    inputs = read_texts(paths, encoding) if kind == "text" else paths
    return Examples(inputs, pd.Series(labels), np.array(split_names))


def _read_idx_files(files: list[tuple[Path, str]]) -> Examples:
    pixels, labels, split_names, is_mnist = [], [], [], False
    # Deduplicate a file that is present both compressed and decompressed.
    for path, split_name in {
        candidate.with_name(candidate.name.removesuffix(".gz")): (candidate, split)
        for candidate, split in files
    }.values():
        labels_name = re.sub(
            r"images(.)idx3", r"labels\1idx1", path.name.lower().removesuffix(".gz")
        )
        label_paths = [
            candidate
            for candidate in _list_visible_paths(path.parent)
            if candidate.name.lower() in (labels_name, f"{labels_name}.gz") and candidate.is_file()
        ]
        if not label_paths:
            raise DataError(f"{path} has no labels: {labels_name} is missing.")
        pixels.append(images.read_idx(_read_bytes(path), path.name))
        labels.append(images.read_idx(_read_bytes(label_paths[0]), label_paths[0].name))
        shape = pixels[-1].shape
        if len(shape) != 3 or labels[-1].shape != shape[:1] or shape[1:] != pixels[0].shape[1:]:
            raise DataError(
                f"{path}, of shape {shape}, does not match its labels or the other images."
            )
        split_names += [_parse_split_name(path.name) or split_name] * shape[0]
        is_mnist |= hashlib.sha256(pixels[-1].data).hexdigest() == _MNIST_SHA256
    if "train" not in split_names:
        split_names = ["train"] * len(split_names)
    return Examples(
        np.concatenate(pixels), pd.Series(np.concatenate(labels)), np.array(split_names), is_mnist
    )


def read_tfds(name: str, kind: str, offline: bool) -> Examples:
    """Read a classification data set from the catalogue, or one prepared in TFDS_DATA_DIR."""
    import tensorflow_datasets as tfds  # Slow to import, and rarely needed.

    tfds.core.utils.gcs_utils._is_gcs_disabled = True  # Avoids minutes of Google Cloud queries.
    try:
        builder = tfds.builder(name)
        feature_class = tfds.features.Image if kind == "images" else tfds.features.Text
        input_key = _select_tfds_key(builder, 0, feature_class, kind)
        label_key = _select_tfds_key(builder, 1, tfds.features.ClassLabel, "class labels")
        if (size := _get_tfds_size(builder)) > MAX_TFDS_BYTES:
            raise DataError(
                f"tfds:{name} is {size / 2**30:.1f} GiB; the limit is {MAX_TFDS_BYTES >> 30} GiB."
            )
        if not builder.is_prepared():
            if offline:
                raise DataError(f"tfds:{name} has not been prepared, and downloads are disabled.")
            builder.download_and_prepare()
        if ignored_keys := sorted(set(builder.info.features.keys()) - {input_key, label_key}):
            print_notice(f"Ignored features of tfds:{name}: {format_names(ignored_keys)}.")
        inputs, labels, split_names = [], [], []
        decoders = {input_key: tfds.decode.SkipDecoding()} if kind == "images" else None
        for split, split_name in _select_tfds_splits(builder.info.splits).items():
            examples = builder.as_dataset(split, decoders=decoders)
            batches = examples.map(lambda row: (row[input_key], row[label_key])).batch(4096)
            unlabeled_count = 0
            for batch, batch_labels in batches.as_numpy_iterator():
                has_label = batch_labels >= 0  # Withheld test labels are -1.
                inputs += list(batch[has_label])
                labels += list(batch_labels[has_label])
                split_names += [split_name] * has_label.sum()
                unlabeled_count += (~has_label).sum()
            if unlabeled_count:
                print_notice(f"Skipped {unlabeled_count:,} unlabelled examples of {split!r}.")
        if kind == "text":
            inputs = [text.decode() for text in inputs]
    except DataError:
        raise
    except Exception as error:  # Builders raise arbitrary exception types.
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise DataError(f"tensorflow-datasets cannot load {name!r}: {cause}") from error
    if "train" not in split_names:
        raise DataError(f"tfds:{name} has no labelled 'train' split.")
    names = np.array(builder.info.features[label_key].names)[labels]
    return Examples(inputs, pd.Series(names), np.array(split_names), builder.name == "mnist")


def _select_tfds_key(builder: Any, index: int, feature_class: type, description: str) -> str:
    """Return supervised key `index`, or without those the only feature of `feature_class`."""
    features, supervised_keys = builder.info.features, builder.info.supervised_keys
    keys = [key for key, feature in features.items() if isinstance(feature, feature_class)]
    if supervised_keys and isinstance(supervised_keys[index], str):
        keys = [key for key in keys if key == supervised_keys[index]]
    if not keys:
        raise DataError(f"tfds:{builder.name} is not a data set of {description}.")
    if len(keys) > 1:
        raise DataError(
            f"tfds:{builder.name} has {description} in {format_names(keys)}; expected one feature."
        )
    return keys[0]


def _get_tfds_size(builder: Any) -> int:
    """Return the size in bytes if it is prepared, and otherwise a lower bound on the download."""
    if builder.is_prepared():
        return builder.info.dataset_size
    sizes = [url_info.size for url_info in (builder.url_infos or {}).values()]
    # `url_infos` does not say which configuration uses which file.
    return min(sizes, default=0) if len(builder.builder_configs) > 1 else sum(sizes)


def _select_tfds_splits(names: Collection[str]) -> dict[str, str]:
    """Return the role of each usable split. "test" takes precedence over "test_matched"."""
    roles = {name: _SPLIT_ALIASES[name] for name in names if name in _SPLIT_ALIASES}
    exact_roles = set(roles.values())
    for name in sorted(set(names) - set(roles)):
        if (role := _parse_split_name(name)) and role not in exact_roles:
            roles[name] = role
            print_notice(f"Using the split {name!r} as {role} data.")
        else:
            print_notice(f"Skipped the split {name!r}.")
    return dict(sorted(roles.items()))
