"""Making the terms, in patsy's order and with its choice of contrasts.

In ``a + a:b`` the product can fit all that ``a`` can, so its coefficients are reported less those
of the terms below it. patsy decides this among the terms that multiply the same numbers, and we
ask it, so that names and values agree with statsmodels'. The same families tell which effects a
term adds to those of lower order, and so what a prior shrinks.
"""

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from patsy.redundancy import pick_contrasts_for_term

from grshrink_bases import Mix
from grshrink_bases.errors import FormulaError

from ..expressions.times import clock_of
from ..limits import (
    MAX_CORRELATED_EFFECTS,
    MAX_EFFECTS,
    MAX_FACTORS,
    MAX_LEVEL_EFFECTS,
    MAX_TERM_COLUMNS,
    check_magnitude,
    check_model,
    check_term,
)
from ..terms.contrasts import Contrasts, subsets
from ..terms.factor import FactorTerm
from ..terms.numeric import NumericTerm
from ..terms.random import RandomTerm
from ..terms.smooth import SmoothTerm
from ..terms.term import Category, Numbers, Term
from .first_pass import Learnt
from .overlap import without_overlap
from .plan import Plan, Special, Variable

_Product = tuple[Variable, ...]
_Codings = dict[_Product, list[dict[Variable, bool]]]


