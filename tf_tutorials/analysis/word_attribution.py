"""The effect of each word on a text classifier's logits."""

import numpy as np
from scipy import sparse

from tf_tutorials.data import Dataset
from tf_tutorials.training import Model, compute_outputs


def compute_word_effects(model: Model, data: Dataset) -> np.ndarray:
    """Return [words, classes]: how far each word raises a class's logit above every other's.

    The word is alone and at its mean score, and the logits are relative to an empty document's.
    """
    scores, word_count = data.train.features, data.feature_count
    document_counts = np.bincount(scores.indices, minlength=word_count)
    mean_scores = scores.sum(axis=0) / np.maximum(document_counts, 1)
    documents = sparse.diags_array(
        mean_scores, shape=(word_count + 1, word_count), dtype=np.float32
    )
    logits = compute_outputs(model, documents.tocsr(), batch_size=16_384)
    changes = logits[:-1] - logits[-1]
    if changes.shape[1] == 1:  # The log-odds of class 1.
        return np.hstack([-changes, changes])
    second_largest, largest = np.hsplit(np.sort(changes)[:, -2:], 2)
    return changes - np.where(changes == largest, second_largest, largest)
