"""A linear model's parameters in the units of its source table."""

import tensorflow as tf

from tf_tutorials.data import Dataset, TableEncoder
from tf_tutorials.runs.result import MetricValue


def unscale_parameters(
    data: Dataset, weights: tf.Variable, bias: tf.Variable
) -> dict[str, MetricValue]:
    """Return `weight` (keyed by feature, if there are several) and `bias`."""
    encoder = data.get_encoder(TableEncoder)
    means, scales = encoder.means_and_scales
    coefficients = encoder.unwhiten_weights(weights)[:, 0] * data.target.scale / scales
    by_name = dict(zip(encoder.feature_names, coefficients.tolist(), strict=True))
    return {
        "weight": by_name if len(coefficients) > 1 else float(coefficients[0]),
        "bias": float(data.target.unscale(bias)[0] - coefficients @ means),
    }
