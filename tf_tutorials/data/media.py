"""Data sets built from labelled images and texts."""

from dataclasses import replace

import numpy as np

from tf_tutorials.console import print_notice
from tf_tutorials.data import images, sources, text
from tf_tutorials.data.assembly import compute_split_indices, create_dataset, encode_labels
from tf_tutorials.data.dataset import Dataset, Split
from tf_tutorials.errors import DataError


def create_image_dataset(name: str, examples: sources.Examples, seed: int) -> Dataset:
    labels, target = encode_labels("class", examples.labels)
    split_indices = compute_split_indices(labels, examples.split_names, seed)
    sample_indices = np.random.default_rng(0).permutation(split_indices["train"])[:200]
    encoder = images.ImageEncoder.fit([examples.inputs[i] for i in sample_indices])
    pixels = encoder.decode_pixels(examples.inputs)
    data = create_dataset(name, encoder, target, Split.from_arrays(pixels, labels), split_indices)

    sample_pixels = data.train.features[:: 1 + len(data.train) // 2000]
    mean = sample_pixels.mean(axis=(0, 1, 2), dtype=np.float64)
    if not (std := float((sample_pixels - mean).std())):
        raise DataError(f"The training images of {name} have zero variance: all are one colour.")
    # Match MNIST's standard deviation of about 1/3, which the default hyperparameters assume.
    encoder = replace(
        encoder, mean=mean.tolist(), scale=3 * std, normalize_digits=examples.is_mnist
    )
    print_notice("Images are {} × {} pixels, with {} channel(s).".format(*encoder.shape))
    return data.reencode(encoder, encoder.scale_pixels)


def create_text_dataset(
    name: str, examples: sources.Examples, seed: int, target_name: str = "class"
) -> Dataset:
    labels, target = encode_labels(target_name, examples.labels)
    counts, words = text.count_words(examples.inputs, "unicode")
    split_indices = compute_split_indices(labels, examples.split_names, seed)
    return create_dataset(
        name,
        text.TextEncoder(list(words), tokenizer="unicode", documents=examples.inputs),
        target,
        Split.from_arrays(counts, labels),
        split_indices,
    )
