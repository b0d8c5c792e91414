"""The results that users hold: a fit, tied to its model, its plots and its file."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from grshrink_bases.errors import GRShrinkError

from .fitting.fit import Fit
from .results import FitResults
from .results.record import Record
from .saving import archive


class Results(FitResults):
    """What ``model.fit()`` and ``grshrink.load()`` return.

    A prior's own tables are attributes too: ``models`` under ``mix`` and "bma", for example.

    Attributes
    ----------
    record : Record
        The numbers behind everything here.
    posterior : Posterior or None
        The same with the rows that gave it. None after `remove_data` or a load, as is `prior`
        after a load.
    """

    @classmethod
    def of(cls, posterior: Fit, model: Any) -> "Results":
        results = cls(Record.of(posterior))
        results.posterior, results.prior, results._model = posterior, posterior.prior, model
        return results

    @property
    def best_model(self) -> "Results":
        """Under ``mix``, the most probable single basis, as a fit of its own."""
        best = self._with_rows("best_model", lambda posterior: posterior.best)
        if best is None:
            raise GRShrinkError("Only a formula with mix() has a best model to pick out.")
        return Results.of(best, None)

    def plot(self, terms: Any = None, **options: Any) -> Any:
        """Draw a panel for each term's partial effect. See `grshrink.plots.partial_effects`."""
        from .plots import partial_effects

        return partial_effects(self, terms, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its rows, to a file that `grshrink.load` reads."""
        archive.write(self.record, self.findings, path)


def load(
    path: str | os.PathLike[str],
    functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]] = (),
) -> Results:
    """Read a model that ``results.save`` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
    functions : dict by name, or list
        The functions, stateful transforms and bases of your own that the formula uses. The
        file may call whatever is given here, so give no more than those.
    """
    if not isinstance(functions, Mapping):
        listed = [functions] if callable(functions) else functions
        functions = {each.__name__: each for each in listed}
    return Results(*archive.read(path, functions))
