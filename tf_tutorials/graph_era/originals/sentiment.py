"""The original of `sentiment`, a bag-of-words model. It uses PyTorch, so it has no TF1 graph."""

from collections import Counter
from collections.abc import Iterator

from tf_tutorials.data import TextEncoder, builtin
from tf_tutorials.graph_era.checks import Check, check_close, check_range
from tf_tutorials.graph_era.originals import load_published_values
from tf_tutorials.runs.result import Result

PUBLISHED = load_published_values(__file__)


def check_result(result: Result) -> Iterator[Check]:
    word_counts = _count_training_words(result)
    top_words = zip(word_counts.most_common(10), PUBLISHED["top_words"], strict=True)
    match_count = sum(list(actual) == expected for actual, expected in top_words)
    vocabulary_size, last_loss = result.metrics["vocabulary_size"], float(result.batch_losses[-1])
    yield check_close("words", PUBLISHED["words"], len(word_counts))
    yield check_close("words kept", PUBLISHED["words_seen_twice"], vocabulary_size)
    yield check_close("top ten words and counts", 10, match_count)
    yield check_range(
        "last review's loss", PUBLISHED["last_review_loss"][-1], last_loss, 1e-6, 0.01
    )


def _count_training_words(result: Result) -> Counter[str]:
    """Return the count of each word in the training split, except NLTK's stop words."""
    data = result.data.source or result.data
    stop_words = builtin.load_nltk_stop_words(result.config.offline)
    words, counts = data.get_encoder(TextEncoder).words, data.train.features.sum(axis=0).tolist()
    entries = zip(words, counts, strict=True)
    return Counter({word: count for word, count in entries if count and word not in stop_words})
