"""Typical wrong answers for 01_linear.ipynb, each with text from its diagnosis."""


# %% Exercise 1: expected [-1.0615, 0.66439]; got [-0.5307
def compute_gradients(w, b, x, y):
    error = w * x + b - y
    return np.mean(error * x), np.mean(error)


# %% Exercise 1: got [1.0615, -0.6643
def compute_gradients(w, b, x, y):
    error = y - w * x - b
    return 2 * np.mean(error * x), 2 * np.mean(error)


# %% Exercise 1: expected shape [2]; got [2, 30]
def compute_gradients(w, b, x, y):
    error = w * x + b - y
    return 2 * error * x, 2 * error


# %% Exercise 2: The variables are still 0
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable = variable - learning_rate * gradient
    return loss


# %% Exercise 2: expected [0.7, 0.3]; got [-0.7, -0.3]
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_add(learning_rate * gradient)
    return loss


# %% Exercise 2: expected 10; got 20
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_sub(learning_rate * gradient)
    return loss


# %% Exercise 2: was the loss computed outside the tape?
def take_step(model, features, targets, learning_rate):
    predictions = model(features)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(predictions - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_sub(learning_rate * gradient)
    return loss


# %% Exercise 2: expected [1.28, 0.56]; got [0.58, 0.26]
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign(-learning_rate * gradient)
    return loss


# %% Exercise 2: expected type Tensor; got float32
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_sub(learning_rate * gradient)
    return loss.numpy()


# %% Exercise 3: the step ran eagerly
def train_model(model, features, targets, batch_size, epoch_count):
    compiled_step = take_step
    epoch_losses = []
    for _ in range(epoch_count):
        batch_losses = []
        for start in range(0, len(features), batch_size):
            rows = slice(start, start + batch_size)
            batch_losses.append(compiled_step(model, features[rows], targets[rows], 0.05))
        epoch_losses.append(np.mean(batch_losses))
    return epoch_losses


# %% Exercise 3: got 4 traces
def train_model(model, features, targets, batch_size, epoch_count):
    epoch_losses = []
    for _ in range(epoch_count):
        batch_losses = []
        for start in range(0, len(features), batch_size):
            rows = slice(start, start + batch_size)
            batch_losses.append(tf.function(take_step)(model, features[rows], targets[rows], 0.05))
        epoch_losses.append(np.mean(batch_losses))
    return epoch_losses


# %% Exercise 3: Include the last batch
def train_model(model, features, targets, batch_size, epoch_count):
    compiled_step = tf.function(take_step)
    epoch_losses = []
    for _ in range(epoch_count):
        batch_losses = []
        for start in range(0, len(features) - batch_size + 1, batch_size):
            rows = slice(start, start + batch_size)
            batch_losses.append(compiled_step(model, features[rows], targets[rows], 0.05))
        epoch_losses.append(np.mean(batch_losses))
    return epoch_losses


# %% Exercise 3: expected shape [2]; got [4]
def train_model(model, features, targets, batch_size, epoch_count):
    compiled_step = tf.function(take_step)
    epoch_losses = []
    for _ in range(epoch_count):
        batch_losses = []
        for start in range(0, len(features), batch_size):
            rows = slice(start, start + batch_size)
            batch_losses.append(compiled_step(model, features[rows], targets[rows], 0.05))
        epoch_losses.extend(batch_losses)
    return epoch_losses


# %% Exercise 4: Expected a weight within 0.15 of 0.5; got
def compute_robust_loss(targets, predictions):
    return tf.reduce_mean(tf.square(predictions - targets))


# %% Exercise 4: Expected a positive loss for an error of -1.0; got -1
def compute_robust_loss(targets, predictions):
    return tf.reduce_mean(predictions - targets)


# %% Exercise 4: expected shape []; got [3, 1]
def compute_robust_loss(targets, predictions):
    return tf.abs(predictions - targets)


# %% Exercise 4: expected type Tensor; got float32
def compute_robust_loss(targets, predictions):
    return np.mean(np.abs(predictions - targets))


# %% Exercise 5: Expected a loss below 0.02; got
class Parabola(tf.Module):
    def __init__(self):
        super().__init__()
        self.curvature = tf.Variable(0.0, name="curvature")
        self.weight = tf.Variable(0.0, name="weight")
        self.bias = tf.Variable(0.0, name="bias")

    def __call__(self, features):
        return self.curvature * features + self.weight * features + self.bias


# %% Exercise 5: Parabola has no variables
class Parabola(tf.Module):
    def __init__(self):
        super().__init__()
        self.curvature = tf.constant(0.0, name="curvature")
        self.weight = tf.constant(0.0, name="weight")
        self.bias = tf.constant(0.0, name="bias")

    def __call__(self, features):
        return self.curvature * features**2 + self.weight * features + self.bias


# %% Exercise 5: expected shape [4, 1]; got [4]
class Parabola(tf.Module):
    def __init__(self):
        super().__init__()
        self.curvature = tf.Variable(0.0, name="curvature")
        self.weight = tf.Variable(0.0, name="weight")
        self.bias = tf.Variable(0.0, name="bias")

    def __call__(self, features):
        features = features[:, 0]
        return self.curvature * features**2 + self.weight * features + self.bias


# %% Exercise 5: a variable for each of x², x and the constant
class Parabola(tf.Module):
    def __init__(self):
        super().__init__()
        self.curvature = tf.Variable(0.0, name="curvature")
        self.weight = tf.Variable(0.0, name="weight")

    def __call__(self, features):
        return self.curvature * features**2 + self.weight * features
