import string
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from tf_tutorials import DataError, data
from tf_tutorials.data import builtin, encoders, text
from tf_tutorials.graph_era.originals.sentiment import PUBLISHED


def generate_documents(seed, alphabet, count=40):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(alphabet), rng.integers(200))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_count_words_matches_python_reference(seed, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 700)
    texts = generate_documents(seed, "abAéÉ1'-.$   \n\t")
    counts, words = text.count_words(texts)
    for document, row in zip(texts, counts.toarray(), strict=True):
        tokens = document.lower().translate(str.maketrans("", "", string.punctuation)).split()
        expected = Counter(token for token in tokens if token.isalpha() and len(token) > 1)
        assert {word: count for word, count in zip(words, row, strict=True) if count} == expected


@pytest.mark.parametrize("scoring", ["freq", "binary", "count", "tfidf"])
def test_vectorize_matches_legacy_keras_tokenizer(scoring):
    texts = [
        " ".join(word for word in document.split() if len(word) > 1)
        for document in generate_documents(0, "abc ")
    ]
    texts[-1] = ""
    counts, words = text.count_words(texts)
    all_examples = data.Split.from_arrays(counts, np.zeros(40))
    source = data.Dataset(
        "", text.TextEncoder(list(words)), encoders.Target(""), all_examples[:30], all_examples
    )
    actual = text.vectorize(source, frozenset(), 1, scoring, unit_length=False)

    tokenizer = tf.keras.preprocessing.text.Tokenizer()
    tokenizer.fit_on_texts(texts[:30])
    assert set(actual.encoder.words) == set(tokenizer.word_index)
    columns = [tokenizer.word_index[word] for word in actual.encoder.words]
    expected = tokenizer.texts_to_matrix(texts, scoring)[:, columns]
    assert actual.test.features.toarray() == pytest.approx(expected, rel=1e-6)
    assert actual.encoder.encode(texts).toarray() == pytest.approx(expected, rel=1e-6)


@pytest.mark.full_data
def test_vectorize_reproduces_published_vocabulary():
    reviews, stop_words = data.load_reviews_fallback(original=True), builtin.load_nltk_stop_words()
    unfiltered, filtered = (
        text.vectorize(reviews, stop_words, min_count, "count", False) for min_count in (1, 2)
    )
    totals = Counter(
        dict(zip(unfiltered.encoder.words, unfiltered.train.features.sum(axis=0), strict=True))
    )
    assert (len(stop_words), unfiltered.feature_count, filtered.feature_count) == (
        179,
        44_276,
        25_767,
    )
    assert list(map(list, totals.most_common(10))) == PUBLISHED["top_words"]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("great,loved it...superb <br>film<BR/>x<br />y", "great loved it superb film x y"),
        ("Don't DON’T 10/10 co\xadop a\xa0b", "dont dont 10 10 coop a b"),
        ("film😀😡 👍🏽 ❤️ 🇫🇷🇩🇪", "film 😀 😡 👍 ❤ 🇫🇷 🇩🇪"),
        ("很好看。DVD版 コーヒーです", "很 好 看 dvd 版 コーヒー で す"),
        ("ดีมาก हिन्दी, 좋은 영화 cafe\u0301", "ดี ม า ก हिन्दी 좋은 영화 café"),
        (" ... ", ""),
    ],
)
def test_count_words_splits_unicode_words(document, expected):
    counts, words = text.count_words([document], "unicode")
    assert dict(zip(words, counts.toarray()[0], strict=True)) == Counter(expected.split())


@pytest.mark.parametrize("ngrams", [1, 2, 3])
def test_count_words_matches_scikit_learn_ngrams(ngrams, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 700)
    documents = ["", "a", *generate_documents(ngrams, "abAé1-.,  \n"), ""]
    vectorizer = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams))
    expected = vectorizer.fit_transform(documents)
    counts, terms = text.count_words(documents, "unicode", ngrams)
    assert list(terms) == list(vectorizer.get_feature_names_out())
    np.testing.assert_array_equal(counts.toarray(), expected.toarray())


def test_vectorize_scores_by_naive_bayes_log_count_ratio():
    source = data.from_arrays(generate_documents(0, "abc  "), [0, 1] * 20, "sentiment")
    is_present = text.vectorize(source, frozenset(), 2, "binary", False)
    model = MultinomialNB().fit(is_present.train.features, source.train.labels)
    ratios = np.abs(model.feature_log_prob_[1] - model.feature_log_prob_[0])
    actual = text.vectorize(source, frozenset(), 2, "nb", False).test.features.toarray()
    assert actual == pytest.approx(is_present.test.features.toarray() * ratios, rel=1e-5)


def test_count_ngrams_rejects_data_without_word_order():
    with pytest.raises(DataError, match="ngrams=2 requires word order"):
        text.count_ngrams(data.load_reviews_fallback(), 2)


def test_migrate_from_v1_keeps_whitespace_tokenizer_and_idf():
    stored = {"words": ["great", "greatloved"], "column": None, "scoring": "tfidf"}
    stored |= {"unit_length": False, "idf": [2.0, 3.0]}
    encoder = text.TextEncoder.from_json(text.migrate_from_v1(stored))
    assert encoder.encode(["great,loved"]).toarray().tolist() == [[0, 3]]
