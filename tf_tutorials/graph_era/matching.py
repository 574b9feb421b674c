"""Pairs TF1 variables with a port's: by `variable_map`, by name, then by shape and order."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.variables import PortVariable, unwrap_variable

type VariableMap = Mapping[str, object]  # From a TF1 name to a variable, or to None to skip it.

# These distinguish the vectors of a layer and its batch normalization, which have one shape.
_ROLE_PATTERNS = {
    "bias": r"b|bias(es)?",
    "gamma": r"gamma|scale",
    "beta": r"beta|offset|shift",
    "mean": r"(moving|running|pop)_?mean",
    "variance": r"(moving|running|pop)_?var(iance)?",
}


class Source(NamedTuple):
    """A TF1 variable."""

    name: str
    shape: tuple[int, ...]
    is_float: bool
    trainable: bool | None  # None if unknown.
    required: bool


class Matching(NamedTuple):
    pairs: dict[str, PortVariable]
    by_order: list[str]  # The TF1 variables that only creation order told apart.
    skipped: list[str]  # Those that `variable_map` maps to None.


def match_variables(
    sources: Sequence[Source],
    targets: Sequence[PortVariable],
    variable_map: VariableMap | None,
    is_required: Callable[[PortVariable], bool],
    in_creation_order: bool = True,
) -> Matching:
    """Match every required source and target, or raise a ConfigError that lists the candidates.

    Without `in_creation_order`, only names that differ in nothing but numbers have an order.
    """
    if not in_creation_order:
        sources = sorted(sources, key=lambda source: _compute_natural_sort_key(source.name))
    matcher = _Matcher(sources, targets, in_creation_order)
    matcher.apply_variable_map(variable_map or {})
    matcher.match_by_name()
    matcher.match_by_order(lambda source: _get_role([source.name]), lambda t: _get_role(t.names))
    matcher.match_by_order(lambda source: source.trainable, lambda target: target.trainable)
    matcher.match_by_order(lambda source: True, lambda target: True)
    matcher.reject_unmatched(is_required)
    pairs = {each.name: matcher.pairs[each.name] for each in sources if each.name in matcher.pairs}
    return Matching(pairs, matcher.by_order, matcher.skipped)


class _Matcher:
    """`sources` and `targets` hold the variables that are still unmatched."""

    def __init__(
        self, sources: Sequence[Source], targets: Sequence[PortVariable], in_creation_order: bool
    ) -> None:
        self.sources = {source.name: source for source in sources}
        self.targets = dict.fromkeys(targets)
        self.in_creation_order = in_creation_order
        self.pairs: dict[str, PortVariable] = {}
        self.by_order: list[str] = []
        self.skipped: list[str] = []

    def add_pair(self, name: str, target: PortVariable) -> None:
        self.pairs[name] = target
        del self.sources[name], self.targets[target]

    def apply_variable_map(self, variable_map: VariableMap) -> None:
        targets = {id(target.variable): target for target in self.targets}
        for key, variable in variable_map.items():
            name = getattr(key, "name", key).removesuffix(":0")
            if name not in self.sources:
                raise ConfigError(
                    f"variable_map names {name!r}, which is not one of the TF1 model's variables: "
                    f"{format_names(self.sources, 20)}."
                )
            if variable is None:
                self.skipped.append(self.sources.pop(name).name)
                continue
            target = targets.pop(id(unwrap_variable(variable)), None)
            if target is None:
                raise ConfigError(
                    f"variable_map[{name!r}] is not a variable of model, or is mapped twice."
                )
            if _get_type(target) != _get_type(self.sources[name]):
                raise ConfigError(
                    f"variable_map pairs {_describe(self.sources[name])} with {_describe(target)}, "
                    "whose shape or dtype differs."
                )
            self.add_pair(name, target)

    def match_by_name(self) -> None:
        by_suffix: dict[tuple[str, Hashable], dict[PortVariable, None]] = {}
        for target in self.targets:
            for parts in (name.split("/") for name in target.names if name != "Variable"):
                for start in range(len(parts)):
                    suffix = "/".join(parts[start:])
                    by_suffix.setdefault((suffix, _get_type(target)), {})[target] = None
        found = {}
        for name, source in self.sources.items():
            if len(candidates := by_suffix.get((name, _get_type(source)), {})) == 1:
                found[name] = next(iter(candidates))
        uses = Counter(found.values())
        found = {name: target for name, target in found.items() if uses[target] == 1}
        # Keras numbers its layers across the process, so its dense_1 may be TF1's dense. Trust a
        # name only if all those that differ from it in such suffixes have a match too.
        untrusted = {re.sub(r"_\d+", "", name) for name in self.sources.keys() - found.keys()}
        for name, target in found.items():
            if re.sub(r"_\d+", "", name) not in untrusted:
                self.add_pair(name, target)

    def match_by_order(
        self,
        get_source_key: Callable[[Source], Hashable],
        get_target_key: Callable[[PortVariable], Hashable],
    ) -> None:
        """Pair the variables of one shape and one key, if there are equally many on each side."""
        groups: dict[Hashable, tuple[list[Source], list[PortVariable]]] = {}
        for source in self.sources.values():
            if (key := get_source_key(source)) is not None:
                groups.setdefault((_get_type(source), key), ([], []))[0].append(source)
        for target in self.targets:
            groups.setdefault((_get_type(target), get_target_key(target)), ([], []))[1].append(
                target
            )
        for sources, targets in groups.values():
            if len(sources) != len(targets):
                sources = [source for source in sources if source.required]
            stems = {re.sub(r"_?\d+", "", source.name) for source in sources}
            if len(sources) != len(targets) or not (self.in_creation_order or len(stems) == 1):
                continue
            pairs = list(zip(sources, targets, strict=True))
            if not any(_have_conflicting_roles(*pair) for pair in pairs):
                for source, target in pairs:
                    self.add_pair(source.name, target)
                if len(pairs) > 1:
                    self.by_order += [source.name for source in sources]

    def reject_unmatched(self, is_required: Callable[[PortVariable], bool]) -> None:
        sources, targets = list(self.sources.values()), list(self.targets)
        lines = [
            f"  TF1's {_describe(source)}: {_describe_candidates(source, targets)}"
            for source in sources
            if source.required
        ] + [
            f"  the port's {_describe(target)}: {_describe_candidates(target, sources)}"
            for target in targets
            if is_required(target)
        ]
        if lines:
            lines[20:] = [f"  and {len(lines) - 20:,} more"] if len(lines) > 20 else []
            raise ConfigError(
                "\n".join(["These variables are unmatched or ambiguous:", *lines])
                + "\nPass variable_map={TF1 name: variable}. A value of None skips a TF1 variable."
            )


def _get_type(variable: Source | PortVariable) -> tuple[tuple[int, ...], bool]:
    if isinstance(variable, Source):
        return variable.shape, variable.is_float
    return tuple(variable.variable.shape), variable.variable.dtype.is_floating


def _get_role(names: Iterable[str]) -> str | None:
    for name in names:
        for role, pattern in _ROLE_PATTERNS.items():
            if re.search(rf"(^|/)({pattern})_?\d*$", name, re.IGNORECASE):
                return role
    return None


def _have_conflicting_roles(source: Source, target: PortVariable) -> bool:
    roles = {_get_role([source.name]), _get_role(target.names)}
    return len(roles - {None}) == 2 and roles != {"bias", "beta"}


def _compute_natural_sort_key(name: str) -> list[tuple[str, int]]:
    """Order dense/kernel, dense_2/kernel and dense_10/kernel as TF1 created them."""
    parts = [re.split(r"_?(\d+)", part, maxsplit=1) for part in name.split("/")]
    return [(part[0], int(part[1]) if len(part) > 1 else -1) for part in parts]


def _describe(variable: Source | PortVariable) -> str:
    return f"{variable.name!r} {list(_get_type(variable)[0])}"


def _describe_candidates(
    variable: Source | PortVariable, others: Sequence[Source | PortVariable]
) -> str:
    if candidates := [each.name for each in others if _get_type(each) == _get_type(variable)]:
        return f"the candidates are {format_names(candidates)}"
    remaining = ", ".join(map(_describe, others[:8]))
    return "no candidate has this shape" + (f" among {remaining}" if others else "")
