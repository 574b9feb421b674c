"""Typical wrong answers to the exercises of 04_housing.ipynb."""


# %% Exercise 1: The ridge weights at strength 0.5 at index
def solve_ridge(features, targets, strength):
    row_count, feature_count = features.shape
    matrix = features.T @ features + row_count * strength * np.eye(feature_count)
    return np.linalg.solve(matrix, features.T @ (targets - targets.mean()))


# %% Exercise 1: The ridge weights at strength 0.5 at index
def solve_ridge(features, targets, strength):
    _, feature_count = features.shape
    matrix = features.T @ features + strength / 2 * np.eye(feature_count)
    return np.linalg.solve(matrix, features.T @ (targets - targets.mean()))


# %% Exercise 1: raised ValueError
def solve_ridge(features, targets, strength):
    row_count, feature_count = features.shape
    matrix = features.T * features + row_count * strength / 2 * np.eye(feature_count)
    return np.linalg.solve(matrix, features.T @ (targets - targets.mean()))


# %% Exercise 2: expected 0.2; got 1.8
def compute_quantile_loss(targets, predictions):
    error = targets - predictions
    return tf.reduce_mean(tf.maximum(0.9 * error, -0.9 * error))


# %% Exercise 2: expected 1.8; got 0.2
def compute_quantile_loss(targets, predictions):
    error = predictions - targets
    return tf.reduce_mean(tf.maximum(0.9 * error, -0.1 * error))


# %% Exercise 2: expected 1.8; got 3.6
def compute_quantile_loss(targets, predictions):
    error = targets - predictions
    return tf.reduce_sum(tf.maximum(0.9 * error, -0.1 * error))


# %% Exercise 3: expected 1; got 3
def create_ridge_step(weights):
    @tf.function
    def train_step(features, targets, strength):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
            loss += strength * tf.nn.l2_loss(weights)
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return loss

    return train_step


# %% Exercise 3: a tf.function; got function
def create_ridge_step(weights):
    def train_step(features, targets, strength):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
            loss += strength * tf.nn.l2_loss(weights)
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return loss

    return train_step


# %% Exercise 3: shape=(60, 12)
def create_ridge_step(weights):
    signature = [tf.TensorSpec([100, 12]), tf.TensorSpec([100, 1]), tf.TensorSpec([])]

    @tf.function(input_signature=signature)
    def train_step(features, targets, strength):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
            loss += strength * tf.nn.l2_loss(weights)
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return loss

    return train_step


# %% Exercise 3: The updated weights at index
def create_ridge_step(weights):
    signature = [tf.TensorSpec([None, 12]), tf.TensorSpec([None, 1]), tf.TensorSpec([])]

    @tf.function(input_signature=signature)
    def train_step(features, targets, strength):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
            loss += strength * tf.nn.l2_loss(weights)
        weights.assign_add(0.01 * tape.gradient(loss, weights))
        return loss

    return train_step


# %% Exercise 4: below 23; got 33.4
def append_features(features):
    columns = features[:, [5, 11]]  # RM and LSTAT
    return np.concatenate([features, columns * 2], axis=1)


# %% Exercise 4: below 23; got 48.8
def append_features(features):
    return np.concatenate([features, features**2], axis=1)


# %% Exercise 4: raised ValueError
def append_features(features):
    columns = features[:, [5, 11]]  # RM and LSTAT
    return np.concatenate([features, columns**2])
