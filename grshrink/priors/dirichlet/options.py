"""The options of the Dirichlet process prior, which `DirichletProcess` describes."""

from dataclasses import dataclass

import numpy as np

from grshrink_bases.errors import PriorError

from ..sampling.chains import Sampling, check_positive


@dataclass(frozen=True)
class Options(Sampling):
    precision: float | None = None
    precision_prior: tuple[float, float, float] = (0.5, 0.5, 2.0)
    tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(tau=self.tau)
        if not (isinstance(self.precision, float) and self.precision == np.inf):
            check_positive(precision=self.precision)
        given = self.precision_prior
        if not isinstance(given, tuple | list) or len(given) != 3 or None in given:
            raise PriorError(f"precision_prior must be (a, b, centre), not {given!r}.")
        for value in given:
            check_positive(precision_prior=value)
        object.__setattr__(self, "precision_prior", tuple(given))
