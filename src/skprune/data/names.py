"""Find a model's columns among those of a table."""

import re
from collections.abc import Sequence

_UNSPELLABLE = re.compile(r'[\s",:\[\]{}]')


def spellable(name: str) -> str:
    """As LightGBM stores it, with underscores for the characters that its file cannot hold."""
    return _UNSPELLABLE.sub("_", name)


def places_of(names: Sequence[str]) -> dict[str, int]:
    """Each name's position, under its stored spelling too."""
    places = {spellable(name): at for at, name in enumerate(names)}
    return places | {name: at for at, name in enumerate(names)}
