"""The schema says all that a file holds, and changes only with the format's number."""

import dataclasses
import runpy
from pathlib import Path

import pytest

from grshrink import load
from grshrink.saving import migrations
from grshrink.saving.schema import FORMAT, RECORDS
from grshrink_bases import BASES
from grshrink_formulas import Term
from grshrink_formulas.terms.random import Eliminated

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_schema_is_the_one_recorded_for_this_format(tmp_path):
    runpy.run_path(str(FIXTURES / "make.py"))["schema"](tmp_path)
    recorded = FIXTURES / f"format{FORMAT}" / "schema.txt"
    advice = "Run: python tests/fixtures/make.py schema"
    assert (tmp_path / "schema.txt").read_text() == recorded.read_text(), advice


@pytest.mark.parametrize("tag", RECORDS)
def test_every_public_field_of_a_saved_class_is_in_the_schema(tag):
    family, saved = RECORDS[tag]
    names = getattr(family, "_fields", ()) or [f.name for f in dataclasses.fields(family) if f.init]
    assert sorted(saved.split()) == sorted(name for name in names if not name.startswith("_"))


def test_every_basis_and_kind_of_term_can_be_saved():
    kinds = set(Term.__subclasses__()) - {Eliminated}  # which lasts only as long as a fit
    assert {*BASES.values(), *kinds} <= {each for each, _ in RECORDS.values()}


def test_migrations_run_in_turn_from_the_files_version_and_from_the_inside_out(monkeypatch):
    steps = {
        1: {"a": lambda old: {"b": old + 1}},
        2: {"b": lambda old: {"c": 10 * old}, "outer": lambda old: {"outer": old[0]["c"]}},
    }
    monkeypatch.setattr(migrations, "UPGRADES", [steps])
    monkeypatch.setattr(migrations, "FORMAT", 3)
    assert migrations.migrated({"outer": [{"a": 1}]}, 1) == {"outer": 20}
    assert migrations.migrated([{"a": 1}, {"b": 1}], 2) == [{"a": 1}, {"c": 10}]


@pytest.mark.parametrize("old", sorted(FIXTURES.glob("format*/*.grshrink")), ids=lambda p: p.stem)
def test_an_old_file_can_be_saved_in_todays_format(old, tmp_path):
    load(old).save(tmp_path / "new")
    assert str(load(tmp_path / "new").summary()) == str(load(old).summary())
