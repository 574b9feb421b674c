"""Black-box variational inference with the reparameterization trick (Kingma and Welling, 2014).

The posterior is approximated by q, a Gaussian with independent dimensions, chosen to maximize
the evidence lower bound: ELBO = E_q[log p] + entropy(q). A draw is written as mean + sd × noise,
which is differentiable with respect to the mean and the sd.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_tutorials.configs import POSITIVE, validate_settings
from tf_tutorials.console import print_notice
from tf_tutorials.errors import ConfigError, Diverged
from tf_tutorials.inference.density import LogDensity, validate_start
from tf_tutorials.training import Adam, Metrics, devices
from tf_tutorials.training.loop import CompiledLoop
from tf_tutorials.training.progress import advance_progress_bar, create_progress_bar
from tf_tutorials.training.protocols import StepOutputs

# The convergence threshold for the ELBO's gradient, per sd. For a Gaussian posterior, it is the
# gradient at a mean that is 0.5 sd from the optimum.
MAX_SCALED_GRADIENT = 0.5


class MeanField(NamedTuple):
    mean: np.ndarray  # [dimensions]
    sd: np.ndarray  # [dimensions]
    elbo: float  # The mean estimate over the last tenth of the steps.
    trace: np.ndarray  # The ELBO's estimate at each step.
    converged: bool

    def sample(self, draws: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Return independent draws from the approximation, `[dimensions, draws]`."""
        noise = np.random.default_rng(seed).standard_normal((len(self.mean), draws))
        return (self.mean[:, None] + self.sd[:, None] * noise).astype(self.mean.dtype)


def estimate_elbo(
    log_density: LogDensity, mean: tf.Tensor, log_sd: tf.Tensor, noise: tf.Tensor
) -> tf.Tensor:
    """Return a Monte Carlo estimate from `noise`, `[dimensions, draws]`. The entropy is exact."""
    draws = mean[:, None] + tf.exp(log_sd)[:, None] * noise
    entropy = tf.reduce_sum(log_sd + 0.5 * np.log(2 * np.pi * np.e).item())
    return tf.reduce_mean(log_density(draws)) + entropy


def fit(
    log_density: LogDensity,
    start: ArrayLike,
    *,
    steps: int = 5000,
    learning_rate: float = 0.02,
    draws: int = 16,
    start_sd: float = 0.1,
    seed: int | np.random.Generator = 0,
    eager: bool = False,
) -> MeanField:
    """Maximize the ELBO with Adam from the mean `start`, `[dimensions]`, with `draws` per step.

    `learning_rate` decays linearly to zero, which averages out the noise of the estimates. A
    notice is printed if the final gradient exceeds MAX_SCALED_GRADIENT.
    """
    validate_settings(int, POSITIVE, steps=steps, draws=draws)
    validate_settings(float, POSITIVE, learning_rate=learning_rate, start_sd=start_sd)
    if np.shape(start)[1:] not in [(), (1,)]:
        raise ConfigError(f"start must have shape [dimensions]; got {list(np.shape(start))}.")
    start = validate_start(log_density, np.reshape(start, (-1, 1)))[:, 0]
    mean, log_sd = tf.Variable(start), tf.Variable(np.full_like(start, np.log(start_sd)))
    optimizer = Adam(lambda step: learning_rate * (1 - tf.cast(step, tf.float32) / steps))
    optimizer.build([mean, log_sd])
    gradient_average = tf.Variable(
        np.zeros((2, len(start)), start.dtype)
    )  # Exponentially weighted.

    def train_step(noise: tf.Tensor) -> Metrics:
        with tf.GradientTape() as tape:
            loss = -estimate_elbo(log_density, mean, log_sd, noise)
        gradients = tape.gradient(loss, [mean, log_sd])
        optimizer.apply_gradients(zip(gradients, [mean, log_sd], strict=True))
        scaled_gradients = tf.stack([gradients[0] * tf.exp(log_sd), gradients[1]])
        gradient_average.assign_add(min(1.0, 20 / steps) * (scaled_gradients - gradient_average))
        return {"loss": loss}

    rng, noise_spec = np.random.default_rng(seed), tf.TensorSpec([len(start), draws], mean.dtype)

    def sample_noise(step_count: int) -> tuple[np.ndarray]:
        return (rng.standard_normal((step_count, *noise_spec.shape), start.dtype),)

    loop = CompiledLoop(train_step, [noise_spec], devices.select_inference_mode(eager))
    with create_progress_bar(steps, "vi") as bar:

        def show_progress(outputs: StepOutputs) -> None:
            advance_progress_bar(bar, len(outputs["loss"]), f"ELBO {-outputs['loss'][-1]:.4g}")

        trace = -loop.run_steps(steps, sample_noise, show_progress)["loss"]
    if (is_non_finite := ~np.isfinite(trace)).any():
        raise Diverged(
            f"The ELBO is not finite at step {is_non_finite.argmax()}. log_density must be finite "
            "everywhere, so transform any bounded parameter; otherwise use a learning rate below "
            f"{learning_rate:g}."
        )
    max_gradient = np.abs(gradient_average.numpy()).max()
    if not (converged := bool(max_gradient <= MAX_SCALED_GRADIENT)):
        print_notice(
            f"Variational inference has not converged: the ELBO's gradient is {max_gradient:.3g} "
            f"per sd, above {MAX_SCALED_GRADIENT}. Increase the steps or the learning rate."
        )
    final_elbo = float(trace[-max(1, steps // 10) :].mean(dtype=np.float64))
    return MeanField(mean.numpy(), np.exp(log_sd.numpy()), final_elbo, trace, converged)
