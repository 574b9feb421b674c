"""Tracing a `tf.function` ahead of its first call, and inspecting the graph."""

from collections.abc import Sequence

import tensorflow as tf

from tf_tutorials.errors import TutorialError

type Signature = Sequence[tf.TensorSpec | tf.SparseTensorSpec]
type Function = tf.types.experimental.PolymorphicFunction

USE_TENSORFLOW_HINT = "Compute with TensorFlow's operations: the tape cannot differentiate NumPy's."


def trace_function(
    function: Function, signature: Signature = ()
) -> tf.types.experimental.ConcreteFunction:
    """Return `function.get_concrete_function(*signature)`.

    TensorFlow counts traces during calls by source location, so a function that each run defines
    anew would trigger its retracing warning in the fifth run. Tracing here is not counted.
    """
    try:
        return function.get_concrete_function(*signature)
    except Exception as error:
        cause: BaseException = error
        while cause.__context__ and hasattr(cause.__context__, "ag_error_metadata"):
            cause = cause.__context__
        if isinstance(cause, AttributeError | NotImplementedError) and "numpy" in str(cause):
            error.add_note(f"{USE_TENSORFLOW_HINT} To inspect a tensor's values, set eager=True.")
        # AutoGraph re-raises most exception classes as its own StagingError.
        if isinstance(cause, TutorialError) or not isinstance(error, type(cause)):
            raise cause from None
        raise


def list_nodes(graph: tf.Graph) -> list:
    """Return the NodeDefs of `graph` and of every function that it calls."""
    definition = graph.as_graph_def()
    nested = (node for function in definition.library.function for node in function.node_def)
    return [*definition.node, *nested]
