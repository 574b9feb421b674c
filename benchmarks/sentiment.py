"""The sentiment lesson's benchmarks.

- `sentiment-original`: one epoch of the `original` preset. The answer is the loss of every step.
- `sentiment`: the `default` preset, starting from raw text. The answer is the test accuracy.
- `sentiment-large`: likewise on 50,000 generated documents, with the derived epoch count.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize

from benchmarks import harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import configs, data
from tf_tutorials.data import builtin, text

if TYPE_CHECKING:
    import torch

STOP_WORDS = text.load_english_stop_words()
ORIGINAL_CONFIG, DEFAULT_CONFIG = configs.Sentiment.original(epochs=1), configs.Sentiment()
LARGE_DOCUMENT_COUNT, LARGE_EPOCH_COUNT = 50_000, 2


class Corpus(NamedTuple):
    texts: np.ndarray
    labels: np.ndarray
    is_test: np.ndarray
    epochs: int


def load_review_corpus() -> Corpus:
    texts = np.array(list(builtin.load_review_texts().values()), object)
    is_test = np.arange(2000) % 1000 >= 900
    return Corpus(texts, np.repeat([1, 0], 1000), is_test, DEFAULT_CONFIG.epochs)


def generate_large_corpus() -> Corpus:
    """Return documents of 200 words, of which 15 indicate the class. A fifth are for testing."""
    rng, indices = np.random.default_rng(0), np.arange(LARGE_DOCUMENT_COUNT)
    words = np.array(
        ["".join(word) for word in rng.choice(list("abcdefghij"), (30_000, 7))], object
    )
    word_indices, labels = (30_000 * rng.random((len(indices), 200)) ** 3).astype(int), indices % 2
    word_indices[:, :15] = 2 * rng.integers(500, size=(len(indices), 15)) + labels[:, None]
    texts = np.array([" ".join(words[row]) for row in word_indices], object)
    return Corpus(texts, labels, indices % 5 == 0, LARGE_EPOCH_COUNT)


def create_initial_parameters(word_count: int) -> list[torch.Tensor]:
    """Return the same initial values as the lesson's network."""
    import torch

    rng, shapes = np.random.default_rng(0), [(word_count, 50), (50,), (50, 1), (1,)]
    return [
        torch.tensor((2 * rng.random(shape, np.float32) - 1) / fan_in**0.5, requires_grad=True)
        for shape, fan_in in zip(shapes, (word_count, word_count, 50, 50), strict=True)
    ]


def compute_sparse_logits(parameters: list[torch.Tensor], batch: csr_array) -> torch.Tensor:
    import torch

    words, offsets, scores = map(torch.from_numpy, (batch.indices, batch.indptr[:-1], batch.data))
    hidden = torch.nn.functional.embedding_bag(
        words, parameters[0], offsets, mode="sum", per_sample_weights=scores
    )
    return (torch.relu(hidden + parameters[1]) @ parameters[2] + parameters[3])[:, 0]


def run_pytorch_steps(
    optimizer: torch.optim.Optimizer, compute_logits: Callable, batches: Iterable
) -> list[float]:
    import torch

    losses = []
    for features, labels in batches:
        targets = torch.from_numpy(labels).float()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            compute_logits(features), targets
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def run_lesson_epoch(timer: Timer) -> np.ndarray:
    return harness.train_lesson(timer, ORIGINAL_CONFIG).batch_losses


def run_pytorch_epoch(timer: Timer, fused: bool) -> list[float]:
    """With `fused=False` this matches the original notebook: dense rows and the default Adam."""
    import torch

    train = text.vectorize(
        data.load_reviews(True), builtin.load_nltk_stop_words(), 2, "freq", False
    ).train
    rows = train.features if fused else torch.from_numpy(train.features.toarray())
    batches = [(rows[i : i + 1], train.labels[i : i + 1]) for i in range(len(train))]
    parameters = create_initial_parameters(rows.shape[1])
    # Untimed, since constructing the first optimizer triggers lazy imports.
    optimizer = torch.optim.Adam(parameters, ORIGINAL_CONFIG.learning_rate, fused=fused)

    def compute_dense_logits(row: torch.Tensor) -> torch.Tensor:
        hidden = torch.relu(row @ parameters[0] + parameters[1])
        return (hidden @ parameters[2] + parameters[3])[:, 0]

    compute_logits = partial(compute_sparse_logits, parameters) if fused else compute_dense_logits
    with timer.measure():
        return run_pytorch_steps(optimizer, compute_logits, batches)


