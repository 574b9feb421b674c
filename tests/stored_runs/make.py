"""Store a small run of each kind, with inputs and predictions, for the current format version.

Stored runs are never regenerated: every later release must open them unchanged.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import tf_tutorials
from tf_tutorials import data
from tf_tutorials.lessons import linear, sentiment, softmax
from tf_tutorials.runs.directory import FORMAT_VERSION

rng = np.random.default_rng(0)
root = Path(__file__).parent / f"v{FORMAT_VERSION}"
root.mkdir()


def store_run(kind, lesson, features, targets, inputs, **settings):
    with tempfile.TemporaryDirectory() as log_directory:
        config = lesson.Config(logdir=log_directory, **settings)
        run_directory = lesson.train(
            config, data.from_arrays(features, targets, config.lesson)
        ).run_dir
        ignored_files = shutil.ignore_patterns("*.png", "*.csv", "events.*")
        shutil.copytree(run_directory, root / kind, ignore=ignored_files)
    predictions = tf_tutorials.load(root / kind).predict(root / inputs)
    predictions.drop(columns=["file", "row"], errors="ignore").to_csv(
        root / kind / "expected.csv", index=False
    )


table = pd.DataFrame({"area": rng.uniform(50, 300, 40), "town": rng.choice(["Cork", "Hull"], 40)})
table["sold"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(range(40), "D")).strftime("%d/%m/%Y")
table["rate"] = rng.integers(0, 100, 40).astype(str) + "%"
rows = "100,Cork,01/02/2024,20%\n,hull,,0.5\n200,Oslo,05/01/2024,\n"
(root / "table.csv").write_text(f"area,town,sold,rate\n{rows}", encoding="utf-8")
price = 2 * table["area"] + 30 * (table["town"] == "Cork") + table.index
store_run("table", linear, table, price + table["rate"].str[:-1].astype(int), "table.csv")

images = rng.integers(0, 200, (40, 6, 6, 3), np.uint8)
images[::2, :3] += 50
Image.fromarray(images[0]).resize((15, 12)).save(root / "images.png")
store_run("images", softmax, images, ["lit", "plain"] * 20, "images.png", epochs=5)

texts = [f"{word} {rng.choice(['film', 'plot'])}" for word in ["drôle", "not good"] * 20]
(root / "text.csv").write_text('n,text\n1,"DRÔLE, drôle"\n2,not a good plot\n', encoding="utf-8")
store_run(
    "text", sentiment, texts, ["pos", "neg"] * 20, "text.csv", width=4, scoring="tfidf", epochs=20
)
