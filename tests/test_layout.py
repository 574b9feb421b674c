import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import tf_tutorials
from tf_tutorials.configs import LESSONS

PACKAGE = Path(tf_tutorials.__file__).parent
LAYERS = ["cli", "commands", "notebook", "graph_era", "lessons", "prediction", "analysis"]
LAYERS += [
    "image_inputs",
    "plots",
    "runs",
    "inference",
    "training",
    "data",
    "configs",
    "startup",
    "console",
    "errors",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_lower_layers(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert files
    for source in (file.read_text(encoding="utf-8") for file in files):
        assert layer == "graph_era" or "compat.v1" not in source
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tf_tutorials"):
                used = {f"{node.module}.{each.name}".split(".")[1] for each in node.names}
                assert used <= set(LAYERS[LAYERS.index(layer) :])


@pytest.mark.parametrize("lesson", LESSONS)
def test_lesson_file_shows_tensorflow_program(lesson):
    source = (PACKAGE / "lessons" / f"{lesson}.py").read_text(encoding="utf-8")
    calls = "@tf.function", "tf.GradientTape()", "tf.train.Checkpoint(", "tf.summary.scalar("
    assert [call for call in (*calls, "tf.summary.histogram(") if call not in source] == []
    assert len(source.splitlines()) <= 200


TOY_CONFIG = """
@dataclass(frozen=True, kw_only=True)
class Toy(EpochConfig):
    lesson = "toy"
    summary = "softmax regression on Iris"
    task = "classification"

    epochs: int = define_option(40, "Passes over the training data.")
    learning_rate: float = define_option(0.1, "Learning rate.", component="optimizer")
    batch_size: int = define_option(10, "Rows in each step.", NON_NEGATIVE)
    shuffle: bool = define_option(True, "Shuffle the rows in each epoch.")
    temperature: float = define_option(1.0, "Divisor of the logits.")


"""
TOY_SCRIPT = """
from tf_tutorials.cli import main
for arguments in ["run", "toy", "--temperature", "2"], ["run", "toy", "--data", "iris.csv"]:
    try:
        main([*arguments, "--json"])
    except SystemExit as status:
        assert status.code == 0
"""


def test_new_lesson_needs_only_config_and_module(tmp_path):
    """Follows "Adding a lesson" in docs/contributing.md, in a copy of the package."""
    package = shutil.copytree(PACKAGE, tmp_path / "tf_tutorials")
    configs = (package / "configs.py").read_text(encoding="utf-8")
    configs = configs.replace("LESSONS: dict", f"{TOY_CONFIG}LESSONS: dict")
    (package / "configs.py").write_text(configs.replace("Convnet)\n}", "Convnet, Toy)\n}"), "utf-8")
    lesson = (package / "lessons" / "softmax.py").read_text(encoding="utf-8")
    lesson = lesson.replace("import Softmax as Config", "import Toy as Config")
    lesson = re.sub(r"builtin\.load_with_fallback\(.*", "builtin.load_iris()", lesson)
    (package / "lessons" / "toy.py").write_text(lesson, encoding="utf-8")
    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)

    subprocess.run([sys.executable, "-c", TOY_SCRIPT], capture_output=True, check=True)
    records = [tf_tutorials.load(path).record for path in sorted(Path("logs/toy").iterdir())]
    assert {(record["data"], record["config"]["temperature"]) for record in records} == {
        ("iris", 2.0),
        ("iris.csv", 1.0),
    }
    assert all(record["metrics"]["test_accuracy"] > 0.7 for record in records)
