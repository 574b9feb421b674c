"""Gradient descent and Adam, as their papers define them. Both work with `tf.train.Checkpoint`."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import tensorflow as tf

from tf_tutorials.errors import ConfigError
from tf_tutorials.training.protocols import Gradient, Schedule

_MIN_FUSED_SIZE = 100_000  # Elements from which Adam's update is one fused operation.


def _create_zeros_like(variable: tf.Variable) -> tf.Variable:
    zeros = np.zeros(variable.shape, tf.as_dtype(variable.dtype).as_numpy_dtype)
    return tf.Variable(zeros, trainable=False)


class _VariableIndex:
    """Maps variables to positions. Opaque to `tf.Module`, which would checkpoint a list of them."""

    def __init__(self, variables: Sequence[tf.Variable]) -> None:
        self._variables = list(variables)  # Referenced, so that their ids are not reused.
        self._indices = {id(variable): index for index, variable in enumerate(variables)}

    def get_index(self, variable: tf.Variable) -> int:
        if id(variable) not in self._indices:
            raise ConfigError("This optimizer holds another model's state: create a new one.")
        return self._indices[id(variable)]


class BaseOptimizer[Slot](tf.Module):
    """Counts the steps, and holds a slot of state for each variable.

    `learning_rate` is a number, or a function of the step count.
    """

    def __init__(self, learning_rate: float | Schedule) -> None:
        super().__init__()
        self._schedule = learning_rate
        self.iterations = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.built = False

    @property
    def learning_rate(self) -> float | tf.Tensor:
        """The learning rate of the next update."""
        if not callable(self._schedule):
            return float(self._schedule)
        try:
            return self._schedule(self.iterations)
        except tf.errors.OperatorNotAllowedInGraphError:
            # AutoGraph does not reach a property, so a Python `if` needs its own tf.function.
            return tf.function(self._schedule)(self.iterations)

    def build(self, variables: Sequence[tf.Variable]) -> None:
        """Create the slots. A checkpoint that was restored earlier fills them in this order."""
        with tf.init_scope():  # The first update may be inside a tf.function.
            self.slots = [self._create_slot(variable) for variable in variables]
        self._index = _VariableIndex(variables)
        self.built = True

    def get_slot(self, variable: tf.Variable) -> Slot:
        return self.slots[self._index.get_index(variable)]

    @tf.autograph.experimental.do_not_convert
    def apply_gradients(
        self, gradients_and_variables: Iterable[tuple[Gradient, tf.Variable]]
    ) -> None:
        """Take one step."""
        pairs = list(gradients_and_variables)
        if all(gradient is None for gradient, _ in pairs):
            raise ValueError("Every gradient is None: the loss depends on none of the variables.")
        if not self.built:
            self.build([variable for _, variable in pairs])
        slots = [self.get_slot(variable) for _, variable in pairs]
        learning_rate = self.learning_rate
        # tf.cast would round a Python float to float32 before converting it to float64.
        convert = tf.cast if tf.is_tensor(learning_rate) else tf.constant
        self.iterations.assign_add(1)
        for (gradient, variable), slot in zip(pairs, slots, strict=True):
            if gradient is not None:
                self._update(variable, gradient, convert(learning_rate, gradient.dtype), slot)
                if variable.constraint:
                    variable.assign(variable.constraint(variable))

    def _create_slot(self, variable: tf.Variable) -> Slot:
        raise NotImplementedError

    def _update(
        self, variable: tf.Variable, gradient: Gradient, learning_rate: tf.Tensor, slot: Slot
    ) -> None:
        raise NotImplementedError


class SGD(BaseOptimizer[tf.Variable | None]):
    """Gradient descent, with optional momentum. `nesterov` is TF1's `use_nesterov`."""

    def __init__(
        self, learning_rate: float | Schedule, momentum: float = 0.0, *, nesterov: bool = False
    ) -> None:
        super().__init__(learning_rate)
        self.momentum, self.nesterov = momentum, nesterov

    def _create_slot(self, variable: tf.Variable) -> tf.Variable | None:
        return _create_zeros_like(variable) if self.momentum else None

    def _update(
        self,
        variable: tf.Variable,
        gradient: Gradient,
        learning_rate: tf.Tensor,
        slot: tf.Variable | None,
    ) -> None:
        direction = tf.convert_to_tensor(gradient)
        if slot is not None:
            slot.assign(velocity := direction + self.momentum * slot)
            direction = direction + self.momentum * velocity if self.nesterov else velocity
        variable.assign_sub(learning_rate * direction)


