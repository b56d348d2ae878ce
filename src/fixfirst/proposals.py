"""What the learned faults say about single cells."""

import polars as pl

from fixfirst.tables.schema import ROW

DEFAULT_CONFIDENCE = 0.9  # from which a repair is made
ACCEPTED_CONFIDENCE = 0.5  # accepting a pattern vouches for the fault; a repair must still be likelier than not
DOUBTFUL = 0.15  # a cell less likely than this to be wrong gets no proposal, and a repair less sure shows no value

# One line per doubtful cell, for its likeliest repair.
PROPOSAL = pl.Schema(
    {
        ROW: pl.Int64,
        "column": pl.String,
        "value": pl.String,  # as in a patch: text, and null empties the cell
        "confidence": pl.Float64,  # the chance that `value` is the truth; 0 if no value is known
        "doubt": pl.Float64,  # the chance that the cell is wrong as it stands
        "pattern": pl.String,  # the key of the pattern behind it
        "reason": pl.String,
    }
)
type Proposals = pl.DataFrame


def no_proposals() -> Proposals:
    return pl.DataFrame(schema=PROPOSAL)
