"""Cross-validation of a text classifier, and the sampling error of its test accuracy."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from tf_tutorials.configs import Sentiment
from tf_tutorials.data import Dataset, Split
from tf_tutorials.data.text import count_ngrams
from tf_tutorials.errors import ConfigError
from tf_tutorials.training import Model, evaluate_model
from tf_tutorials.training.preparation import vectorize_documents


def compute_standard_error(scores: dict[str, float], data: Dataset) -> dict[str, float]:
    """Return the binomial standard error of the test accuracy, or {} without a test split."""
    if data.test is None:
        return {}
    accuracy = scores["test_accuracy"]
    return {"test_standard_error": (accuracy * (1 - accuracy) / len(data.test)) ** 0.5}


def create_folds(counts: Dataset, fold_count: int) -> list[Dataset]:
    """Return stratified, unshuffled folds of all the documents.

    Pang and Lee's files are in order of name, so ten folds reproduce the published ones.
    """
    splits = counts.splits.values()
    documents = Split(
        sparse.vstack([split.features for split in splits], format="csr"),
        np.concatenate([split.labels for split in splits]),
        np.concatenate([split.rows for split in splits]),
    )
    documents = documents[np.argsort(documents.rows)]
    if (min_count := np.bincount(documents.labels).min()) < fold_count:
        raise ConfigError(
            f"folds={fold_count} needs that many documents of each class; one has {min_count}."
        )
    return [
        replace(counts, train=documents[train], test=documents[test], validation=None)
        for train, test in StratifiedKFold(fold_count).split(documents.rows, documents.labels)
    ]


def cross_validate(
    config: Sentiment, data: Dataset, train_model: Callable[[Dataset], Model]
) -> dict[str, float]:
    """Return the mean accuracy of `train_model(fold)`, beside that of logistic regression.

    Each fold has its own vocabulary.
    """
    accuracies, baseline_accuracies = [], []
    for counts in create_folds(count_ngrams(data.source or data, config.ngrams), config.folds):
        fold = vectorize_documents(config, counts)
        scores = evaluate_model(train_model(fold), fold, include_train=False).scores
        accuracies.append(scores["test_accuracy"])
        _, test = fold.evaluation_split
        # The default penalty suits features near 1, so it is scaled by their mean square.
        mean_square = fold.train.features.power(2).sum() / fold.train.features.nnz
        baseline = LogisticRegression(alpha=float(mean_square), max_iter=1000)
        baseline.fit(fold.train.features, fold.train.labels)
        baseline_accuracies.append(baseline.score(test.features, test.labels))
    return {
        "cv_accuracy": float(np.mean(accuracies)),
        "cv_standard_error": float(np.std(accuracies, ddof=1) / len(accuracies) ** 0.5),
        "cv_logistic_regression": float(np.mean(baseline_accuracies)),
    }
