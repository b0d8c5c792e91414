"""The summary's table of how much the levels of the random terms vary."""

from .. import random
from ..record import Record
from ..report import Section
from .cells import decimals, significant


def variances_section(record: Record) -> Section:
    rows = []
    if record.groupings:
        for name, *values in random.variances(record).itertuples():
            rows.append((f"sd of {name}", *map(significant, values)))
        for name, *values in random.correlations(record).itertuples():
            rows.append((f"correlation of {name}", *(decimals(value, 3) for value in values)))
    terms = (record.design.terms[each.position] for each in record.groupings)
    counts = {term.categories[0].name: term.copies for term in terms}
    title = "; ".join(f"{count:,} levels of {name}" for name, count in counts.items())
    return Section(f"Random effects: {title}", ("", "estimate", "[0.025", "0.975]"), rows, "lrrr")


def variance_notes(record: Record) -> list[str]:
    many = (term for term in record.design.terms if term.levelwise and term.plain)
    return [
        f"The {term.copies:,} levels of {term.name} are listed only in params." for term in many
    ] + [
        f"The data do not determine the variances of {record.design.terms[each.position].name}: "
        "the noise or other terms can stand in for them. Its levels may be too few, or too small."
        for each in record.groupings
        if not each.determined
    ]
