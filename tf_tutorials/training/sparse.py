"""The product of sparse features and a weight matrix, in two forms with different gradients."""

from collections.abc import Callable

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from tf_tutorials.data import Split
from tf_tutorials.training.batches import compute_batch_sizes

type SparseMatmul = Callable[[tf.SparseTensor, tf.Variable], tf.Tensor]


@tf.autograph.experimental.do_not_convert
def sparse_matmul(features: tf.SparseTensor, weights: tf.Variable) -> tf.Tensor:
    """Return `features @ weights`, reading only the rows of `weights` whose words occur.

    The gradient is then an IndexedSlices of those rows, and not a matrix of mostly zeros.
    """
    documents, words = tf.unstack(features.indices, axis=1)
    sums = tf.math.segment_sum(tf.gather(weights, words) * features.values[:, None], documents)
    # `segment_sum` omits any trailing documents that have no words.
    empty_count = tf.cast(features.dense_shape[0], tf.int32) - tf.shape(sums)[0]
    return tf.ensure_shape(tf.pad(sums, [[0, empty_count], [0, 0]]), [None, weights.shape[1]])


@tf.autograph.experimental.do_not_convert
def csr_matmul(features: tf.SparseTensor, weights: tf.Variable) -> tf.Tensor:
    """Return `features @ weights`, with a dense gradient.

    `tf.sparse.sparse_dense_matmul` gives the same values, but its gradient is ten times slower.
    """
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=features.indices, values=features.values, dense_shape=features.dense_shape
    )

    def multiply(weights: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
            transpose = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=weights.dtype)
            gradient = tf.raw_ops.SparseMatrixMatMul(a=transpose, b=upstream)
            return tf.ensure_shape(gradient, weights.shape)

        return tf.raw_ops.SparseMatrixMatMul(a=matrix, b=weights), compute_gradient

    values = tf.convert_to_tensor(weights)
    if could_possibly_record():
        product = tf.custom_gradient(multiply)(values)
    else:  # No tape is active. A SavedModel cannot store the gradient, and would warn on loading.
        product, _ = multiply(values)
    return tf.ensure_shape(product, [None, weights.shape[1]])


def select_sparse_matmul(split: Split, batch_size: int) -> SparseMatmul:
    """Return the faster form: the dense one if a batch has over one entry for every four words."""
    entries_per_batch = split.features.nnz / len(compute_batch_sizes(len(split), batch_size))
    return csr_matmul if entries_per_batch > split.features.shape[1] / 4 else sparse_matmul
