"""What a group of working columns stands for, and how the priors treat it in consequence."""

from typing import NamedTuple


class Role(NamedTuple):
    """The traits of a group of columns. A new kind of term names one of `ROLES`, or adds one."""

    #: Whether each column is a variable of its own, so that all such groups can share a prior.
    single: bool = False
    #: Whether the columns compare a factor's levels. Factors' variances are alike, a priori.
    contrasts: bool = False
    #: Whether a choice among models takes or drops all the columns together.
    indivisible: bool = False
    #: Whether the columns are a smooth's bends, whose basis can grow and prior can change shape.
    rough: bool = False
    #: Whether the columns are the trend that a smooth is left with when it has no bends.
    trend: bool = False
    label: str = ""  #: comes before a column's number in its name

    @property
    def parametric(self) -> bool:
        return self.single or self.contrasts


ROLES = {
    "plain": Role(single=True),
    "factor": Role(contrasts=True, indivisible=True),
    "random": Role(indivisible=True),
    "polynomial": Role(trend=True, label="polynomial "),
    "knots": Role(rough=True, label="knot "),
    "cycle": Role(label="cycle "),
}
