import runpy

import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials import notebook

CHECK_CODE = """
with notebook.check_exercise(1):
    answer(tf.ones([2, 3]))
"""


@pytest.mark.parametrize(
    ("decorator", "statement", "expected_text"),
    [
        ("", "return y", "Line 3, `return y`, raised NameError: name 'y' is not defined"),
        ("", "return x @ x", "`return x @ x`, raised InvalidArgumentError: Matrix size-incompat"),
        ("@tf.function", "return x @ x", "`return x @ x`, raised ValueError: Dimensions must be"),
        ("@tf.function", "return x.numpy()", "raised AttributeError: 'SymbolicTensor' object has"),
        (
            "@tf.function",
            "return tf.gather(x, tf.cast(x, tf.int32) + 4)",
            "+ 4)`, raised InvalidArgumentError: indices[",
        ),
        (
            "",
            "return tf.keras.Sequential([tf.keras.layers.Reshape([5])])(x)",
            "raised ValueError: The total size",
        ),
        ("@tf.function", "return x.numpy()", "'numpy'. This code is traced by a tf.function"),
        ("@tf.function", "return sum(x)", "is not allowed. This code is traced by a tf.function"),
        ("", "assert False, 'First.\\n  Second.'", "is not right yet. First. Second."),
        ("", "raise NotImplementedError('No kernel')", "raised NotImplementedError: No kernel"),
        ("", "raise NotImplementedError", "Exercise 1 is not done yet."),
        ("@tf.function", "raise NotImplementedError", "Exercise 1 is not done yet."),
        ("", "return x", "✓ Exercise 1 is right."),
    ],
)
def test_check_exercise_prints_one_line(decorator, statement, expected_text, tmp_path, capsys):
    (tmp_path / "answer.py").write_text(f"{decorator}\ndef answer(x):\n    {statement}\n")
    (tmp_path / "check.py").write_text(CHECK_CODE)
    namespace = {"tf": tf, "notebook": notebook}
    exec(compile((path := tmp_path / "answer.py").read_text(), path, "exec"), namespace)
    runpy.run_path(str(tmp_path / "check.py"), namespace)
    (line,) = capsys.readouterr().out.splitlines()
    assert expected_text in line


def test_check_exercise_deletes_scratch_directory_and_propagates_interrupt():
    with pytest.raises(KeyboardInterrupt), notebook.check_exercise(1) as scratch_directory:
        (scratch_directory / "events").touch()
        raise KeyboardInterrupt
    assert not scratch_directory.exists()


def test_check_exercise_restores_default_summary_writer(capsys):
    with notebook.check_exercise(1) as scratch_directory:
        writer = tf.summary.create_file_writer(str(scratch_directory))
        writer.set_as_default()
        writer.close()
    assert "is right" in capsys.readouterr().out
    assert not tf.summary.scalar("loss", 1.0, step=0)


@pytest.mark.parametrize(
    ("actual", "expected", "expected_message"),
    [
        (None, 1.0, "f() returned None: is a return missing?"),
        (tf.ones([2, 1]), [1, 1], "f(): expected shape [2]; got [2, 1]."),
        (tf.Variable([1.0, 2.5]), [1, 2], "f(): expected [1, 2]; got [1, 2.5]. Hint."),
        ([np.ones(3), 1.0], [1, 1], "f(): expected items of one shape; got several."),
        ([None], [1], "f(): an item is None. Is it a missing gradient?"),
        (lambda: 1, 1.0, "f(): expected numbers; got function."),
        (np.nan, 0.5, "f(): expected 0.5; got nan. Hint."),
        (np.eye(3), np.diag([1, 1, 2]), "f() at index [2, 2]: expected 2; got 1. Hint."),
    ],
)
def test_expect_close_reports_expected_and_actual(actual, expected, expected_message):
    notebook.expect_close(tf.constant(expected), expected, "f()")
    with pytest.raises(AssertionError) as caught:
        notebook.expect_close(actual, expected, "f()", "Hint.")
    assert str(caught.value).strip() == expected_message


def test_expect_instance_rejects_none_and_other_types():
    assert notebook.expect_instance(3, (int, float), "f()") == 3
    with pytest.raises(AssertionError, match="returned None"):
        notebook.expect_instance(None, object, "f()")
    with pytest.raises(AssertionError, match="expected type int or float; got str"):
        notebook.expect_instance("3", (int, float), "f()")
