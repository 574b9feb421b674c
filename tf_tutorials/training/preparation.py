"""From a config, and optionally a data set, to the pair that a lesson trains on."""

from collections.abc import Callable
from dataclasses import replace

from tf_tutorials import configs
from tf_tutorials.data import Dataset, builtin, text
from tf_tutorials.errors import ConfigError, DataError
from tf_tutorials.training.hyperparameters import Derivation, apply_settings


def prepare_data[C: configs.Config](
    config: C,
    data: Dataset | None,
    load_data: Callable[[C], Dataset],
    derive_settings: Callable[[C, Dataset], Derivation] | None = None,
    *,
    derive_for_fallback: bool = False,
    encode: Callable[[C, Dataset], Dataset] | None = None,
) -> tuple[C, Dataset]:
    """Return the config and data to train with. `load_data` is called if `data` is None.

    Validation rows are held out first, so that `encode` and `derive_settings` see training rows
    alone. Settings are derived for custom data, except under the `original` preset.
    """
    data = load_data(config) if data is None else data
    _validate_dataset(config, data)
    data = source = data.source or data
    if config.validation:
        data = data.split_validation(config.validation, config.seed)
    if encode:
        data = encode(config, data)
    needs_settings = data.is_custom and config.preset != "original"
    if derive_settings and (needs_settings or (derive_for_fallback and data.is_fallback)):
        settings, data = derive_settings(config, data)
        config = apply_settings(config, data, settings)
    return config, replace(data, source=source)


def vectorize_documents(config: configs.Sentiment, data: Dataset) -> Dataset:
    """Return word counts as the scores that `config` selects."""
    if config.stop_words == "nltk":
        stop_words = builtin.load_nltk_stop_words(config.offline)
    elif config.stop_words == "english":
        stop_words = text.load_english_stop_words()
    else:
        stop_words = frozenset()
    data = text.count_ngrams(data, config.ngrams)
    return text.vectorize(data, stop_words, config.min_count, config.scoring, config.unit_length)


def _validate_dataset(config: configs.Config, data: Dataset) -> None:
    lesson = config.lesson
    if not isinstance(data, Dataset):
        raise ConfigError(
            f"data must be a Dataset; got a {type(data).__name__}. Create one with "
            f"tf_tutorials.data.load(source, {lesson!r})."
        )
    if (kind := data.encoder.kind) not in config.input_kinds:
        expected = " or ".join(config.input_kinds)
        raise DataError(f"{lesson} takes {expected} data, and {data.name} is {kind} data.")
    if (config.task == "regression") == bool(data.classes):
        expected, actual = ("numbers", "classes") if data.classes else ("classes", "numbers")
        raise DataError(
            f"{lesson} predicts {expected}, and the targets of {data.name} are {actual}."
        )
