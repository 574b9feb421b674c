"""Typical wrong answers to the exercises of 06_bayesian.ipynb."""


# %% Exercise 1: The position after 1 step(s)
def integrate_leapfrog(log_density, position, momentum, step_size, step_count):
    def compute_gradient(position):
        with tf.GradientTape() as tape:
            tape.watch(position)
            value = log_density(position)
        return tape.gradient(value, position)

    for _ in range(step_count):
        momentum += step_size * compute_gradient(position)
        position += step_size * momentum
        momentum += step_size * compute_gradient(position)
    return position, momentum


# %% Exercise 1: The momentum after 1 step(s)
def integrate_leapfrog(log_density, position, momentum, step_size, step_count):
    def compute_gradient(position):
        with tf.GradientTape() as tape:
            tape.watch(position)
            value = log_density(position)
        return tape.gradient(value, position)

    for _ in range(step_count):
        momentum += step_size / 2 * compute_gradient(position)
        position += step_size * momentum
    return position, momentum


# %% Exercise 1: The position after 5 step(s)
def integrate_leapfrog(log_density, position, momentum, step_size, step_count):
    def compute_gradient(position):
        with tf.GradientTape() as tape:
            tape.watch(position)
            value = log_density(position)
        return tape.gradient(value, position)

    for _ in range(1):
        momentum += step_size / 2 * compute_gradient(position)
        position += step_size * momentum
        momentum += step_size / 2 * compute_gradient(position)
    return position, momentum


# %% Exercise 1: raised TypeError
def integrate_leapfrog(log_density, position, momentum, step_size, step_count):
    def compute_gradient(position):
        with tf.GradientTape() as tape:
            value = log_density(position)
        return tape.gradient(value, position)

    for _ in range(step_count):
        momentum += step_size / 2 * compute_gradient(position)
        position += step_size * momentum
        momentum += step_size / 2 * compute_gradient(position)
    return position, momentum


# %% Exercise 2: The ELBO: expected
def estimate_elbo(log_density, mean, log_sd, noise):
    draws = mean[:, None] + log_sd[:, None] * noise
    entropy = tf.reduce_sum(log_sd + 0.5 * np.log(2 * np.pi * np.e))
    return tf.reduce_mean(log_density(draws)) + entropy


# %% Exercise 2: The ELBO: expected
def estimate_elbo(log_density, mean, log_sd, noise):
    draws = mean[:, None] + tf.exp(log_sd)[:, None] * noise
    entropy = tf.reduce_mean(log_sd + 0.5 * np.log(2 * np.pi * np.e))
    return tf.reduce_mean(log_density(draws)) + entropy


# %% Exercise 2: The gradient with respect to log_sd: expected
def estimate_elbo(log_density, mean, log_sd, noise):
    draws = mean[:, None] + np.exp(log_sd)[:, None] * noise
    entropy = tf.reduce_sum(log_sd + 0.5 * np.log(2 * np.pi * np.e))
    return tf.reduce_mean(log_density(draws)) + entropy


# %% Exercise 2: raised InvalidArgumentError
def estimate_elbo(log_density, mean, log_sd, noise):
    draws = mean + tf.exp(log_sd) * noise
    entropy = tf.reduce_sum(log_sd + 0.5 * np.log(2 * np.pi * np.e))
    return tf.reduce_mean(log_density(draws)) + entropy


# %% Exercise 3: expected 0.8; got 0.64
def compute_mean_field_sd(rho):
    return 1 - rho**2


# %% Exercise 3: expected 0.8; got 1
def compute_mean_field_sd(rho):
    return 1.0


# %% Exercise 4: minus that at 1: expected
def compute_cauchy_log_joint(m, readings):
    log_likelihood = -tf.reduce_sum((m - readings) ** 2, axis=0)
    return bayesian.compute_normal_log_density(m, 5.0) + log_likelihood


# %% Exercise 4: minus that at 1: expected
def compute_cauchy_log_joint(m, readings):
    log_likelihood = -tf.reduce_sum(tf.math.log1p((m - readings) ** 2), axis=0)
    return log_likelihood


# %% Exercise 4: expected shape [3]; got [6, 3]
def compute_cauchy_log_joint(m, readings):
    log_likelihood = -tf.math.log1p((m - readings) ** 2)
    return bayesian.compute_normal_log_density(m, 5.0) + log_likelihood
