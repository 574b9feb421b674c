"""Typical wrong answers for 02_logistic.ipynb, each with text from its diagnosis."""


# %% Exercise 1: got [0.66667, 0.66667, 0.66667]
def compute_recall(labels, logits, class_index):
    predicted_labels = tf.argmax(logits, axis=1, output_type=tf.int32)
    is_correct = predicted_labels == labels
    return tf.reduce_mean(tf.cast(is_correct, tf.float32))


# %% Exercise 1: got [1, 1, 0.33333]
def compute_recall(labels, logits, class_index):
    predicted_labels = tf.argmax(logits, axis=1, output_type=tf.int32)
    is_correct = predicted_labels == labels
    return tf.reduce_mean(tf.cast(is_correct[predicted_labels == class_index], tf.float32))


# %% Exercise 1: got [0, 0, 1]
def compute_recall(labels, logits, class_index):
    predicted_labels = tf.argmax(logits, axis=1, output_type=tf.int32)
    is_correct = predicted_labels == labels
    return tf.reduce_mean(tf.cast(is_correct[labels == class_index], tf.int32))


# %% Exercise 1: `is_correct = predicted_labels == labels`, raised InvalidArgumentError: cannot compute Equal
def compute_recall(labels, logits, class_index):
    predicted_labels = tf.argmax(logits, axis=1)
    is_correct = predicted_labels == labels
    return tf.reduce_mean(tf.cast(is_correct[labels == class_index], tf.float32))


# %% Exercise 2: expected 2.7726; got 0.4621
def compute_cross_entropy(labels, logits):
    one_hot_labels = tf.one_hot(labels, logits.shape[1])
    return -tf.reduce_mean(one_hot_labels * tf.nn.log_softmax(logits))


# %% Exercise 2: expected 2.7726; got -2.7726
def compute_cross_entropy(labels, logits):
    one_hot_labels = tf.one_hot(labels, logits.shape[1])
    return tf.reduce_sum(one_hot_labels * tf.nn.log_softmax(logits))


# %% Exercise 2: expected 2.7726; got -0.625
def compute_cross_entropy(labels, logits):
    one_hot_labels = tf.one_hot(labels, logits.shape[1])
    return -tf.reduce_sum(one_hot_labels * tf.nn.softmax(logits))


# %% Exercise 2: expected shape []; got [2]
def compute_cross_entropy(labels, logits):
    one_hot_labels = tf.one_hot(labels, logits.shape[1])
    return -tf.reduce_sum(one_hot_labels * tf.nn.log_softmax(logits), axis=1)


# %% Exercise 3: compute_learning_rate(175): expected 0.0028284; got 0.004
def compute_learning_rate(step_count):
    return 0.004 * 0.5 ** (tf.cast(step_count, tf.float32) // 350)


# %% Exercise 3: compute_learning_rate(700): expected 0.001; got 0.00361
def compute_learning_rate(step_count):
    return 0.004 * 0.95 ** (tf.cast(step_count, tf.float32) / 350)


# %% Exercise 3: numpy() is only available when eager execution is enabled
def compute_learning_rate(step_count):
    return 0.004 * 0.5 ** (step_count.numpy() / 350)


# %% Exercise 3: expected numbers; got ExponentialDecay
def compute_learning_rate(step_count):
    return tf.keras.optimizers.schedules.ExponentialDecay(0.004, 350, 0.5)


# %% Exercise 4: epochs run: expected 5; got 3
def train_with_early_stopping(run_epoch, max_epochs):
    lowest_loss, epochs_since_improvement = float("inf"), 0
    for _ in range(max_epochs):
        loss = run_epoch()
        if loss < lowest_loss:
            lowest_loss, epochs_since_improvement = loss, 0
        else:
            epochs_since_improvement += 1
        if epochs_since_improvement == 1:
            break
    return lowest_loss


# %% Exercise 4: epochs run: expected 7; got 5
def train_with_early_stopping(run_epoch, max_epochs):
    lowest_loss, epochs_since_improvement = float("inf"), 0
    for _ in range(max_epochs):
        loss = run_epoch()
        if loss < lowest_loss:
            lowest_loss = loss
        else:
            epochs_since_improvement += 1
        if epochs_since_improvement == 3:
            break
    return lowest_loss


# %% Exercise 4: epochs run: expected 7; got 9
def train_with_early_stopping(run_epoch, max_epochs):
    lowest_loss, epochs_since_improvement = float("inf"), 0
    for _ in range(max_epochs):
        loss = run_epoch()
        if loss <= lowest_loss:
            lowest_loss, epochs_since_improvement = loss, 0
        else:
            epochs_since_improvement += 1
        if epochs_since_improvement == 3:
            break
    return lowest_loss


# %% Exercise 4: the lowest loss: expected 4; got 5
def train_with_early_stopping(run_epoch, max_epochs):
    lowest_loss, epochs_since_improvement = float("inf"), 0
    for _ in range(max_epochs):
        loss = run_epoch()
        if loss < lowest_loss:
            lowest_loss, epochs_since_improvement = loss, 0
        else:
            epochs_since_improvement += 1
        if epochs_since_improvement == 3:
            break
    return loss


# %% Exercise 5: write inside writer.as_default()
def write_summaries(directory, losses, weight_matrices):
    writer = tf.summary.create_file_writer(directory)
    writer.as_default()
    for epoch, (loss, weights) in enumerate(zip(losses, weight_matrices, strict=True)):
        tf.summary.scalar("cost", loss, step=epoch)
        tf.summary.histogram("weights", weights, step=epoch)
    writer.close()


# %% Exercise 5: at steps [0, 1, 2]; got [0, 0, 0]
def write_summaries(directory, losses, weight_matrices):
    writer = tf.summary.create_file_writer(directory)
    with writer.as_default():
        for epoch, (loss, weights) in enumerate(zip(losses, weight_matrices, strict=True)):
            tf.summary.scalar("cost", loss, step=0)
            tf.summary.histogram("weights", weights, step=0)
    writer.close()


# %% Exercise 5: Expected the tag 'cost'; got ['loss', 'weights']
def write_summaries(directory, losses, weight_matrices):
    writer = tf.summary.create_file_writer(directory)
    with writer.as_default():
        for epoch, (loss, weights) in enumerate(zip(losses, weight_matrices, strict=True)):
            tf.summary.scalar("loss", loss, step=epoch)
            tf.summary.histogram("weights", weights, step=epoch)
    writer.close()


# %% Exercise 5: Expected 'weights' among the histograms; got scalars
def write_summaries(directory, losses, weight_matrices):
    writer = tf.summary.create_file_writer(directory)
    with writer.as_default():
        for epoch, (loss, weights) in enumerate(zip(losses, weight_matrices, strict=True)):
            tf.summary.scalar("cost", loss, step=epoch)
            tf.summary.scalar("weights", tf.reduce_mean(weights), step=epoch)
    writer.close()
