"""C as it is put together: its text, its tables, and a count of what they compile to."""

from __future__ import annotations

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from string import Template
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c.text import array, literal, type_name

_READERS = {"u1": "byte", "i1": "byte", "u2": "word", "i2": "word", "u4": "dword", "i4": "dword"}

# About what `_UNPACK` compiles to, and as much again, as it also takes time.
_WORTH_PACKING = 250

_UNPACK = """\
/* Numbers of $bits bits each, end to end. */
static inline uint32_t ${name}_at(size_t index) {
    size_t at = index / 8 * $bits + index % 8 * $bits / 8;
    return ($word) >> index * $bits % 8 & $mask;
}
"""


@dataclass
class Source:
    """Tables stay arrays until `text` is called, so that sizing a header is quick."""

    prefix: str = "@"
    tables: dict[str, Array] = field(default_factory=dict)
    functions: dict[str, None] = field(default_factory=dict)
    #: How often each kind of code was written, for `sizes.CODE_BYTES` to price.
    pieces: Counter[str] = field(default_factory=Counter)
    #: The most numbers in one packed table.
    most_packed: int = 0

    def function(self, template: str, piece: str = "", **fields: Any) -> None:
        """Add some C, unless it is there already. A field that is a list is a body's lines."""
        for name, lines in fields.items():
            if isinstance(lines, list):
                before = template[: template.index(f"${name}")].rpartition("\n")[2]
                fields[name] = textwrap.indent("\n".join(lines), before).lstrip()
        text = Template(template).substitute(fields).replace("~", self.prefix)
        if text not in self.functions:
            self.functions[text] = None
            self.count(piece)

    def count(self, *pieces: str) -> None:
        self.pieces.update(filter(None, pieces))

    def table(self, name: str, values: Array) -> str:
        """Add a table, and give its name."""
        name = name.replace("~", self.prefix)
        self.tables[name] = values.ravel() if values.size else np.zeros(1, values.dtype)
        return name

    def read(self, name: str, values: Array, index: str) -> str:
        """An expression for ``values[index]``. It needs no table if they are all the same."""
        if values.size and (values == values.flat[0]).all():
            return literal(values.flat[0])
        self.count(f"read {values.itemsize}")
        return reader(values.dtype, f"{self.table(name, values)}[{index}]")

    def read_packed(self, name: str, values: Array, index: str) -> str:
        """As `read`, but whole numbers take only the bits that they need, where that pays."""
        if packed_bytes(values) == values.nbytes:
            return self.read(name, values, index)
        bits, self.most_packed = int(values.max()).bit_length(), max(self.most_packed, values.size)
        each = np.unpackbits(values.astype("<u4").reshape(-1, 1).view("u1"), 1, bitorder="little")
        name = self.table(name, np.pad(np.packbits(each[:, :bits], bitorder="little"), (0, 3)))
        spanned = range(1 if 8 % bits == 0 else (bits + 14) // 8)
        word = [f"(uint32_t)@GET(byte, {name}[at + {i}]) << {8 * i}" for i in spanned]
        mask = hex(2**bits - 1)
        self.function(_UNPACK, "unpack", name=name, bits=bits, mask=mask, word=" | ".join(word))
        self.count(*["unpacked byte"] * len(word))
        return f"{name}_at({index})"

    @property
    def table_bytes(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    @property
    def fits_avr(self) -> bool:
        """Its addresses and indices have 16 bits, and the size of one array has 15."""
        largest = max((table.nbytes for table in self.tables.values()), default=0)
        return max(self.table_bytes, self.most_packed) < 60_000 and largest < 2**15

    def text(self) -> str:
        declared = [
            array(f"{type_name(values.dtype)} {name}", list(map(literal, values)), _place(values))
            for name, values in self.tables.items()
        ]
        return "\n".join(["".join(declared), *self.functions])


def reader(dtype: Any, item: str) -> str:
    """The expression that reads an item of a table, wherever the chip keeps its tables."""
    dtype = np.dtype(dtype)
    if dtype.itemsize == 8:
        return item
    cast = f"({type_name(dtype)})" * (dtype.kind == "i")
    return f"{cast}@GET({_READERS.get(dtype.str[1:], 'float')}, {item})"


def _place(values: Array) -> str:
    return "" if values.itemsize == 8 else " @FLASH"


def narrowest(values: Array) -> Array:
    """Whole numbers in the smallest type that holds them."""
    least, most = int(values.min(initial=0)), int(values.max(initial=0))
    return values.astype(np.min_scalar_type(min(least, -most - 1) if least < 0 else most))


def packed_bytes(values: Array) -> int:
    """The room that `Source.read_packed` gives these values."""
    bits = int(values.max()).bit_length() if values.dtype.kind == "u" else 0
    packed = values.size * bits // 8 + _WORTH_PACKING
    # Any 25 bits lie within four bytes.
    return min(values.nbytes, packed) if 0 < bits <= 25 else values.nbytes


def each(width: int | str) -> str:
    return f"for (k = 0; k < {width}; k++)"
