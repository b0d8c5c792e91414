import pandas as pd
import pytest

from grshrink import datasets


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("boston", (506, 13)),
        ("mcycle", (133, 2)),
        ("wage", (3000, 10)),
        ("flchain", (7874, 7)),
        ("tecator", (215, 103)),
        ("longley", (16, 7)),
        ("filip", (82, 2)),
    ],
)
def test_each_data_set_loads_whole_and_its_columns_are_documented(name, shape):
    frame = getattr(datasets, f"load_{name}")()
    assert frame.shape == shape
    assert frame.notna().all(axis=None)
    manual = (datasets.FOLDER / "README.md").read_text(encoding="utf-8")
    assert all(f"`{column}`" in manual for column in frame if not column.startswith("x_"))


def test_bostons_race_column_comes_only_on_request():
    assert "black" not in datasets.load_boston()
    assert "black" in datasets.load_boston(race_column=True)


def test_boston_and_mcycle_equal_the_copies_in_mass(r):
    boston = datasets.load_boston(race_column=True)
    pd.testing.assert_frame_equal(
        boston, r("MASS::Boston").set_axis(boston.index), check_dtype=False
    )
    mcycle = datasets.load_mcycle()
    pd.testing.assert_frame_equal(mcycle, r("MASS::mcycle").set_axis(mcycle.index))
