"""Table format variants load like the equivalent DataFrame, or raise a specific error."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_tutorials import ConfigError, DataError, data
from tf_tutorials.data.tabular import delimited, limits, numbers, tables
from tf_tutorials.data.tabular.options import FileOptions
from tf_tutorials.data.tabular.schema import TableSchema


def create_house_table(seed=0, row_count=30):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "floor area": rng.uniform(500, 3000, row_count).round(2),
            "rooms": rng.integers(1, 6, row_count),
            "town": rng.choice(["Zürich", "New York, NY", 'The "Hill"'], row_count),
            "price": rng.uniform(1e5, 9e5, row_count).round(2),
        }
    )


def write_table(text, name="table.csv"):
    Path(name).write_bytes(text.encode())
    return name


def read_table(source, **options):
    return tables.read_table(source, FileOptions(**options), TableSchema({}), is_training=True)


def encode_inputs(dataset, source, **options):
    table = tables.read_inputs(source, FileOptions(**options), dataset.schema)
    return dataset.encoder.encode(table)


def assert_datasets_equal(expected, actual):
    for name, split in expected.splits.items():
        np.testing.assert_allclose(actual.splits[name].features, split.features, atol=1e-6)
        np.testing.assert_allclose(actual.splits[name].targets, split.targets, atol=1e-6)
    np.testing.assert_allclose(actual.encoder.means_and_scales, expected.encoder.means_and_scales)
    assert actual.target.mean == pytest.approx(expected.target.mean)


@pytest.mark.parametrize("seed", range(40))
def test_load_parses_csv_dialect_variants(seed):
    rng, clean = np.random.default_rng(seed), create_house_table(seed)
    separator, decimal_mark = rng.choice(list(",;\t|")), rng.choice(list(".,"))
    group_separator = rng.choice(["", " ", ".,".replace(decimal_mark, "")])
    case_variants = [str.upper, str.lower, " {} ".format, str]

    def format_number(value):
        return f"{value:_.2f}".replace(".", decimal_mark).replace("_", group_separator)

    rows = [
        [format_number(area), rooms, rng.choice(case_variants)(town), format_number(price)]
        for area, rooms, town, price in clean.to_numpy()
    ]
    total = ["", "", "Total", format_number(clean["price"].sum())]
    header = [rng.choice(case_variants)(name) for name in clean]
    preamble = [["Sales of 2024"], [], ["Source", "the registry"]][: rng.integers(4)]
    rows.insert(rng.integers(30), [""] * rng.integers(5))
    lines = [*preamble, header, *rows, *[total] * rng.integers(2)]
    trailing_cells = [""] * rng.integers(2)
    with Path("t.csv").open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"]))
        writer.writerows(line + trailing_cells for line in lines)

    expected = data.load(clean, "linear")
    assert_datasets_equal(expected, data.load("t.csv", "linear"))
    np.testing.assert_allclose(
        encode_inputs(expected, "t.csv")[:30], encode_inputs(expected, clean), atol=1e-6
    )


def test_load_parses_excel_and_parquet():
    clean = create_house_table()
    clean.loc[3, "rooms"] = np.nan
    clean.to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as workbook:
        pd.DataFrame({"About": ["Exported on Monday"]}).to_excel(workbook, sheet_name="Cover")
        clean.to_excel(workbook, sheet_name="Sales", index=False, startrow=2, startcol=1)
        workbook.sheets["Sales"]["B1"] = "Sales of 2024"
    for name in ("t.parquet", Path("t.xlsx").rename("t.XLSX")):
        assert_datasets_equal(data.load(clean, "linear"), data.load(name, "linear"))


def test_load_drops_unlabeled_totals_row(capsys):
    clean = create_house_table()
    pd.concat([clean, clean.sum(numeric_only=True).to_frame().T]).to_csv("t.csv", index=False)
    assert_datasets_equal(data.load(clean, "linear"), data.load("t.csv", "linear"))
    assert "totals or averages" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        "town,y\nA,1\nB,2\nC,7\nAverage,3.33\n",
        "town;y\nA;1 €\nB;2 €\nC;7 €\nTotal;10 €\nAverage;3,33 €\n",
        "grade,y\ngood,1\npoor,2\naverage,4\n",
        "x,y\n1,1\n2,2\n3,3\n",
        "brand,y\nTotal,1\nShell,2\nTotal,4\n",
    ],
)
def test_drop_summary_rows_keeps_only_data_rows(content):
    assert len(tables.drop_summary_rows(read_table(write_table(content)))) == 3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "(3)", "−4", "1e3"], [1200.5, -3, -4, 1000]),
        (["1.200,5", "7,25 €", "n/a", "None"], [1200.5, 7.25, np.nan, np.nan]),
        (["$782,563", "$950"], [782563, 950]),
        (["1,234,567", "12,345"], [1234567, 12345]),
    ],
)
def test_parse_numbers_accepts_number_formats(cells, values):
    np.testing.assert_array_equal(numbers.parse_numbers(pd.Series(cells)), values)


@pytest.mark.parametrize(("other_cell", "expected"), [("0,5", 1200), ("0.5", 1.2)])
def test_read_table_infers_decimal_mark_from_other_cells(other_cell, expected):
    table = read_table(write_table(f"x;y\n1.200;{other_cell}\n3;4\n"))
    assert table["x"].pipe(numbers.parse_numbers, (), table.attrs["decimal"]).tolist() == [
        expected,
        3,
    ]


def test_load_drops_column_constant_within_rounding_error():
    table = pd.DataFrame({"sum": [0.1 + 0.2, 0.3] * 3, "x": range(6), "y": range(6)})
    assert data.load(table, "linear").encoder.feature_names == ["x"]


def test_read_table_parses_single_column_with_decimal_commas():
    assert read_table(write_table("x\n1,5\n2,25\n3\n"))["x"].tolist() == [1.5, 2.25, 3]


def test_read_table_accepts_trailing_separators():
    table = read_table(write_table("a,y\nu,3,\nw,1,\n"))
    assert table.to_dict("list") == {"a": ["u", "w"], "y": [3, 1]}


def test_read_table_keeps_tsv_rows_after_unmatched_quote():
    texts = ["fine", '"never closed', "also fine", "and this"]
    table = read_table(
        write_table("y\ttext\n" + "".join(f"a\t{text}\n" for text in texts), "t.tsv")
    )
    assert table["text"].tolist() == texts


def test_read_table_parses_long_and_multiline_cells():
    texts = ["word " * 50_000, 'two\n"lines"', "short"]
    pd.DataFrame({"text": texts, "y": list("abc")}).to_csv("t.csv", index=False)
    assert read_table("t.csv")["text"].tolist() == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n,\n,\n", "no rows"),
        ("x\n1\n3\n", "has one column"),
        ("0,1\n3,4\n5,6\n2,9\n", "--header-row 1 for a header, or --header-row 0"),
        ("x,X ,y\n1,2,3\n", "duplicate column names"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "3 cell.s. in line 4; expected 2"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', "quotation mark in the row at line 3"),
        ('x,y\n"1,234",1\n"5,678",2\n"2,000",4\n', "decimals or thousands"),
        ("x,y\n1,2\nabout 3,4\n5,7\n", "'x' has 'about 3' in row 3, but is numeric"),
        ("x;y\n950;1\n1.200;2\n12.500;4\n", "semicolons and '1.200'"),
        ("x,y\n12%,1\n15,2\n30%,4\n", "'15' in row 3, which may be a percentage"),
        ("x,y\n1,2\n3,4\nx,y\n5,7\n", "'y' in row 4"),
        ("x,y\n1,2\ninf,4\n5,7\n", "infinite value in row 3"),
        ("x,y\n" + "".join(f"{i} kg,{i}\n" for i in range(20)), "'0 kg' in row 2"),
    ],
)
def test_load_rejects_malformed_csv(content, message):
    with pytest.raises(DataError, match=message):
        data.load(write_table(content), "linear")


@pytest.mark.parametrize("row_count", [1, 5000])
def test_load_rejects_non_utf8_file(row_count):
    Path("t.csv").write_bytes(("x,y\n" + "a,1\n" * row_count + "é,2\n").encode("cp1252"))
    with pytest.raises(DataError, match="not UTF-8"):
        data.load("t.csv", "linear")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_load_names_corrupt_file(name):
    with pytest.raises(DataError, match=f"{name} cannot be read as a table"):
        data.load(write_table("x,y\n1,2\n", name), "linear")


def test_load_rejects_too_many_columns_before_parsing(monkeypatch):
    monkeypatch.delattr("pyarrow.csv.read_csv")
    with pytest.raises(DataError, match="20,001 features exceed the limit of 20,000"):
        data.load(write_table((",".join(map(str, range(20_002))) + "\n") * 3), "linear")


@pytest.mark.parametrize("row_count", [2, 500])
def test_load_rejects_oversized_row(row_count):
    content = "text,y\n" + "short,a\n" * row_count + "x" * 2 * limits.MAX_ROW_BYTES + ",b\n"
    with pytest.raises(DataError, match="a row exceeds the limit of 8 MiB"):
        data.load(write_table(content + "short,a\n"), "sentiment")


def test_read_table_indexes_rows_by_line_number():
    content = 'Title\n\ntext,y\n"two\nlines",1\n\n# note\n  \nb,2\n,\nc,3\nSource: a survey\n'
    assert read_table(write_table(content))["y"].to_dict() == {4: 1, 9: 2, 11: 3}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("country,2019,2020\nA,1,2\nB,3,4\n", ["country", "2019", "2020"]),
        ("0,1,2,3\n" + "5,3,8,1\n" * 4, ["0", "1", "2", "3"]),
        ("# x y\n1 2\n3 4\n", ["x", "y"]),
        ("#,name,y\n1,a,2\n2,b,4\n", ["#", "name", "y"]),
        ("2019,2020\n2018,2021\n2017,2022\n", ["x0", "x1"]),
        ("e,x,s\np,x,y\ne,b,s\n", ["x0", "x1", "x2"]),
        ("1,5 2,5\n3,5 7,25\n", ["x0", "x1"]),
        ("1,2,\n3,5,\n", ["x0", "x1"]),
        ('18.0   8  1\t"ford torino"\n15.0   6  2\t"buick"\n', ["x0", "x1", "x2", "x3"]),
    ],
)
def test_read_table_finds_header(content, names):
    assert list(read_table(write_table(content))) == names


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\nx,y\n1,2\n3,4\n", {"header_row": 2}, {"x": [1, 3]}),
        ("0,1\n3,4\n5,6\n2,9\n", {"header_row": 0}, {"x0": [0, 3, 5, 2]}),
        ("x:y\n1:2\n3:4\n", {"delimiter": ":"}, {"x": [1, 3]}),
        ("x;y\n1.200;1\n950;2\n", {"decimal": ","}, {"x": [1200, 950]}),
        ("x;y\n1.200;1\n950;2\n", {"decimal": "."}, {"x": [1.2, 950]}),
        ("x,y\n1,1\n-999,2\n3,4\n5,-999\n", {"missing": -999}, {"x": [1, np.nan, 3]}),
        ("x,y\n1,1\ntbd,2\n3,4\n", {"missing": ["TBD"]}, {"x": [1, np.nan, 3]}),
        ("x,y\n01,1\n02,2\n", {"numeric": "X"}, {"x": [1, 2]}),
        ("x,y\n1.1,1\n1.10,2\n", {"categorical": "x"}, {"x": ["1.1", "1.10"]}),
        ("x,y\n1,1\n2,2\n9,9\nend\n", {"footer_rows": 2}, {"x": [1, 2]}),
        ("x,y\n02/01/1970,1\n03/01/1970,2\n", {"date_format": "%d/%m/%Y"}, {"x": [1, 2]}),
        ("x,y\n02/01/1970,1\n03/01/1970,2\n", {"date_format": "%m/%d/%Y"}, {"x": [31, 59]}),
    ],
)
def test_load_applies_option(content, options, expected):
    dataset = data.load(write_table(content), "linear", **options)
    ((name, values),) = expected.items()
    (column,) = dataset.encoder.columns
    assert (column.name, len(dataset.train)) == (name, len(values))
    if column.categories:
        assert list(column.categories) == values
    else:
        actual = dataset.train.features[:, 0] * column.scale + column.mean
        np.testing.assert_allclose(actual, np.nan_to_num(values, nan=2), atol=1e-4)
    arguments = json.loads(json.dumps(dataset.origin.arguments))  # As `resume` stores them.
    assert data.load(**arguments).encoder == dataset.encoder


def test_load_reads_named_sheet():
    with pd.ExcelWriter("t.xlsx") as workbook:
        create_house_table().to_excel(workbook, sheet_name="All", index=False)
        create_house_table(row_count=9).to_excel(workbook, sheet_name="New", index=False)
    assert len(data.load("t.xlsx", "linear", sheet="New").train) == 9
    with pytest.raises(DataError, match=r"no sheet 'Old'\. It has 'All', 'New'"):
        data.load("t.xlsx", "linear", sheet="Old")


@pytest.mark.parametrize(
    "options",
    [
        {"header_row": -1},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"encoding": "x"},
        {"text": "town"},
    ],
)
def test_load_rejects_invalid_option(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        data.load(create_house_table(), "linear", **options)


def test_load_checks_size_limits_before_reading_rows(monkeypatch):
    create_house_table().to_parquet("t.parquet")
    monkeypatch.delattr(pd, "read_parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(DataError, match="30 rows by 4 columns exceed the limit of 100"):
        data.load("t.parquet", "linear")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    with pytest.raises(DataError, match="GiB for a table"):
        data.load("t.parquet", "linear")


@pytest.mark.parametrize("cell", ["two\nlines", "ends\n", '"\n"', "long" * 100])
def test_read_table_parses_late_quoted_cell_at_any_block_boundary(cell, monkeypatch):
    texts = ["plain"] * 250 + [cell, "last"]
    pd.DataFrame({"text": texts, "y": 1}).to_csv("table.csv", index=False, lineterminator="\n")
    offset = len("text,y\n") + 250 * len("plain,1\n")
    for block_bytes in 100, *range(offset, offset + 16):
        monkeypatch.setattr(delimited, "_PLAIN_BLOCK_BYTES", block_bytes)
        table = read_table("table.csv")
        assert table["text"].tolist() == texts
        assert table.index[-1] == 253 + cell.count("\n")


@pytest.mark.parametrize(
    "values", [["0x1A", "0x2B"], ["5'3", "5'11"], ["555 0123", "555 0199"], ["1 2", "2 1"]]
)
def test_load_reads_codes_that_resemble_numbers_as_categories(values):
    pd.DataFrame({"code": values * 10, "y": range(20)}).to_csv("table.csv", index=False)
    (column,) = data.load("table.csv", "linear").encoder.columns
    assert set(column.categories) == set(map(str.lower, values))


@pytest.mark.parametrize("classes", [["$5", "€5"], [str(2**53), str(2**53 + 1)]])
def test_load_keeps_classes_that_parse_as_equal_floats(classes):
    pd.DataFrame({"x": range(20), "y": classes * 10}).to_csv("table.csv", index=False)
    assert data.load("table.csv", "softmax").classes == classes


def test_load_rejects_overlong_last_row_of_text():
    rows = "".join(f"{'ab'[i % 2]},film number {i}\n" for i in range(20))
    with pytest.raises(DataError, match=r"3 cell.* in line 22"):
        data.load(write_table(f"label,text\n{rows}a,good, very good\n"), "sentiment")


def test_read_inputs_reports_change_of_date_format(capsys):
    rows = "".join(f"{day}/03/24,{day}\n" for day in range(1, 25))
    dataset = data.load(write_table(f"day,y\n{rows}"), "linear")
    assert "as %d/%m/%y, from 1969 to 2068" in capsys.readouterr().err
    encode_inputs(dataset, write_table("day\n01/02/24\n"))
    assert not capsys.readouterr().err
    encode_inputs(dataset, write_table("day\n01/02/24\n01/13/24\n"))
    assert "read as '%m/%d/%y' (--date-format)" in capsys.readouterr().err


def test_read_inputs_suggests_header_row_for_headerless_categories():
    table = pd.DataFrame({"a": [*"pq"] * 6, "b": [*"rst"] * 4, "y": range(12)})
    dataset, path = data.load(table, "linear"), write_table("p,r\nq,s\n")
    with pytest.raises(DataError, match="--header-row 0"):
        encode_inputs(dataset, path)
    assert len(encode_inputs(dataset, path, header_row=0)) == 2
