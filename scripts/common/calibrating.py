"""What the scripts that fit a model's calibration share."""

from pathlib import Path

import numpy as np

from harpynet.models.calibration import INTERCEPT, read_calibration, write_calibration


def add_output(parser):
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="the calibration to write. What is not fitted stays as the file or the model has it",
    )


def rows_of(evidence, names):
    """The evidence as a matrix: a row for each word, and a column for each of the names."""
    values = {INTERCEPT: 1.0, **evidence}
    columns = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
    return np.column_stack([columns[name] for name in names])


def named(names, weights):
    return dict(zip(names, weights.tolist(), strict=True))


def save(path, model, **fitted):
    earlier = read_calibration(path, model.calibration) if path.exists() else model.calibration
    write_calibration(earlier._replace(**fitted), path)