class Assembler:
    """Turns a plan, and what the first pass learnt, into terms."""

    def __init__(self, plan: Plan, learnt: Learnt, *, intercept: bool) -> None:
        self._plan, self._learnt, self._intercept = plan, learnt, intercept
        ranges = learnt.ranges
        self._bounds = list(zip(ranges.low.tolist(), ranges.high.tolist(), strict=True))
        self._means = ranges.mean.tolist() if intercept else [0.0] * len(self._bounds)
        products = [term for term in plan.terms if isinstance(term, tuple)]
        self._products = [(), *products] if intercept else products
        self._contrasts = {
            variable: Contrasts.of(
                variable.contrast, self._category(variable).levels, variable.name
            )
            for variable in dict.fromkeys(p for term in products for p in term if p.categorical)
        }
        self._factors = set(self._contrasts)
        self._codings: _Codings = {}
        self._families: dict[frozenset[Variable], list[_Product]] = {}
        self._choose_codings()
        self._patsy_families = self._families
        if as_numbers := {variable for variable in self._factors if self._is_numbers(variable)}:
            self._factors -= as_numbers
            self._choose_codings()

    def _family(self, term: _Product) -> frozenset[Variable]:
        return frozenset(term) - self._factors

    def _choose_codings(self) -> None:
        """Group the terms that multiply the same numbers, and let patsy code each group."""
        self._families, self._codings = {frozenset(): []}, {}
        for term in self._products if self._contrasts else ():
            self._families.setdefault(self._family(term), []).append(term)
        for numbers, terms in self._families.items():
            terms.sort(key=len)
            used: set[object] = set()
            for term in terms if any(len(term) > len(numbers) for term in terms) else ():
                if len(term) - len(numbers) > MAX_FACTORS:
                    raise FormulaError(f"{_name(term)} is over the limit of {MAX_FACTORS} factors.")
                stand_in = SimpleNamespace(factors=term)
                self._codings[term] = pick_contrasts_for_term(stand_in, numbers, used)

    def _is_numbers(self, variable: Variable) -> bool:
        """Whether a factor is better taken as its contrast columns.

        So it is when they do not reach every level, and for a boolean that is coded 0 and 1
        in whatever order the terms come.
        """
        uses = [
            c.get(variable)
            for term, each in self._codings.items()
            if variable in term
            for c in each
        ]
        levels = self._category(variable).levels
        flag = not variable.explicit and levels == (False, True) and isinstance(levels[0], bool)
        terms = (term for term in self._codings if variable in term)
        if flag and all(self._is_covered(set(term) - {variable}, term) for term in terms):
            return True
        return not self._contrasts[variable].spans(full=True in uses)

    def _is_covered(self, variables: set[Variable], term: _Product) -> bool:
        """Whether a term of lower order than `term`, with the same numbers, has all `variables`."""
        family = self._families[self._family(term)]
        return any(len(other) < len(term) and variables.issubset(other) for other in family)

    def terms(self, *, reorder: bool) -> list[Term]:
        """Make the terms: in the order typed, or else with factors first as patsy has them."""
        order: list[_Product | Special] = list(self._plan.terms)
        if reorder and self._contrasts:
            first = {term: at for at, term in enumerate(order)} | {(): -1}
            ranks: dict[_Product | Special, tuple[int, int]] = {}
            for numbers, terms in self._patsy_families.items():
                start = min(first[term] for term in terms) if numbers else -1
                ranks |= {term: (start, at) for at, term in enumerate(terms)}
            order.sort(key=lambda term: ranks.get(term, (first[term], 0)))
        made = [self._plain(t) if isinstance(t, tuple) else self._special(t) for t in order]
        ordered = {t.by.name for t in order if isinstance(t, Special) and t.by and t.by.ordered}
        return without_overlap(made, ordered)

    def _category(self, variable: Variable, contrasts: Contrasts | None = None) -> Category:
        levels = self._learnt.encoder.categorical[variable.slot].levels
        assert levels is not None
        return Category(variable.name, levels, variable.slot, contrasts)

    def _numbers(self, variable: Variable) -> Numbers:
        if variable.categorical:
            coding = self._contrasts[variable]
            lookup = np.array([[0.0], [1.0]]) if coding.reduced is None else coding.reduced
            return Numbers(variable.name, coding.reduced_names, variable.slot, lookup)
        _, node, start, width = self._plan.numeric[variable.slot]
        suffixes = ("",) if width == 1 else tuple(f"[{each}]" for each in range(width))
        return Numbers(variable.name, suffixes, start, None, clock_of(node))

    def _plain(self, variables: _Product) -> Term:
        if len(variables) == 1 and not variables[0].categorical:  # kept short for very wide models
            only = self._numbers(variables[0])
            rows = slice(only.slot, only.slot + len(only.suffixes))
            ranges = tuple(self._means[rows]), tuple(self._bounds[rows])
            return NumericTerm(only.name, variables[0].columns, (only,), (), (only.name,), *ranges)
        factors = [each for each in variables if each in self._factors]
        numbers = tuple(self._numbers(each) for each in variables if each not in factors)
        categories = tuple(self._category(each, self._contrasts[each]) for each in factors)
        shared = _name(variables), _columns(variables), numbers, categories
        alone = len(variables) == len(factors) == 1  # then two rows a level make any number useful
        most = max(MAX_TERM_COLUMNS, self._learnt.ranges.count // 2 * alone)
        check_term(shared[0], Term(*shared).width, "levels" if alone else "columns", most)
        order = tuple(each.name for each in variables)
        if not factors:
            return self._with_ranges(NumericTerm(*shared, order))
        effects = tuple(
            axes
            for axes in subsets(range(len(factors)))
            if not self._is_covered({factors[axis] for axis in axes}, variables)
        )
        codings = tuple(
            tuple((at, coding[each]) for at, each in enumerate(factors) if each in coding)
            for coding in self._codings[variables]
        )
        return FactorTerm(*shared, order, codings, effects)

    def _with_ranges(self, term: NumericTerm) -> Term:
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
        pairs = tuple((low, high) for low, high in bounds.tolist())
        return replace(term, shift=tuple(shift.tolist()), bounds=pairs)

    def _random(self, planned: Special, group: Variable) -> Term:
        """Make a random term. Without an intercept, its first factor is coded in full."""
        numbers, full = [], not planned.constant
        for each in planned.arguments:
            if each.categorical:
                levels = self._category(each).levels
                check_term(each.name, len(levels), "levels with a slope each", MAX_LEVEL_EFFECTS)
                coding = Contrasts.of(each.contrast, levels, each.name)
                names, lookup = coding.columns(full=full)
                numbers.append(Numbers(each.name, names, each.slot, lookup))
                full = False
            else:
                numbers.append(self._numbers(each))
        curve = planned.basis and self._learnt.smooths[planned]["basis"]
        means, centres, bounds = self._learnt.ranges.mean, list[float](), []
        for slopes in numbers:
            rows, plain = (
                slice(slopes.slot, slopes.slot + len(slopes.suffixes)),
                slopes.lookup is None,
            )
            centres += means[rows].tolist() if plain else [0.0] * len(slopes.suffixes)
            bounds += self._bounds[rows] * plain
        term = RandomTerm(
            planned.name,
            _columns([group, *planned.arguments]),
            tuple(numbers),
            (self._category(group),),
            bounds=tuple(bounds),
            constant=planned.constant,
            correlated=planned.correlated,
            centres=tuple(centres) * bool(curve or (planned.constant and planned.correlated)),
            curve=curve,
        )
        check_term(term.name, term.size, "effects for each level", MAX_LEVEL_EFFECTS)
        if planned.correlated and not curve:
            what = "correlated effects for each level"
            check_term(term.name, term.size, what, MAX_CORRELATED_EFFECTS)
        check_term(term.name, term.width, "effects", MAX_EFFECTS)
        return term

    def _special(self, planned: Special) -> Term:
        name, arguments, by = planned.name, planned.arguments, [*filter(None, [planned.by])]
        columns = _columns([*arguments, *by])
        if planned.group is not None:
            return self._random(planned, planned.group)
        term = SmoothTerm(
            name,
            columns,
            tuple(self._numbers(each) for each in by if not each.categorical),
            tuple(self._category(each) for each in by if each.categorical),
            arguments=tuple(map(self._numbers, arguments)),
            **self._learnt.smooths[planned],
        )
        if not isinstance(term.basis, Mix):
            check_term(name, term.width)
        return term


def _name(variables: _Product) -> str:
    return ":".join(variable.name for variable in variables)


def _columns(variables: Sequence[Variable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for variable in variables for name in variable.columns))


def check_terms(terms: Sequence[Term], rows: int) -> None:
    """Refuse a model with no terms, or with too many columns."""
    if not terms:
        raise FormulaError("The model has no terms, not even an intercept.")
    widths = [1 if isinstance(term.basis, Mix) or term.levelwise else term.width for term in terms]
    check_model(rows, sum(widths), terms[widths.index(max(widths))].name)
