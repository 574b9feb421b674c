"""Expected failures. The command prints each as one message, without a traceback."""


class TutorialError(Exception):
    """An expected failure, whose message names the cause."""


class ConfigError(TutorialError, ValueError):
    """An invalid setting, model, loss or optimizer."""


class DataError(TutorialError):
    """Data that is missing, corrupt, or of the wrong kind for the lesson."""


class Diverged(TutorialError):
    """The loss or a weight grew without bound."""


class NotConverged(TutorialError):
    """A sampler spent its budget without converging."""
