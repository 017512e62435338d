"""The hash by which CatBoost knows a category: the low half of CityHash64, in its first version.

That function is Pike and Alakuijala's (2011). `codegen.c.hashing` writes it as C.
"""

from typing import Any

PRIMES = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
FOLDING = 0x9DDFEA08EB382D69

_P0, _P1, _P2, _P3 = PRIMES
_ALL = 2**64 - 1


def category_hash(cell: Any) -> int:
    """A signed 32-bit number. A whole number is hashed by its digits."""
    whole = not isinstance(cell, str) and cell == int(cell)
    return (_city(str(int(cell) if whole else cell).encode()) + 2**31) % 2**32 - 2**31


def _turn(x: int, bits: int) -> int:
    return (x & _ALL) >> bits | x << 64 - bits & _ALL


def _stir(x: int) -> int:
    return x & _ALL ^ (x & _ALL) >> 47


def _fold(low: int, high: int) -> int:
    return _stir((high ^ _stir((low ^ high) * FOLDING)) * FOLDING) * FOLDING


def _city(text: bytes) -> int:
    """Bits past the 64th are dropped only where they could move down."""
    n = len(text)

    def at(start: int, size: int = 8) -> int:
        return int.from_bytes(text[start % n : start % n + size], "little")

    def half(a: int, start: int, last: int) -> tuple[int, int]:
        b = a + at(start + 8)
        c = b + at(start + 16)
        return c + last, _turn(a + last, 52) + _turn(c, 31) + _turn(a, 37) + _turn(b, 7)

    def weak(start: int, a: int, b: int) -> tuple[int, int]:
        first, last = a + at(start), at(start + 24)
        total = first + at(start + 8) + at(start + 16)
        return total + last, _turn(b + first + last, 21) + _turn(total, 44) + first

    if n < 4:
        mixed = n and (text[0] + 256 * text[n // 2]) * _P2 ^ (n + 4 * text[-1]) * _P3
        return _stir(mixed) * _P2 if n else _P2
    if n <= 8:
        return _fold(n + 8 * at(0, 4), at(-4, 4))
    if n <= 16:
        return _fold(at(0), _turn(at(-8) + n, n)) ^ at(-8)
    if n <= 32:
        a, b, c = at(0) * _P1, at(8), at(-8) * _P2
        return _fold(
            _turn(a - b, 43) + _turn(c, 30) + at(-16) * _P0, a + _turn(b ^ _P3, 20) - c + n
        )
    if n <= 64:
        v, w = half(at(0) + (n + at(-16)) * _P0, 0, at(24)), half(at(16) + at(-32), n - 32, at(-8))
        return _stir(_stir((v[0] + w[1]) * _P2 + (w[0] + v[1]) * _P0) * _P0 + v[1]) * _P2
    y = at(-16) ^ _P1
    v, w = weak(n - 64, n, y), weak(n - 32, n * _P1, _P0)
    z = (at(-56) ^ _P0) + _stir(v[1]) * _P1
    x, y = _turn(z + at(0), 39) * _P1, _turn(y, 33) * _P1
    for start in range(0, n - 64, 64):
        mixed = _turn(x + y + v[0] + at(start + 16), 37) * _P1 ^ w[1]
        y = _turn(y + v[1] + at(start + 48), 42) * _P1 ^ v[0]
        x, z = _turn(z ^ w[0], 33), mixed
        v, w = weak(start, v[1] * _P1 & _ALL, z + w[0] & _ALL), weak(start + 32, x + w[1] & _ALL, y)
    return _fold(_fold(v[0], w[0]) + _stir(y) * _P1 + z, _fold(v[1], w[1]) + x)
