"""Names for a problem's working columns, for the tables of the priors that treat them singly."""

from ...problem.columns import Group
from ...problem.problem import Problem


def group_name(problem: Problem, group: Group) -> str:
    """Name a group by its term and, for a smooth with a `by` factor, its level."""
    term = problem.design.terms[group.term]
    by_level = term.by and term.copies > 1
    return f"{term.name}[{term.levels[group.copy]}]" if by_level else term.name


def column_names(problem: Problem) -> list[str]:
    """Name each working column: a variable, a level, or a smooth's numbered part."""
    design = problem.design
    names: list[str] = []
    seen: dict[str, int] = {}
    for group in problem.groups:
        term, name = design.terms[group.term], group_name(problem, group)
        size = group.columns.stop - group.columns.start
        part = group.role.label
        first = seen.get(name + part, 0)
        seen[name + part] = first + size
        if group.role.single:
            names.append(design.parameter_names[design.parameter_slices[group.term].start + first])
        elif not part and len(term.levels) == size == term.width:
            names += [f"{name}[{level}]" for level in term.levels]
        else:
            names += [f"{name}[{part}{first + i + 1}]" for i in range(size)]
    return names
