"""Encoding documents as a sparse bag of words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tf_tutorials.console import print_notice
from tf_tutorials.data.dataset import Dataset, Split
from tf_tutorials.data.encoders import Json
from tf_tutorials.errors import DataError

NEGATION_PATTERN = re.compile(
    "no|not|nor|never|none|nobody|noone|nothing|nowhere|neither|without|cannot|cant|couldnt|hasnt"
)
_BLOCK_CHARACTERS = 2**21  # Characters tokenized per block, which bounds memory use.
_STORED_FIELDS = "words", "scoring", "unit_length", "weights", "tokenizer", "ngrams"
_SYMBOLS = r"\p{So}\x{1F300}-\x{1FAFF}"  # The range covers emoji newer than RE2's tables.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNICODE_REPLACEMENTS = (
    # Apostrophes, soft hyphens, joiners, variation selectors and skin tones do not end a word.
    (r"['’\xAD\x{200C}\x{200D}\x{FE00}-\x{FE0F}\x{1F3FB}-\x{1F3FF}]", ""),
    (rf"<br/?>|[^\pL\pM\pN{_SYMBOLS}]+", " "),
    # A flag, an emoji, a run of Katakana, or a character of an unspaced script is a word.
    (
        rf"[\x{{1F1E6}}-\x{{1F1FF}}]{{2}}|[\p{{Katakana}}ー]+|[{_SYMBOLS}{_UNSPACED_SCRIPTS}]\pM*",
        r" \0 ",
    ),
)


def load_english_stop_words() -> frozenset[str]:
    """Return scikit-learn's stop words, without the negations."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(word for word in ENGLISH_STOP_WORDS if not NEGATION_PATTERN.fullmatch(word))


def convert_to_documents(cells: Iterable[object]) -> list[str]:
    """Return `cells` as strings, with "" for a missing value."""
    return pd.Series(list(cells), dtype=object).fillna("").map(str).tolist()


def _clean_tokens(tokens: pa.Array) -> pa.Array:
    """Return each token without punctuation if that leaves two or more letters, or else ""."""
    cleaned = pc.replace_substring_regex(tokens, r"[\pP\pS]", "")
    return pc.if_else(pc.match_substring_regex(cleaned, r"^\pL[\pL\pM]+$"), cleaned, "")


def _separate_words(tokens: pa.Array) -> pa.Array:
    """Return each token with spaces between its words, and without anything else."""
    for pattern, replacement in _UNICODE_REPLACEMENTS:
        tokens = pc.replace_substring_regex(tokens, pattern, replacement)
    return tokens


# Each splits documents into tokens, then rewrites those as words. "whitespace" is the original
# notebook's cleaning, which its published vocabulary depends on.
_TOKENIZERS = {
    "whitespace": (pc.utf8_split_whitespace, _clean_tokens),
    "unicode": (pc.ascii_split_whitespace, _separate_words),
}


