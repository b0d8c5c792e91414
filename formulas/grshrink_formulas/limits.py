"""The largest models that are accepted. Each limit is checked before the memory is taken."""

from grshrink_bases.errors import DataError

#: The most levels, or columns, of one term.
MAX_TERM_COLUMNS = 10_000
#: The levels beyond which a factor on its own is fitted level by level, and not as columns.
MANY_LEVELS = 1_000
#: The most effects, levels × those of each, of one random term, or levels of such a factor.
MAX_EFFECTS = 3_000_000
#: The most effects that one random term gives each level.
MAX_LEVEL_EFFECTS = 40
#: The most of those that may be correlated: each pair is a parameter of the search.
MAX_CORRELATED_EFFECTS = 20
#: The most effects of the random terms that are crossed with the largest, which are held densely.
MAX_CROSSED_EFFECTS = 6_000
#: The most levels of a factor whose contrasts are not treatment contrasts, and so are a matrix.
MAX_CONTRAST_LEVELS = 2_000
#: The most entries, rows × columns, of a matrix that one expression computes and the model holds.
MAX_COMPUTED_ENTRIES = 250_000_000
#: The most factors in one product.
MAX_FACTORS = 8
#: The most columns of a model.
MAX_COLUMNS = 50_000
#: The most entries, min(rows, columns) × columns, of the statistic that rows are reduced to.
MAX_ENTRIES = 30_000_000
#: The most columns of smooths and factors whose prior variances a fit may search for, as each step
#: of the search is cubic in them however few the rows.
MAX_SEARCHED_COLUMNS = 5_500
#: The largest size of a value, and the reciprocal of the least range: squares stay finite.
MAX_MAGNITUDE = 1e100


def check_term(
    name: str, count: float, what: str = "columns", limit: int = MAX_TERM_COLUMNS
) -> None:
    """Refuse a term with too many columns or levels."""
    if count > limit:
        raise DataError(f"{name} has {count:,} {what}, over the limit of {limit:,} for one term.")


def check_model(rows: int, columns: int, widest: str) -> None:
    """Refuse a model that is too large, naming its `widest` term."""
    if columns > MAX_COLUMNS:
        limit = f"{MAX_COLUMNS:,} columns"
    elif min(rows, columns) * columns > MAX_ENTRIES:
        limit = f"{MAX_ENTRIES:,} for min(rows, columns) × columns"
    else:
        return
    raise DataError(
        f"The model has {columns:,} columns and {rows:,} rows, over the limit of {limit}. "
        f"Its widest term is {widest}."
    )


def check_magnitude(name: str, largest: float) -> None:
    """Refuse a variable whose squares would overflow or vanish."""
    if largest > MAX_MAGNITUDE or 0 < largest < 1 / MAX_MAGNITUDE:
        raise DataError(
            f"The largest value of {name} is {largest:.3g} in size. Change its units to bring "
            f"that between {1 / MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}."
        )
