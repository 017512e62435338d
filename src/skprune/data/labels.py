"""Turn labels into class indices."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skprune._base.checks import listing
from skprune._base.typing import Array


def check_classes(classes: ArrayLike) -> Array:
    known = np.asarray(classes)
    if known.ndim != 1 or len(pd.unique(known)) != len(known):
        raise ValueError(f"classes must list each label once; got {listing(known.ravel())}.")
    return known


def encode(name: str, labels: Array, classes: Array) -> Array:
    """The position in `classes` of each label. 1, 1.0 and True are one label, as in Python."""
    codes, found = pd.factorize(labels.ravel())
    if (codes < 0).any():
        raise ValueError(f"{name} has missing labels (NaN or None). Drop those rows.")
    position = {label: index for index, label in enumerate(classes.tolist())}
    unknown = [label for label in found.tolist() if label not in position]
    if unknown:
        raise ValueError(
            f"{name} has the label {unknown[0]!r}, which is unknown to the members (known: "
            f"{listing(classes)}). Pass the labels that the model was trained on or, for a "
            "Pool, list every label in classes=."
        )
    table = np.array([position[label] for label in found.tolist()], np.intp)
    return table.astype(np.min_scalar_type(len(classes)))[codes].reshape(labels.shape)


def encode_votes(votes: Array, classes: ArrayLike | None) -> tuple[Array, Array]:
    """Class indices and classes. Votes that are byte-sized indices already are not copied."""
    known = _labels_in(votes) if classes is None else check_classes(classes)
    counting = votes.dtype.kind in "biu" and known.tolist() == list(range(len(known)))
    if counting and votes.min() >= 0 and votes.max() < len(known) <= 255:
        return (votes.view(np.uint8) if votes.itemsize == 1 else votes.astype(np.uint8)), known
    codes = np.empty(votes.shape, np.min_scalar_type(len(known)))
    for member, own in enumerate(votes):
        codes[member] = encode("votes", own, known)
    return codes, known


def _labels_in(votes: Array) -> Array:
    if votes.dtype.kind in "biu":
        low, high = int(votes.min()), int(votes.max())
        found = set(np.unique(votes[0]).tolist()) | {low, high}
        if len(found) == high - low + 1:  # no gap for another label, so the rest need no look
            return np.array(sorted(found), votes.dtype)
    labels = pd.unique(np.concatenate([pd.unique(own) for own in votes]))
    if pd.isna(labels).any():
        raise ValueError(
            "votes holds NaN or None. Every member needs a label for every row: drop those "
            "members or rows."
        )
    if labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
        raise ValueError(
            f"votes holds fractions ({listing(labels, 3)}), but needs labels. Use "
            "Pool.from_probabilities or Pool.from_values, or list the labels in classes=."
        )
    if len({isinstance(label, str) for label in labels.tolist()}) > 1:
        raise ValueError(f"votes mixes text and numbers ({listing(labels)}). Use one or the other.")
    return np.array(sorted(labels.tolist()))