def count_words(
    documents: Sequence[str], tokenizer: str = "whitespace", ngrams: int = 1
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return counts [documents, terms], and the sorted terms: runs of 1 to `ngrams` words."""
    boundaries = 1 + np.flatnonzero(
        np.diff(np.cumsum(list(map(len, documents))) // _BLOCK_CHARACTERS)
    )
    chunks = [documents[start:end] for start, end in pairwise([0, *boundaries, len(documents)])]
    with ThreadPoolExecutor(pa.cpu_count()) as executor:  # Arrow releases the GIL.
        blocks = list(executor.map(lambda chunk: _count_terms(chunk, tokenizer, ngrams), chunks))
    block_terms = pa.concat_arrays([terms for _, terms in blocks])
    terms = pc.unique(block_terms).sort()
    columns = pc.index_in(block_terms, terms).to_numpy()
    counts = sparse.block_diag([counts for counts, _ in blocks], format="csr")
    return _remap_columns(counts, columns, len(terms)), terms.to_numpy(zero_copy_only=False)


def _index_tokens(token_lists: pa.Array) -> tuple[sparse.csr_array, pa.Array]:
    """Return [lists, distinct tokens], with a row's entries in list order, and those tokens."""
    tokens = token_lists.flatten().dictionary_encode()
    indices, offsets = tokens.indices.to_numpy(), token_lists.offsets.to_numpy()
    entries = np.ones(len(tokens), np.float32), indices, offsets
    return sparse.csr_array(entries, (len(token_lists), len(tokens.dictionary))), tokens.dictionary


def _count_terms(
    documents: Sequence[str], tokenizer: str, ngrams: int
) -> tuple[sparse.csr_array, pa.Array]:
    # Scraped reviews, such as IMDB's, contain HTML line breaks.
    texts = [unicodedata.normalize("NFC", text).replace("<br />", " ") for text in documents]
    split_documents, rewrite_tokens = _TOKENIZERS[tokenizer]
    document_tokens, tokens = _index_tokens(split_documents(pa.array(texts, pa.large_string())))
    # Regular expressions are slow, so they see each distinct token once, unless it is plain.
    tokens = pc.ascii_trim(pc.utf8_lower(tokens), "!\"'(),.:;?")
    needs_regex = pc.or_(pc.invert(pc.ascii_is_alpha(tokens)), pc.less(pc.binary_length(tokens), 2))
    tokens = pc.replace_with_mask(tokens, needs_regex, rewrite_tokens(tokens.filter(needs_regex)))
    token_words, words = _index_tokens(pc.ascii_split_whitespace(tokens))
    is_word = pc.not_equal(words, "")
    token_words, words = token_words[:, np.flatnonzero(is_word)], words.filter(is_word)
    counts, terms = [document_tokens @ token_words], [words]
    if ngrams > 1:
        occurrences = token_words[document_tokens.indices]
        rows = np.repeat(range(len(texts)), np.diff(occurrences.indptr[document_tokens.indptr]))
        sequence, separator = words.take(occurrences.indices), pa.scalar(" ", words.type)
        for length in range(2, min(ngrams, len(rows)) + 1):
            starts = np.flatnonzero(rows[: 1 - length] == rows[length - 1 :])
            parts = [sequence.take(starts + offset) for offset in range(length)]
            joined = pc.binary_join_element_wise(*parts, separator).dictionary_encode()
            entries = np.ones(len(starts), np.float32), (rows[starts], joined.indices.to_numpy())
            counts.append(sparse.csr_array(entries, (len(texts), len(joined.dictionary))))
            terms.append(joined.dictionary)
    return sparse.hstack(counts, format="csr"), pa.concat_arrays(terms)


def _remap_columns(
    counts: sparse.csr_array, columns: np.ndarray, column_count: int
) -> sparse.csr_array:
    """Return `counts` with column i added to column `columns[i]`, or dropped if that is -1."""
    kept_indices = np.flatnonzero(columns >= 0)
    entries = np.ones(len(kept_indices), np.float32), (kept_indices, columns[kept_indices])
    return sparse.csr_array(counts @ sparse.csr_array(entries, shape=(len(columns), column_count)))


@dataclass(frozen=True)
class TextEncoder:
    """A vocabulary and its scoring method."""

    kind: ClassVar = "text"

    words: list[str]
    scoring: str = "count"
    unit_length: bool = False
    weights: list[float] = field(default_factory=list)  # Of each word, for "tfidf" and "nb".
    tokenizer: str = "whitespace"
    ngrams: int = 1
    # What `words` were counted from, indexed by `Split.rows`, until `vectorize`. Never stored.
    documents: Sequence[str] = field(default=(), repr=False, compare=False)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(**{key: stored[key] for key in _STORED_FIELDS})

    def to_json(self) -> Json:
        return {key: getattr(self, key) for key in _STORED_FIELDS}

    def score_counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return `counts` scored by `scoring`: "nb", or a mode of Keras's legacy Tokenizer."""
        from sklearn.preprocessing import normalize  # Slow to import; tables do not need it.

        scores = counts.astype(np.float32).sorted_indices()  # Makes summation order deterministic.
        if self.scoring == "binary":
            scores.data[:] = 1
        elif self.scoring == "freq":
            scores = normalize(scores, "l1", copy=False)
        elif self.scoring == "tfidf":
            scores.data[:] = (1 + np.log(scores.data)) * np.array(self.weights)[scores.indices]
        elif self.scoring == "nb":
            scores.data[:] = np.array(self.weights)[scores.indices]
        return normalize(scores, "l2", copy=False) if self.unit_length else scores

    def encode(self, documents: Sequence[str]) -> sparse.csr_array:
        counts, words = count_words(documents, self.tokenizer, self.ngrams)
        word_indices = {word: column for column, word in enumerate(self.words)}
        columns = np.array([word_indices.get(word, -1) for word in words], int)
        counts = _remap_columns(counts, columns, len(self.words))
        if len(empty_rows := np.flatnonzero(counts.sum(axis=1) == 0)):
            print_notice(
                f"{len(empty_rows):,} text(s) have no word in the vocabulary, so their "
                f"predictions are uninformative. The first is text {empty_rows[0] + 1}."
            )
        return self.score_counts(counts)


def vectorize(
    data: Dataset, stop_words: frozenset[str], min_count: int, scoring: str, unit_length: bool
) -> Dataset:
    """Return `data` with word counts as scores, over a vocabulary fitted on the training split."""
    counts, words = data.train.features, data.get_encoder(TextEncoder).words
    frequent_indices = np.flatnonzero(counts.sum(axis=0) >= min_count)
    kept_indices = np.array(
        [column for column in frequent_indices if words[column] not in stop_words], int
    )
    if not len(kept_indices):
        raise DataError(
            f"The vocabulary is empty: the training documents have no word, other than stop words, "
            f"with at least {min_count} occurrences. Add documents, or lower --min-count."
        )
    encoder = replace(
        data.get_encoder(TextEncoder),
        words=[words[column] for column in kept_indices],
        scoring=scoring,
        unit_length=unit_length,
        weights=_compute_weights(data.train, kept_indices, scoring),
        documents=(),
    )
    return data.reencode(encoder, lambda counts: encoder.score_counts(counts[:, kept_indices]))


def _compute_weights(train: Split, columns: np.ndarray, scoring: str) -> list[float]:
    """Return the inverse document frequencies, or naive Bayes's largest log-count ratios."""
    if scoring not in ("tfidf", "nb"):
        return []
    is_present = train.features[:, columns] > 0
    if scoring == "tfidf":
        return np.log1p(len(train) / (1 + is_present.sum(axis=0))).tolist()
    # Wang and Manning (2012), "Baselines and Bigrams", with add-one smoothing.
    counts = np.array([1 + is_present[train.labels == c].sum(0) for c in np.unique(train.labels)])
    return np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0).tolist()


def count_ngrams(data: Dataset, ngrams: int) -> Dataset:
    """Return `data`, which has word counts, with counts of every run of 1 to `ngrams` words."""
    if (encoder := data.get_encoder(TextEncoder)).ngrams == ngrams:
        return data
    if not encoder.documents:
        raise DataError(
            f"ngrams={ngrams} requires word order, but {data.name} has only word counts. Download "
            "the reviews with `tf-tutorials data --fetch`, or pass texts with --data."
        )
    counts, terms = count_words(encoder.documents, encoder.tokenizer, ngrams)
    splits: dict[str, Any] = {
        name: replace(split, features=counts[split.rows]) for name, split in data.splits.items()
    }
    return replace(data, encoder=replace(encoder, words=list(terms), ngrams=ngrams), **splits)


def migrate_from_v1(stored: Json) -> Json:
    """Return the version 2 form of an encoder that was stored in format version 1."""
    return stored | {"weights": stored["idf"], "tokenizer": "whitespace", "ngrams": 1}
