"""Saving a fitted model as a zip of JSON and ``.npy`` arrays. docs/saving.md has the format."""

import functools
import hashlib
import io
import json
import os
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grshrink_bases.errors import GRShrinkError

from ..inference import Findings
from ..results.record import Record
from .migrations import migrated
from .schema import FORMAT
from .tree import MissingFunctionError, Reader, to_tree

_DIGEST_LENGTH = 64


def write(record: Record, findings: Findings, path: str | os.PathLike[str]) -> None:
    """Write a fit to `path`, which afterwards holds either all of it or what it held before."""
    arrays: list[NDArray[Any]] = []
    saved = {"format": FORMAT, "record": record, "findings": findings}
    model = {key: to_tree(value, arrays) for key, value in saved.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        text = json.dumps(model, separators=(",", ":"), allow_nan=False)
        archive.writestr(zipfile.ZipInfo("model.json"), text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            np.save(member := io.BytesIO(), array, allow_pickle=False)
            method = zipfile.ZIP_DEFLATED if _compresses(array) else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(f"{number}.npy"), member.getbuffer(), method, 1)
        archive.comment = b"0" * _DIGEST_LENGTH
    body = content.getbuffer()[:-_DIGEST_LENGTH]
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise GRShrinkError(f"{path} is a pipe or a device, and a model is saved only to a file.")
    try:
        mode = target.stat().st_mode & 0o777 if target.exists() else None
        opener = functools.partial(os.open, mode=0o666 if mode is None else mode & 0o600)
        with open(partial, "xb", opener=opener) as file:
            file.writelines([body, _digest(body)])
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            _inherit(partial, target, mode)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _inherit(new: Path, old: Path, mode: int) -> None:
    """Give `new` the access that `old` has. If it cannot have the same group, no group has any."""
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            os.chown(new, -1, group)
        except PermissionError:
            mode &= ~0o070
    new.chmod(mode)


def _compresses(array: NDArray[Any]) -> bool:
    """Whether `array` is worth deflating. Floats are not, unless most repeat a neighbour."""
    if array.dtype != np.float64:
        return True
    bits = array.ravel(order="K").view(np.int64)
    return bool(np.count_nonzero(bits[1:] != bits[:-1]) < array.size / 2)


def read(path: str | os.PathLike[str], functions: Mapping[str, Any]) -> tuple[Record, Findings]:
    """Read what `write` wrote. `functions` are the user's own, by name."""
    content = Path(path).read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            model = json.loads(archive.read("model.json"))
            if 1 <= model["format"] <= FORMAT:
                return _results(model, archive, content, functions)
    except MissingFunctionError:
        raise
    except Exception as error:  # whatever a damaged file leads to
        raise GRShrinkError(f"{path} is damaged, or is not a grshrink model: {error}") from error
    raise GRShrinkError(
        f"{path} is in format {model['format']!r}, but this version of grshrink reads formats "
        f"up to {FORMAT}. Upgrade grshrink to load it."
    )


def _digest(body: memoryview) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _results(
    model: Mapping[str, Any], archive: zipfile.ZipFile, content: bytes, functions: Mapping[str, Any]
) -> tuple[Record, Findings]:
    if _digest(memoryview(content)[:-_DIGEST_LENGTH]) != content[-_DIGEST_LENGTH:]:
        raise ValueError("its checksum does not match, so it was altered after it was saved")

    def array(number: int) -> NDArray[Any]:
        with archive.open(f"{number}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    model, reader = migrated(model, model["format"]), Reader(array, functions)
    record, findings = reader.read(model["record"]), reader.read(model["findings"])
    if not (isinstance(record, Record) and isinstance(findings, Findings)):
        raise ValueError("it holds no fit")
    if not len(record.mean) == len(record.covariance.root) == record.design.width:
        raise ValueError("its coefficients do not match its terms")
    return record, findings
