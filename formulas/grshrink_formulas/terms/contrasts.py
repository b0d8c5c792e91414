"""A factor's contrasts: those that users ask for, and the orthonormal ones that priors shrink."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from patsy import PatsyError, Treatment
from patsy.contrasts import code_contrast_matrix
from scipy.linalg import helmert

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import FormulaError, unknown

from ..limits import MAX_CONTRAST_LEVELS, check_term

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A factor's contrasts, and their names with and without a column for the constant."""

    reduced_names: tuple[str, ...]
    full_names: tuple[str, ...]
    reference: int = 0  #: under treatment coding, which needs no matrix
    reduced: FloatArray | None = None  #: (levels, contrasts)
    full: FloatArray | None = None  #: (levels, levels)

    @classmethod
    def of(cls, contrast: Any, levels: Sequence[Hashable], name: str) -> "Contrasts":
        """Apply one of patsy's ways to give contrasts to `levels`."""
        if contrast is None or contrast is Treatment or type(contrast) is Treatment:
            reference = _reference(getattr(contrast, "reference", None), levels, name)
            labels = [each if isinstance(each, str) else repr(each) for each in levels]
            others = labels[:reference] + labels[reference + 1 :]
            return cls(
                tuple(f"[T.{x}]" for x in others), tuple(f"[{x}]" for x in labels), reference
            )
        check_term(name, len(levels), "levels under these contrasts", MAX_CONTRAST_LEVELS)
        if len(levels) == 1:
            return cls.of(None, levels, name)
        try:
            reduced, full = (code_contrast_matrix(f, list(levels), contrast) for f in (False, True))
        except (PatsyError, AttributeError, TypeError, ValueError, IndexError) as error:
            raise FormulaError(f"Cannot use the contrasts of {name}: {error}") from None
        matrices = [np.array(each.matrix, dtype=np.float64) for each in (reduced, full)]
        if matrices[0].shape[0] != len(levels) or not np.isfinite(matrices[0]).all():
            raise FormulaError(
                f"The contrasts of {name} need a finite row per level, {len(levels)}."
            )
        return cls(tuple(reduced.column_suffixes), tuple(full.column_suffixes), 0, *matrices)

    @cached_property
    def _with_constant(self) -> FloatArray:
        assert self.reduced is not None
        return np.column_stack([np.ones(len(self.reduced)), self.reduced])

    def columns(self, *, full: bool) -> tuple[tuple[str, ...], FloatArray]:
        """Give the names and the (levels, ·) matrix of the coding."""
        names, matrix = (self.full_names, self.full) if full else (self.reduced_names, self.reduced)
        if matrix is None:
            matrix = np.delete(np.eye(len(self.full_names)), [self.reference] * (not full), axis=1)
        return names, matrix

    def spans(self, *, full: bool) -> bool:
        """Whether the contrasts, with the constant or in their `full` form, reach every level."""
        if self.full is None:
            return True
        needed = [self._with_constant, self.full] if full else [self._with_constant]
        return all(m.shape[1] == len(m) == np.linalg.matrix_rank(m) for m in needed)

    def split(self, cells: FloatArray) -> FloatArray:
        """Turn values per level, along axis 0, into a constant followed by the contrasts."""
        if self.reduced is not None:
            return _solve(self._with_constant, cells)
        base = cells[self.reference : self.reference + 1]
        return np.concatenate([base, np.delete(cells, self.reference, axis=0) - base])

    def join(self, effects: FloatArray) -> FloatArray:
        """Turn a constant and contrasts, along axis 0, into the full coding's coefficients."""
        if self.full is not None:
            return _solve(self.full, np.tensordot(self._with_constant, effects, 1))
        return np.asarray(np.insert(effects[1:], self.reference, 0, axis=0) + effects[:1])


def _solve(matrix: FloatArray, values: FloatArray) -> FloatArray:
    solved = np.linalg.solve(matrix, values.reshape(len(values), -1))
    return np.asarray(solved.reshape(values.shape), dtype=np.float64)


def _reference(given: Any, levels: Sequence[Hashable], name: str) -> int:
    if given is None:
        return 0
    if given in levels:
        return levels.index(given)
    if isinstance(given, int) and -len(levels) <= given < len(levels):
        return given % len(levels)
    raise FormulaError(unknown(f"reference level of {name}", given, levels))


def subsets(items: Sequence[_Item]) -> Iterable[tuple[_Item, ...]]:
    """List every subset of `items`, from the smallest."""
    return (each for size in range(len(items) + 1) for each in combinations(items, size))


def orthonormal_effects(sizes: Sequence[int], effects: Sequence[tuple[int, ...]]) -> FloatArray:
    """Make an orthonormal basis, (cells, m), of the `effects`: each is a tuple of axes."""
    if len(effects) == 2 ** len(sizes):
        return np.eye(int(np.prod(sizes)))

    def along(effect: tuple[int, ...], axis: int, size: int) -> FloatArray:
        return helmert(size).T if axis in effect else np.full((size, 1), size**-0.5)

    bases = [reduce(np.kron, (along(e, *each) for each in enumerate(sizes))) for e in effects]
    return np.asarray(bases[0] if len(bases) == 1 else np.hstack(bases), dtype=np.float64)
