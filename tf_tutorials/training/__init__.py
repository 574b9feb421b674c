"""What the lessons' training programs share: batches, the inner loop, optimizers and scoring."""

from tf_tutorials.training.adapters import adapt_components
from tf_tutorials.training.epochs import EpochLoop
from tf_tutorials.training.evaluation import (
    compute_accuracy,
    compute_outputs,
    compute_predictions,
    evaluate_model,
)
from tf_tutorials.training.models import get_trainable_variables, sample_variables
from tf_tutorials.training.optimizers import SGD, Adam
from tf_tutorials.training.preparation import prepare_data
from tf_tutorials.training.protocols import LossFn, Metrics, Model, Optimizer, Schedule

__all__ = [
    "SGD",
    "Adam",
    "EpochLoop",
    "LossFn",
    "Metrics",
    "Model",
    "Optimizer",
    "Schedule",
    "adapt_components",
    "compute_accuracy",
    "compute_outputs",
    "compute_predictions",
    "evaluate_model",
    "get_trainable_variables",
    "prepare_data",
    "sample_variables",
]
