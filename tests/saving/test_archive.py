"""Saved models: what they hold, what they refuse, and that loading one runs nothing."""

import copy
import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import GRShrink, GRShrinkError, load
from grshrink.saving.schema import FORMAT


def make_frame(count=80):
    rng = np.random.default_rng(2)
    x = rng.random(count)
    return pd.DataFrame(
        {
            "y": np.sin(5 * x) + rng.normal(0, 0.2, count),
            "x": x,
            "z": rng.normal(size=count),
            "g": pd.Categorical(rng.choice(["low", "high"], count), ["low", "high"], ordered=True),
            "t": pd.date_range("2020", periods=count, freq="37h", tz="America/New_York"),
            "w": rng.uniform(1, 2, count),
            "unused": "confidential",
        }
    )


FRAME = make_frame()
FIXTURES = sorted(Path(__file__).parents[1].glob("fixtures/format*/*.grshrink"))


def fit(formula, frame=FRAME, prior="bgr1", **options):
    return GRShrink.from_formula(formula, frame, eval_env=1, **options).fit(prior)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.grshrink"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, contents):
    """Write `contents` as a model file with a valid checksum, as the docs describe it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
        archive.comment = b"0" * 64
    body = buffer.getvalue()[:-64]
    path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())


@pytest.mark.parametrize(
    "terms",
    [
        "np.log1p(x) + I(z**2 / 3) + np.where(z > 0, x, -np.inf < z) + offset(0.1 * z)",
        "center(x) * standardize(z) + C(g, Sum) + I(g > 'low'):x",
        "bs(x, df=4) + te(cr(x, df=3), cc(z, df=3)) + cubic(z, k=4):g",
        "s(t, period='week') + C(t.dt.day_of_week) + I(t > pd.Timestamp('2020-02-01', tz='UTC'))",
        "pd.cut(x, [0, 0.5, 1]) + g.map({'low': 1, 'high': 4}).astype(float):z + C(t.dt.year)",
        "t:z + I(t - pd.Timedelta('1D')) + g.isin({'low'}) + x.clip(0.2, 0.8)",
    ],
)
def test_expressions_of_every_allowed_kind_are_saved(terms, path):
    results = fit(f"y ~ {terms}", weights="w")
    results.save(path)
    assert_array_equal(
        load(path).get_prediction(FRAME).summary_frame(),
        results.get_prediction(FRAME).summary_frame(),
    )


def test_a_model_of_arrays_is_saved_and_can_be_saved_again(path):
    exog = np.random.default_rng(0).normal(size=(20, 30))
    results = GRShrink(exog[:, 0] + exog[:, 1], exog).fit()
    results.save(path)
    first = path.read_bytes()
    load(path).save(str(path))
    assert path.read_bytes() == first
    assert_array_equal(
        load(path).get_prediction(exog).se_mean, results.get_prediction(exog).se_mean
    )


def test_a_file_holds_no_rows_and_does_not_grow_with_them(path):
    sizes = []
    for count in 100, 1900:
        frame = make_frame(count)
        fit("y ~ s(x, k=8) + z + g", frame, None, weights="w").save(path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.05 * sizes[0] < 20_000
    content = b"".join(members(path).values())
    assert b"confidential" not in content and b"unused" not in content
    values = frame[["y", "x", "z", "w"]].to_numpy().ravel().tolist()
    found = [v for v in values if repr(v).encode() in content or np.float64(v).tobytes() in content]
    assert set(found) <= {*frame.x.agg(["min", "max"]), *frame.z.agg(["min", "max"])}
    with pytest.raises(GRShrinkError, match="needs the training rows"):
        _ = load(path).resid


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_file_of_each_format_still_predicts_what_it_did(file):
    loaded, expected = load(file), json.loads(file.with_name("expected.json").read_text())
    table = loaded.get_prediction(expected["rows"]).summary_frame()
    assert_allclose(table, expected["predictions"][file.stem], rtol=1e-9, atol=1e-9)
    assert loaded.record.prior in str(loaded.summary())


class Shifted:
    def memorize_chunk(self, x):
        self.least = x.min()

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x - self.least


shifted = patsy.stateful_transform(Shifted)


def test_the_callers_own_functions_must_be_passed_to_load(path):
    def bend(x):
        return x**1.5

    results = fit("y ~ bend(shifted(z))")
    results.save(path)
    with pytest.raises(GRShrinkError, match=r"functions=\{'bend': bend\}"):
        load(path, {"shifted": shifted})
    loaded = load(path, {"shifted": shifted, "bend": bend})
    assert_array_equal(loaded.predict(FRAME[:5]), results.predict(FRAME[:5]))


@pytest.mark.parametrize("term", ["x.apply(np.exp)", "x.map(lambda v: v**2)", "I(0 < x[:])"])
def test_code_cannot_be_saved_and_the_old_file_survives(term, path):
    path.write_text("before")
    with pytest.raises(GRShrinkError, match="holds no code"):
        fit(f"y ~ {term}").save(path)
    assert path.read_text() == "before"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("before")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=path.name):
        fit("y ~ x").save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["before"]


def test_any_truncation_or_changed_byte_is_noticed(path):
    fit("y ~ x").save(path)
    content = path.read_bytes()
    for at in [*range(0, len(content), 97), len(content) - 1]:
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(GRShrinkError, match="damaged"):
                load(path)


def test_a_later_format_asks_for_an_upgrade(path):
    rewrite(path, {"model.json": json.dumps({"format": FORMAT + 1})})
    with pytest.raises(GRShrinkError, match=rf"format {FORMAT + 1}.*Upgrade"):
        load(path)


class Touch:
    def __init__(self, target):
        self.target = str(target)

    def __reduce__(self):
        return os.mkdir, (self.target,)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"name":"log"}', '{"name":"save"}'),
        ('{"name":"log"}', '{"name":"eval"}'),
        ('"path":"abs"', '"path":"to_pickle"'),
        ('"path":"abs"', '"path":"__class__"'),
        ('{"Builtin":{"name":"log"}}', '{"own function":"os.mkdir"}'),
        ('{"Builtin":{"name":"log"}}', '{"type":"str"}'),
        ('{"Builtin":{"name":"log"}}', '{"Python":{"code":"1","columns":[],"scope":{"dict":[]}}}'),
        ('{"Name":{"column":"x"}}', '{"Constant":{"value":2}}'),
    ],
)
def test_an_expression_outside_the_allowed_ones_is_refused_despite_its_checksum(old, new, path):
    results = fit("y ~ np.log(x) + z.abs()")
    results.save(path)
    contents = members(path)
    rewrite(path, contents)
    assert_array_equal(load(path).params, results.params)
    assert old.encode() in contents["model.json"]
    rewrite(path, contents | {"model.json": contents["model.json"].decode().replace(old, new)})
    with pytest.raises(GRShrinkError):
        load(path)


def test_a_pickle_is_never_opened_as_a_file_or_as_an_array(path):
    marker = path.with_name("ran")
    fit("y ~ x").save(path)
    array = io.BytesIO()
    np.save(array, np.array([Touch(marker)]))
    rewrite(path, members(path) | {"0.npy": array.getvalue()})
    path.with_name("pickle").write_bytes(pickle.dumps(Touch(marker)))
    for each in path, path.with_name("pickle"):
        with pytest.raises(GRShrinkError, match="damaged"):
            load(each)
    assert not marker.exists()


def test_pickle_and_joblib_carry_a_fit_from_a_function_to_a_new_process(tmp_path):
    power, frame = 1.5, make_frame()

    def bend(x):
        return x**power

    results = GRShrink.from_formula("y ~ s(x) + bend(w) + I(z * power) + bs(z, 4) + g", frame).fit()
    expected = results.predict(frame)
    assert_array_equal(copy.deepcopy(results).predict(frame), expected)
    assert b"confidential" not in pickle.dumps(results)
    (tmp_path / "a").write_bytes(pickle.dumps((results, frame)))
    joblib.dump((results, frame), tmp_path / "b")
    script = """
