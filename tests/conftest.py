import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from tf_tutorials.startup import import_tensorflow_quietly

import_tensorflow_quietly()

import tensorflow as tf  # noqa: E402
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator  # noqa: E402

from tf_tutorials import cli  # noqa: E402
from tf_tutorials.data import downloads  # noqa: E402

# A second logical CPU, so that placement can be tested on a machine without a GPU.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

# The downloaded files: the mirror directory if one is set, otherwise the user's cache.
MIRROR_DIRECTORY = os.environ.get(downloads.MIRROR_VARIABLE)
FULL_DATA_DIRECTORY = (
    Path(MIRROR_DIRECTORY or downloads.get_cache_directory()).expanduser().absolute()
)
REAL_FETCH_FILE = downloads._fetch_file


def pytest_runtest_setup(item):
    # If a mirror directory is set, a missing file fails the test instead of skipping it.
    is_available = MIRROR_DIRECTORY or all(
        (FULL_DATA_DIRECTORY / name).is_file() for name in downloads.DOWNLOADS
    )
    if item.get_closest_marker("full_data") and not is_available:
        pytest.skip("needs the downloads: run `tf-tutorials data --fetch`")


@pytest.fixture(scope="session", autouse=True)
def disable_downloads(tmp_path_factory):
    def reject_download(name):
        raise downloads.DownloadError("downloads are disabled in tests")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(downloads.MIRROR_VARIABLE, str(FULL_DATA_DIRECTORY))
        patch.setenv(downloads.CACHE_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        patch.setattr(downloads, "_fetch_file", reject_download)
        patch.chdir(tmp_path_factory.mktemp("shared"))
        yield


@pytest.fixture(autouse=True)
def isolate_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    """Unset the mirror directory, and use an empty cache."""
    monkeypatch.delenv(downloads.MIRROR_VARIABLE)
    monkeypatch.setenv(downloads.CACHE_VARIABLE, str(tmp_path / "cache"))


@pytest.fixture
def real_fetch(no_data, monkeypatch):
    """Enable downloads with an empty registry, to which a test adds its local server's URL."""
    monkeypatch.setattr(downloads, "_fetch_file", REAL_FETCH_FILE)
    monkeypatch.setattr(downloads, "DOWNLOADS", {})


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not tf.config.list_physical_devices("GPU"):
        pytest.skip("TensorFlow sees no GPU")
    return request.param


@pytest.fixture
def command():
    """Return a function that runs `tf-tutorials` in process, to avoid reimporting TensorFlow."""
    return lambda *arguments: CliRunner().invoke(
        cli.main, list(map(str, arguments)), catch_exceptions=False
    )


class Logs(EventAccumulator):
    """A run's event file, parsed by TensorBoard's reader."""

    def __init__(self, run_dir):
        super().__init__(str(run_dir), size_guidance={"tensors": 0})
        self.Reload()

    def tags(self, plugin):
        return set(self.PluginTagToContent(plugin))

    def values(self, tag):
        return {event.step: tf.make_ndarray(event.tensor_proto) for event in self.Tensors(tag)}


@pytest.fixture(scope="session")
def logs():
    return Logs
