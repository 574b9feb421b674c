"""Worked answers for 05_sentiment.ipynb. Paste one over its cell, and run the check below it."""

import tensorflow as tf


# %% Exercise 1
# Bigrams make the vocabulary far larger, and most of them are rare.
def extract_terms(review):
    tokens = tf.strings.regex_replace(tf.strings.split(review.lower()), "[[:punct:]]", "")
    tokens = tokens[tf.strings.regex_full_match(tokens, "[a-z]{2,}")]
    words = [token.decode() for token in tokens.numpy()]
    return words + [f"{words[index]} {words[index + 1]}" for index in range(len(words) - 1)]


# %% Exercise 2
# Filter before numbering, so that the indices have no gaps.
def build_vocabulary(documents, min_count):
    counts = {}
    for document in documents:
        for token in document:
            counts[token] = counts.get(token, 0) + 1
    tokens = sorted(token for token, count in counts.items() if count >= min_count)
    return {token: index for index, token in enumerate(tokens)}


# %% Exercise 3
# The weights are random, so that the units differ. The biases can then start at zero. The output
# has no activation, since the loss takes logits.
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.random.normal([word_count, width], stddev=0.5))
        self.hidden_bias = tf.Variable(tf.zeros([width]))
        self.output_weights = tf.Variable(tf.random.normal([width, 1], stddev=0.5))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = tf.nn.relu(features @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


# %% Exercise 4
# Fewer reviews are predicted positive, since a false positive now has the larger loss. The
# outputs are then no longer calibrated probabilities.
def compute_weighted_loss(labels, logits):
    targets = tf.cast(labels, tf.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits[:, 0])
    return tf.reduce_mean(tf.where(labels == 0, 5.0, 1.0) * losses)
