"""Analyses of a trained model: data in, data out. None writes a file or draws."""
