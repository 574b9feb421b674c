"""A run: its directory, TensorBoard logs, checkpoints, exported model and result."""
