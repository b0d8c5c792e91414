"""Making the terms, in patsy's order and with its choice of contrasts."""

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from patsy.redundancy import pick_contrasts_for_term

from grshrink_bases import Mix
from grshrink_bases.errors import FormulaError

from .coding import Coding, subsets
from .expressions import clock_of
from .learning import Learnt
from .limits import check_magnitude, check_model, check_term
from .plan import Piece, Plan, Special
from .terms import Category, Numbers, Term

_Product = tuple[Piece, ...]
_Codings = dict[_Product, list[dict[Piece, bool]]]

_MAX_FACTORS = 8
_ONE_COLUMN = ("",)


class Assembler:
    """Turns a plan, and what the first pass learnt, into terms."""

    def __init__(self, plan: Plan, learnt: Learnt, *, intercept: bool) -> None:
        self._plan, self._learnt, self._intercept = plan, learnt, intercept
        ranges = learnt.ranges
        self._bounds = list(zip(ranges.low.tolist(), ranges.high.tolist(), strict=True))
        self._means = ranges.mean.tolist() if intercept else [0.0] * len(self._bounds)
        products = [term for term in plan.terms if isinstance(term, tuple)]
        self._products = [(), *products] if intercept else products
        self._coding = {
            piece: Coding.of(piece.contrast, self._category(piece).levels, piece.name)
            for piece in dict.fromkeys(p for term in products for p in term if p.categorical)
        }
        self._factors = set(self._coding)
        self._codings: _Codings = {}
        self._families: dict[frozenset[Piece], list[_Product]] = {}
        self._choose_codings()
        self._patsy_families = self._families
        if as_numbers := {piece for piece in self._factors if self._is_numbers(piece)}:
            self._factors -= as_numbers
            self._choose_codings()

    def _family(self, term: _Product) -> frozenset[Piece]:
        return frozenset(term) - self._factors

    def _choose_codings(self) -> None:
        """Group the terms that multiply the same numbers, and let patsy code each group."""
        self._families, self._codings = {frozenset(): []}, {}
        for term in self._products if self._coding else ():
            self._families.setdefault(self._family(term), []).append(term)
        for numbers, terms in self._families.items():
            terms.sort(key=len)
            used: set[object] = set()
            for term in terms if any(len(term) > len(numbers) for term in terms) else ():
                if len(term) - len(numbers) > _MAX_FACTORS:
                    raise FormulaError(
                        f"{_name(term)} is over the limit of {_MAX_FACTORS} factors."
                    )
                stand_in = SimpleNamespace(factors=term)
                self._codings[term] = pick_contrasts_for_term(stand_in, numbers, used)

    def _is_numbers(self, piece: Piece) -> bool:
        """Whether a factor is better taken as its contrast columns.

        So it is when they do not reach every level, and for a boolean that is coded 0 and 1
        in whatever order the terms come.
        """
        uses = [c.get(piece) for term, each in self._codings.items() if piece in term for c in each]
        levels = self._category(piece).levels
        flag = not piece.explicit and levels == (False, True) and isinstance(levels[0], bool)
        terms = (term for term in self._codings if piece in term)
        if flag and all(self._is_covered(set(term) - {piece}, term) for term in terms):
            return True
        return not self._coding[piece].spans(full=True in uses)

    def _is_covered(self, pieces: set[Piece], term: _Product) -> bool:
        """Whether a term of lower order than `term`, with the same numbers, has all `pieces`."""
        family = self._families[self._family(term)]
        return any(len(other) < len(term) and pieces.issubset(other) for other in family)

    def terms(self, *, reorder: bool) -> list[Term]:
        """Make the terms: in the order typed, or else with factors first as patsy has them."""
        order: list[_Product | Special] = list(self._plan.terms)
        if reorder and self._coding:
            first = {term: at for at, term in enumerate(order)} | {(): -1}
            ranks: dict[_Product | Special, tuple[int, int]] = {}
            for numbers, terms in self._patsy_families.items():
                start = min(first[term] for term in terms) if numbers else -1
                ranks |= {term: (start, at) for at, term in enumerate(terms)}
            order.sort(key=lambda term: ranks.get(term, (first[term], 0)))
        return [self._plain(t) if isinstance(t, tuple) else self._special(t) for t in order]

    def _category(self, piece: Piece, coding: Coding | None = None) -> Category:
        levels = self._learnt.encoder.categorical[piece.slot].levels
        assert levels is not None
        return Category(piece.name, levels, piece.slot, coding)

    def _numbers(self, piece: Piece) -> Numbers:
        if piece.categorical:
            coding = self._coding[piece]
            lookup = np.array([[0.0], [1.0]]) if coding.reduced is None else coding.reduced
            return Numbers(piece.name, coding.reduced_names, piece.slot, lookup)
        _, node, start, width = self._plan.numeric[piece.slot]
        suffixes = _ONE_COLUMN if width == 1 else tuple(f"[{each}]" for each in range(width))
        return Numbers(piece.name, suffixes, start, None, clock_of(node))

    def _plain(self, pieces: _Product) -> Term:
        if len(pieces) == 1 and not pieces[0].categorical:  # kept short for very wide models
            (piece,) = pieces
            only = self._numbers(piece)
            rows = slice(only.slot, only.slot + len(only.suffixes))
            shift, bounds = tuple(self._means[rows]), tuple(self._bounds[rows])
            name = piece.name
            return Term(name, "numeric", piece.variables, (only,), (), shift, bounds, order=(name,))
        factors = [piece for piece in pieces if piece in self._factors]
        term = Term(
            _name(pieces),
            "factor" if factors else "numeric",
            _variables(pieces),
            tuple(self._numbers(piece) for piece in pieces if piece not in self._factors),
            tuple(self._category(piece, self._coding[piece]) for piece in factors),
            order=tuple(piece.name for piece in pieces),
        )
        check_term(term.name, term.width)
        if not factors:
            return self._with_ranges(term)
        effects = tuple(
            axes
            for axes in subsets(range(len(factors)))
            if not self._is_covered({factors[axis] for axis in axes}, pieces)
        )
        codings = tuple(
            tuple((at, coding[piece]) for at, piece in enumerate(factors) if piece in coding)
            for coding in self._codings[pieces]
        )
        return replace(term, codings=codings, effects=effects)

    def _with_ranges(self, term: Term) -> Term:
        """Give a product the shift and bounds that its factors' own imply."""
        shift, bounds = np.ones(1), np.ones((1, 2))
        for each in term.numbers:
            rows = slice(each.slot, each.slot + len(each.suffixes))
            if each.lookup is None:
                means, ends = np.array(self._means[rows]), np.array(self._bounds[rows])
            else:
                means = each.lookup.mean(axis=0) * self._intercept
                ends = np.column_stack([each.lookup.min(axis=0), each.lookup.max(axis=0)])
            corners = np.einsum("ia,jb->ijab", ends, bounds).reshape(-1, 4)
            shift, bounds = np.kron(means, shift), np.column_stack([corners.min(1), corners.max(1)])
            check_magnitude(term.name, float(np.abs(bounds).max()))
        return replace(
            term,
            shift=tuple(shift.tolist()),
            bounds=tuple((low, high) for low, high in bounds.tolist()),
        )

    def _special(self, planned: Special) -> Term:
        by = planned.by
        variables = _variables([*planned.arguments, *filter(None, [by])])
        if planned.basis is None:
            return Term(
                planned.name, "random", variables, (), (self._category(planned.arguments[0]),)
            )
        term = Term(
            planned.name,
            "smooth",
            variables,
            (self._numbers(by),) if by and not by.categorical else (),
            (self._category(by),) if by and by.categorical else (),
            basis=self._learnt.bases[planned],
            arguments=tuple(map(self._numbers, planned.arguments)),
            regular=self._learnt.regular[planned],
        )
        if not isinstance(term.basis, Mix):
            check_term(term.name, term.width)
        return term


def _name(pieces: _Product) -> str:
    return ":".join(piece.name for piece in pieces)


def _variables(pieces: Sequence[Piece]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for piece in pieces for name in piece.variables))


def check_terms(terms: Sequence[Term], rows: int) -> None:
    """Refuse a model with no terms, or with too many columns."""
    if not terms:
        raise FormulaError("The model has no terms, not even an intercept.")
    widths = [1 if isinstance(term.basis, Mix) else term.width for term in terms]
    check_model(rows, sum(widths), terms[widths.index(max(widths))].name)
