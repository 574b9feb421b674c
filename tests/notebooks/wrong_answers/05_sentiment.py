"""Typical wrong answers to the exercises of 05_sentiment.ipynb."""


# %% Exercise 1: got ['Not', 'boring!', 'Not boring!']
def extract_terms(review):
    words = review.split()
    return words + [" ".join(words[i : i + 2]) for i in range(len(words) - 1)]


# %% Exercise 1: got ['not boring']
def extract_terms(review):
    tokens = tf.strings.regex_replace(tf.strings.split(review.lower()), "[[:punct:]]", "")
    tokens = tokens[tf.strings.regex_full_match(tokens, "[a-z]{2,}")]
    words = [token.decode() for token in tokens.numpy()]
    return [f"{words[index]} {words[index + 1]}" for index in range(len(words) - 1)]


# %% Exercise 1: got ['its', 'a', 'plot'
def extract_terms(review):
    tokens = tf.strings.regex_replace(tf.strings.split(review.lower()), "[[:punct:]]", "")
    tokens = tokens[tf.strings.regex_full_match(tokens, "[a-z]+")]
    words = [token.decode() for token in tokens.numpy()]
    return words + [f"{words[index]} {words[index + 1]}" for index in range(len(words) - 1)]


# %% Exercise 1: raised IndexError
def extract_terms(review):
    tokens = tf.strings.regex_replace(tf.strings.split(review.lower()), "[[:punct:]]", "")
    tokens = tokens[tf.strings.regex_full_match(tokens, "[a-z]{2,}")]
    words = [token.decode() for token in tokens.numpy()]
    return words + [f"{words[index]} {words[index + 1]}" for index in range(len(words))]


# %% Exercise 2: got {'plot': 0}
def build_vocabulary(documents, min_count):
    counts = {}
    for document in documents:
        for token in document:
            counts[token] = counts.get(token, 0) + 1
    tokens = sorted(token for token, count in counts.items() if count > min_count)
    return {token: index for index, token in enumerate(tokens)}


# %% Exercise 2: got {'plot': 0, 'dull': 1}
def build_vocabulary(documents, min_count):
    counts = {}
    for document in documents:
        for token in document:
            counts[token] = counts.get(token, 0) + 1
    tokens = [token for token, count in counts.items() if count >= min_count]
    return {token: index for index, token in enumerate(tokens)}


# %% Exercise 2: got {'dull': 1, 'plot': 2}
def build_vocabulary(documents, min_count):
    counts = {}
    for document in documents:
        for token in document:
            counts[token] = counts.get(token, 0) + 1
    tokens = sorted(token for token, count in counts.items() if count >= min_count)
    return {token: index for index, token in enumerate(tokens, 1)}


# %% Exercise 2: expected type dict; got list
def build_vocabulary(documents, min_count):
    counts = {}
    for document in documents:
        for token in document:
            counts[token] = counts.get(token, 0) + 1
    tokens = sorted(token for token, count in counts.items() if count >= min_count)
    return tokens


# %% Exercise 3: the model is linear
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.random.normal([word_count, width], stddev=0.5))
        self.hidden_bias = tf.Variable(tf.zeros([width]))
        self.output_weights = tf.Variable(tf.random.normal([width, 1], stddev=0.5))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = features @ self.hidden_weights + self.hidden_bias
        return hidden @ self.output_weights + self.output_bias


# %% Exercise 3: Use a ReLU
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.random.normal([word_count, width], stddev=0.5))
        self.hidden_bias = tf.Variable(tf.zeros([width]))
        self.output_weights = tf.Variable(tf.random.normal([width, 1], stddev=0.5))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = tf.sigmoid(features @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


# %% Exercise 3: Expected random initial weights
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.zeros([word_count, width]))
        self.hidden_bias = tf.Variable(tf.zeros([width]))
        self.output_weights = tf.Variable(tf.zeros([width, 1]))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = tf.nn.relu(features @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


# %% Exercise 3: Apply no activation to the output
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.random.normal([word_count, width], stddev=0.5))
        self.hidden_bias = tf.Variable(tf.zeros([width]))
        self.output_weights = tf.Variable(tf.random.normal([width, 1], stddev=0.5))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = tf.nn.relu(features @ self.hidden_weights + self.hidden_bias)
        return tf.sigmoid(hidden @ self.output_weights + self.output_bias)


# %% Exercise 3: expected 161; got 129
class HiddenLayerNetwork(tf.Module):
    def __init__(self, word_count, width):
        super().__init__()
        self.hidden_weights = tf.Variable(tf.random.normal([word_count, width], stddev=0.5))
        self.hidden_bias = tf.zeros([width])
        self.output_weights = tf.Variable(tf.random.normal([width, 1], stddev=0.5))
        self.output_bias = tf.Variable(tf.zeros([1]))

    def __call__(self, features):
        hidden = tf.nn.relu(features @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


# %% Exercise 4: expected 1.8767; got 1.0658
def compute_weighted_loss(labels, logits):
    targets = tf.cast(labels, tf.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits[:, 0])
    return tf.reduce_mean(tf.where(labels == 1, 5.0, 1.0) * losses)


# %% Exercise 4: expected 1.8767; got 3.7534
def compute_weighted_loss(labels, logits):
    targets = tf.cast(labels, tf.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits[:, 0])
    return tf.reduce_sum(tf.where(labels == 0, 5.0, 1.0) * losses)


# %% Exercise 4: raised ValueError
def compute_weighted_loss(labels, logits):
    targets = tf.cast(labels, tf.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
    return tf.reduce_mean(tf.where(labels == 0, 5.0, 1.0) * losses)