import pickle, joblib
for results, frame in pickle.load(open("a", "rb")), joblib.load("b"):
    print(results.predict(frame).tolist())
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert_allclose(list(map(json.loads, output.splitlines())), [expected] * 2, rtol=1e-13)


@pytest.mark.skipif(os.name != "posix", reason="modes and pipes are POSIX's")
def test_saving_keeps_a_files_mode_and_refuses_a_pipe(path):
    results = fit("y ~ x")
    path.touch()
    usual = path.stat().st_mode
    for mode in 0o600, 0o664, 0o400:
        path.chmod(mode)
        results.save(path)
        assert path.stat().st_mode & 0o777 == mode
    results.save(new := path.with_name("new"))
    assert new.stat().st_mode == usual
    os.mkfifo(pipe := path.with_name("pipe"))
    with pytest.raises(GRShrinkError, match="pipe or a device"):
        results.save(pipe)
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    "term",
    [
        "bs(x, 5, None, 2, True)",
        "cr(x, 4, constraints='center')",
        "te(cc(x, 3), cr(z, 3), constraints='center')",
    ],
)
def test_patsys_splines_are_saved_by_their_knots_alone(term, path):
    fit(f"y ~ 0 + {term}", prior="ols").save(path)
    assert b'"_' not in members(path)["model.json"]
    y, columns = patsy.dmatrices(f"y ~ 0 + {term}", FRAME)
    expected = columns @ np.linalg.lstsq(columns, y[:, 0])[0]
    assert_allclose(load(path).predict(FRAME), expected, atol=1e-10)
