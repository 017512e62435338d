"""Refuse at once what is too large to work on."""

MOST_MEMBERS = 20_000
MOST_ROWS = 2**31 - 1
MOST_CLASSES = 10_000

_ALWAYS_FITS = 2**28


def check_size(n_members: int, n_rows: int, n_classes: int) -> None:
    for what, count, most, advice in (
        ("members", n_members, MOST_MEMBERS, "Members are axis 0; if so, search them in parts."),
        ("rows", n_rows, MOST_ROWS, "Pass a sample of the rows."),
        ("classes", n_classes, MOST_CLASSES, "For regression, use Pool.from_values."),
    ):
        if count > most:
            raise ValueError(f"There are {count:,} {what}, and the limit is {most:,}. {advice}")


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError if `what` needs more than the machine has free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := _free_bytes()):
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. "
            + advice
        )


def _free_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)
