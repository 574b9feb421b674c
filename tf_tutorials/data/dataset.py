"""`Dataset` and `Split`, the encoded data that a lesson trains on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tf_tutorials.data.encoders import ClassName, Encoder, Features, Json, Target
from tf_tutorials.data.tabular.schema import TableSchema
from tf_tutorials.errors import DataError


@dataclass(frozen=True, repr=False)
class Split:
    """Examples, one per row."""

    # Floats [rows, columns], pixels [rows, height, width, channels] or a SciPy CSR array.
    # Not typed as `Features`, since callers know from the encoder whether it is sparse.
    features: Any
    # Class indices [rows], or floats [rows, 1].
    targets: np.ndarray
    # Each example's index in the source.
    rows: np.ndarray

    @classmethod
    def from_arrays(cls, features: Features, targets: np.ndarray) -> Self:
        return cls(features, targets, np.arange(len(targets)))

    @property
    def labels(self) -> np.ndarray:
        """The targets of a classification data set: class indices."""
        return self.targets

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.features[index], self.targets[index], self.rows[index])

    def __repr__(self) -> str:
        return f"Split(features {list(self.features.shape)}, targets {list(self.targets.shape)})"


class Origin(NamedTuple):
    """The call that loads a data set again: a function of `tf_tutorials.data` and its arguments."""

    loader: str
    arguments: Json


@dataclass(frozen=True, repr=False)
class Dataset:
    """Splits of examples, with the encoder and the target definition that produced them."""

    name: str
    encoder: Encoder
    target: Target
    train: Split
    test: Split | None = None
    validation: Split | None = None
    is_fallback: bool = False
    # True for user-supplied data, for which the default hyperparameters were not tuned.
    is_custom: bool = False
    # The data set passed to the lesson, before word scoring or whitening.
    source: Self | None = None
    # How the source was read, if it is a custom table.
    schema: TableSchema | None = None
    # Not an `__init__` argument, so that `dataclasses.replace` clears it on a modified copy.
    origin: Origin | None = field(default=None, init=False)

    def with_origin(self, loader: str, **arguments: object) -> Self:
        """Return a copy that records the call that loaded it."""
        copy = replace(self)
        object.__setattr__(copy, "origin", Origin(loader, arguments))
        return copy

    @property
    def builtin_name(self) -> str | None:
        """The name, if this is an unmodified built-in data set or was prepared from one."""
        source = self.source or self
        return source.name if source.origin and not source.is_custom else None

    def get_encoder[E: Encoder](self, encoder_class: type[E]) -> E:
        """Return the encoder, typed as the `encoder_class` that the caller requires."""
        assert isinstance(self.encoder, encoder_class)
        return self.encoder

    @property
    def classes(self) -> list[ClassName]:
        """The class names in label order; empty for a regression."""
        return self.target.classes

    @property
    def feature_count(self) -> int:
        """The number of scalar features in one example."""
        return int(np.prod(self.train.features.shape[1:]))

    @property
    def splits(self) -> dict[str, Split]:
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in splits.items() if split is not None}

    @property
    def evaluation_split(self) -> tuple[str, Split]:
        """The name and split used for plots: test if present, else validation, else train."""
        return list(self.splits.items())[-1]

    def reencode(self, encoder: Encoder, transform: Callable[[Features], Features]) -> Self:
        """Return a copy that has `encoder`, with `transform` applied to each split's features."""
        splits: dict[str, Any] = {
            name: replace(split, features=transform(split.features))
            for name, split in self.splits.items()
        }
        return replace(self, encoder=encoder, **splits)

    def split_validation(self, fraction: float, seed: int) -> Self:
        """Return a copy with `fraction` of the training rows moved to the validation split."""
        if self.validation is not None:
            raise DataError(f"{self.name} already has a validation split; expected validation=0.")
        is_held_out = create_holdout_mask(self.train.targets, fraction, seed)
        if not is_held_out.any():
            raise DataError(
                f"validation={fraction:g} selects none of the {len(is_held_out)} training rows."
            )
        return replace(self, train=self.train[~is_held_out], validation=self.train[is_held_out])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in self.splits.items())
        return f"Dataset({self.name}: {sizes}; features: {self.feature_count:,})"


def create_holdout_mask(targets: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return a random mask of `fraction` of the rows, stratified and never covering a class."""
    rng = np.random.default_rng(seed)
    groups = targets if targets.ndim == 1 else np.zeros(len(targets), int)
    is_held_out = np.zeros(len(targets), bool)
    for group in np.unique(groups):
        indices = np.flatnonzero(groups == group)
        is_held_out[
            rng.permutation(indices)[: min(round(fraction * len(indices)), len(indices) - 1)]
        ] = True
    return is_held_out
