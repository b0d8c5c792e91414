"""The functions that formulas call, which also work on arrays and in plain patsy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .basis import Basis, as_points
from .blocks import FloatArray
from .constrained import Constrained
from .errors import FormulaError, unknown
from .knots import Cubic, ThinPlate
from .mixture import Mix
from .periodic import Periodic
from .smooth import Smooth
from .surfaces import Interaction, Radial, Tensor

#: The built-in bases by name, which is how a saved model refers to them.
BASES: dict[str, type[Basis]] = {
    each.__name__: each
    for each in (Cubic, ThinPlate, Smooth, Constrained, Periodic, Tensor, Interaction, Radial, Mix)
}


class SplineTerm:
    """A function that turns variables into spline columns.

    Called on arrays, it learns from them and returns the (n, k) columns. Inside a patsy or
    statsmodels formula it is a stateful transform, so new data get the training knots.

    Parameters
    ----------
    name : str
    bases : subclasses of `Basis`
        The basis for one variable, then that for two, if there is one.
    variants : subclasses of `Basis`
        The basis for one variable when the option of that name is given.
    """

    def __init__(self, name: str, *bases: type[Basis], **variants: type[Basis]) -> None:
        self.__name__ = name
        self.bases = bases
        self.variants = variants

    def __repr__(self) -> str:
        return f"<spline term {self.__name__}>"

    def basis(self, n_arguments: int, **options: Any) -> Basis:
        """Check the options and make the basis, which has yet to learn."""
        if not 1 <= n_arguments <= len(self.bases):
            allowed = "one variable" if len(self.bases) == 1 else "one or two variables"
            raise FormulaError(
                f"{self.__name__}() takes {allowed}, not {n_arguments}; give options by name, "
                "as in k=10."
            )
        family = self.bases[n_arguments - 1]
        valid = family.options()
        if n_arguments == 1:
            valid += self.variants
            options = {k: v for k, v in options.items() if v is not None or k not in self.variants}
            asked = [option for option in self.variants if option in options]
            if len(asked) > 1:
                raise FormulaError(f"a curve cannot have both {asked[0]}= and {asked[1]}=.")
            family = self.variants[asked[0]] if asked else family
        elif "shape" in options.keys() & self.variants:
            raise FormulaError("shape= is for a curve of one variable, not for a surface.")
        for option in options.keys() - set(valid):
            raise FormulaError(unknown(f"option of {self.__name__}()", option, [*valid, "by"]))
        return family(**options)

    def bare_basis(self, n_arguments: int, **options: Any) -> Basis:
        """Make a basis whose columns will be used alone, with nothing to hold them to a shape."""
        if isinstance(basis := self.basis(n_arguments, **options), Constrained):
            raise FormulaError("Columns alone cannot hold a shape: use GRShrink.from_formula.")
        return basis

    def __call__(self, *variables: ArrayLike, derivative: int = 0, **options: Any) -> FloatArray:
        basis = self.bare_basis(len(variables), **options).fit(*variables)
        return basis.columns(as_points(variables), derivative)

    def __patsy_stateful_transform__(self) -> "_Transform":
        return _Transform(self)


class _Transform:
    """A spline term under patsy's protocol for stateful transforms."""

    def __init__(self, term: SplineTerm) -> None:
        self._term = term
        self._seen: list[FloatArray] = []

    def memorize_chunk(self, *variables: ArrayLike, derivative: int = 0, **options: Any) -> None:
        self._basis = self._term.bare_basis(len(variables), **options)
        self._seen.append(as_points(variables))

    def memorize_finish(self) -> None:
        self._basis = self._basis.fit(*np.concatenate(self._seen).T)
        self._seen = []

    def transform(self, *variables: ArrayLike, derivative: int = 0, **_: Any) -> FloatArray:
        return self._basis.columns(as_points(variables), derivative)


def spline_term(basis: type[Basis]) -> SplineTerm:
    """Make the formula function for a basis of your own."""
    return SplineTerm(basis.__name__, basis)


cubic = SplineTerm("cubic", Cubic)
thin_plate = SplineTerm("thin_plate", ThinPlate, Radial)
s = SplineTerm("s", Smooth, Tensor, period=Periodic, shape=Constrained)
ti = SplineTerm("ti", Smooth, Interaction, period=Periodic)
mix = SplineTerm("mix", Mix)