class MovingAverage(tf.Module):
    """An exponential moving average, stored as `value * scale`.

    Rows that are absent from a sparse gradient must still decay. Decaying the scalar `scale`
    gives the dense result without reading them.
    """

    def __init__(self, variable: tf.Variable, decay: float) -> None:
        super().__init__()
        self.decay, self.value = decay, _create_zeros_like(variable)
        self.scale = tf.Variable(1, trainable=False, dtype=self.value.dtype)
        self.is_scaled = False  # Whether `add_rows` has been called, so `scale` may differ from 1.
        self.min_scale = 1e-6  # Below it, `scale` is folded into `value`, which could overflow.

    def add_dense(self, sample: tf.Tensor) -> None:
        self.value.assign(self.decay * self.value + (1 - self.decay) / self.scale * sample)

    def add_rows(self, sample: tf.Tensor, rows: tf.Tensor) -> None:
        self.is_scaled = True
        scale = self.decay * self.scale
        should_fold = scale < self.min_scale
        folded_rows = tf.range(tf.where(should_fold, self.value.shape[0], 0))
        self.value.scatter_mul(tf.IndexedSlices(scale, folded_rows))
        self.scale.assign(scale := tf.where(should_fold, tf.ones_like(scale), scale))
        # Gathering, adding and scattering is three times faster than `scatter_add`.
        updated = tf.gather(self.value, rows) + (1 - self.decay) / scale * sample
        self.value.scatter_update(tf.IndexedSlices(updated, rows))

    def correct_bias(self, step_count: tf.Tensor) -> tf.Tensor:
        """Return the average without its bias towards the initial value of zero."""
        return self.value * (self.scale / (1 - self.decay**step_count))


type _Moments = tuple[MovingAverage, MovingAverage]


class Adam(BaseOptimizer[_Moments]):
    """Algorithm 1 of Kingma and Ba (2015), which PyTorch and autograd follow.

    Keras and TF1 add epsilon before the bias correction, which shrinks their early steps.
    """

    def __init__(
        self,
        learning_rate: float | Schedule,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(learning_rate)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _create_slot(self, variable: tf.Variable) -> _Moments:
        return MovingAverage(variable, self.beta1), MovingAverage(variable, self.beta2)

    def _update(
        self, variable: tf.Variable, gradient: Gradient, learning_rate: tf.Tensor, slot: _Moments
    ) -> None:
        first_moment, second_moment = slot

        def update_variable(learning_rate: tf.Tensor, step_count: tf.Tensor) -> None:
            denominator = tf.sqrt(second_moment.correct_bias(step_count)) + self.epsilon
            variable.assign_sub(learning_rate * first_moment.correct_bias(step_count) / denominator)

        arguments = learning_rate, tf.cast(self.iterations, learning_rate.dtype)
        if isinstance(gradient, tf.IndexedSlices):
            rows, segment_ids = tf.unique(gradient.indices)
            sums = tf.math.unsorted_segment_sum(gradient.values, segment_ids, tf.size(rows))
            first_moment.add_rows(sums, rows)
            second_moment.add_rows(tf.square(sums), rows)
            _call_fused(update_variable, *arguments)
        elif np.prod(variable.shape) < _MIN_FUSED_SIZE or first_moment.is_scaled:
            first_moment.add_dense(gradient)
            second_moment.add_dense(tf.square(gradient))
            update_variable(*arguments)
        else:
            self._apply_adam_kernel(variable, gradient, slot, *arguments)

    def _apply_adam_kernel(
        self,
        variable: tf.Variable,
        gradient: tf.Tensor,
        slot: _Moments,
        learning_rate: tf.Tensor,
        step_count: tf.Tensor,
    ) -> None:
        """Update with TensorFlow's fused kernel, which needs no compilation."""
        slot[0].min_scale = slot[1].min_scale = 1.0  # The kernel ignores `scale`.
        beta1, beta2 = (tf.constant(beta, gradient.dtype) for beta in (self.beta1, self.beta2))
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=slot[0].value.handle,
            v=slot[1].value.handle,
            beta1_power=beta1**step_count,
            beta2_power=(beta2_power := beta2**step_count),
            lr=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=self.epsilon * tf.sqrt(1 - beta2_power),  # It is added before bias correction.
            grad=gradient,
        )


def _call_fused(update: Callable[..., None], *arguments: tf.Tensor) -> None:
    """Call `update` through XLA, which fuses it even if the rest of the step is not compiled."""
    if not tf.executing_eagerly():
        function = tf.function(update, jit_compile=True, autograph=False)
        update = function.get_concrete_function(*arguments)
    update(*arguments)