def run_lesson(timer: Timer) -> float:
    result = harness.train_lesson(timer, DEFAULT_CONFIG)
    from tf_tutorials.lessons.sentiment import load_data
    from tf_tutorials.training import compute_predictions, prepare_data
    from tf_tutorials.training.preparation import vectorize_documents

    texts = list(builtin.load_review_texts().values())
    counts = result.data.source
    with timer.measure():  # The preprocessing and prediction that `train_seconds` excludes.
        text.count_words(texts)
        _, dataset = prepare_data(DEFAULT_CONFIG, counts, load_data, encode=vectorize_documents)
        compute_predictions(result.model, dataset)
    return result.metrics["test_accuracy"]


def run_lesson_on_large_corpus(timer: Timer) -> float:
    lesson, corpus = harness.import_lesson("sentiment"), generate_large_corpus()
    from tf_tutorials.training import compute_predictions
    from tf_tutorials.training.preparation import vectorize_documents

    config = configs.Sentiment(epochs=corpus.epochs)
    with timer.measure():  # It holds out a fifth too, at random.
        counts = data.from_arrays(list(corpus.texts), corpus.labels, "sentiment")
        dataset = vectorize_documents(config, counts)
    result = lesson.train(config, counts)
    timer.seconds += result.train_seconds
    with timer.measure():
        compute_predictions(result.model, dataset)
    return result.metrics["test_accuracy"]


def run_baseline(timer: Timer, corpus: Corpus, fit_and_predict: Callable) -> float:
    texts, labels, is_test, _ = corpus
    with timer.measure():
        # The corpus is already tokenized, and str.split is faster than the default token pattern.
        vectorizer = CountVectorizer(analyzer=str.split, binary=True, min_df=2, dtype=np.float32)
        counts = vectorizer.fit_transform(texts[~is_test]), vectorizer.transform(texts[is_test])
        vocabulary = vectorizer.get_feature_names_out()
        kept_indices = [
            i for i, word in enumerate(vocabulary) if word.isalpha() and word not in STOP_WORDS
        ]
        train, test_features = (normalize(each[:, kept_indices]) for each in counts)
        return np.mean(fit_and_predict(train, labels[~is_test], test_features) == labels[is_test])


def run_scikit_learn(timer: Timer, load_corpus: Callable[[], Corpus]) -> float:
    corpus = load_corpus()
    settings = {"batch_size": 100, "learning_rate_init": DEFAULT_CONFIG.learning_rate, "alpha": 0.0}
    network = MLPClassifier([50], max_iter=corpus.epochs, random_state=0, **settings)
    return run_baseline(
        timer, corpus, lambda x, y, test_features: network.fit(x, y).predict(test_features)
    )


def run_pytorch(timer: Timer, load_corpus: Callable[[], Corpus]) -> float:
    import torch

    corpus = load_corpus()
    torch.optim.Adam(create_initial_parameters(1))  # Triggers lazy imports.

    def fit_and_predict(x: csr_array, y: np.ndarray, test_features: csr_array) -> np.ndarray:
        parameters, rng = create_initial_parameters(x.shape[1]), np.random.default_rng(0)
        order = np.concatenate([rng.permutation(len(y)) for _ in range(corpus.epochs)])
        optimizer = torch.optim.Adam(parameters, DEFAULT_CONFIG.learning_rate, fused=True)
        batches = ((x[indices], y[indices]) for indices in order.reshape(-1, 100))
        run_pytorch_steps(optimizer, partial(compute_sparse_logits, parameters), batches)
        return (compute_sparse_logits(parameters, test_features) > 0).numpy()

    return run_baseline(timer, corpus, fit_and_predict)


def bind_baselines(load_corpus: Callable[[], Corpus]) -> dict[str, Callable[[Timer], float]]:
    return {
        "scikit-learn": partial(run_scikit_learn, load_corpus=load_corpus),
        "PyTorch": partial(run_pytorch, load_corpus=load_corpus),
    }


EPOCH_IMPLEMENTATIONS = {
    LESSON: run_lesson_epoch,
    "PyTorch, as the notebook": partial(run_pytorch_epoch, fused=False),
    "PyTorch, fused": partial(run_pytorch_epoch, fused=True),
}
BENCHMARKS = {
    "sentiment-original": Benchmark(EPOCH_IMPLEMENTATIONS, tolerance=1e-3),
    # Two standard errors of an accuracy on 200 reviews.
    "sentiment": Benchmark(
        {LESSON: run_lesson, **bind_baselines(load_review_corpus)}, tolerance=0.04
    ),
    "sentiment-large": Benchmark(
        {LESSON: run_lesson_on_large_corpus, **bind_baselines(generate_large_corpus)},
        tolerance=0.01,
    ),
}
