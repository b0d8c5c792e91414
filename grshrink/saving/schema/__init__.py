"""What a file may hold. A tag or a field's name belongs to the format, and not to the code.

Each part has two tables:

``RECORDS``
    For each tag, the class that it stands for and the fields that are saved. A field that a file
    lacks takes the class's default.
``UPGRADES``
    For each past format, and each tag that then changed, a function from that tag's JSON content
    to the tagged object of the next format. What is inside has been upgraded already.

After a change, ``python tests/fixtures/make.py schema`` records the new schema.
"""

from . import bases, design, families, fit, mixed

#: The version of the schema. It goes up with any change after a release.
FORMAT = 2

RECORDS = {**bases.RECORDS, **design.RECORDS, **families.RECORDS, **fit.RECORDS, **mixed.RECORDS}
UPGRADES = [part.UPGRADES for part in (bases, design, families, fit, mixed)]
