"""The set-up in a notebook's first cell."""

from pathlib import Path

from tf_tutorials.startup import import_tensorflow_quietly


def initialize_environment() -> Path:
    """Import TensorFlow quietly, apply the lessons' plot style, and return the log directory."""
    import_tensorflow_quietly()
    import matplotlib as mpl
    from matplotlib.rcsetup import cycler

    from tf_tutorials.plots.style import COLORS

    mpl.rc("axes", prop_cycle=cycler(color=COLORS), titlesize=11, titleweight="bold")
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("figure", figsize=(6.4, 3.6), titlesize=11, titleweight="bold")
    mpl.rc("legend", frameon=False)
    return find_log_directory()


def find_log_directory() -> Path:
    """Return `logs/` in the enclosing clone or, outside a clone, in the working directory."""
    working_directory = Path.cwd()
    marker_files = "pyproject.toml", "tf_tutorials/configs.py"
    for directory in (working_directory, *working_directory.parents):
        if all((directory / name).is_file() for name in marker_files):
            return directory / "logs"
    return working_directory / "logs"
