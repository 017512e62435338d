"""`trees.hashing` as C."""

from string import Template

from skprune.trees.hashing import FOLDING, PRIMES

HASH = Template("""\
static inline uint64_t @bytes(const unsigned char *at, int n) {
    uint64_t x = 0;
    while (n--) x = x << 8 | at[n];
    return x;
}

static inline uint64_t @turn(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }

static inline uint64_t @stir(uint64_t x) { return x ^ x >> 47; }

static inline uint64_t @fold(uint64_t low, uint64_t high) {
    return @stir((high ^ @stir((low ^ high) * $f)) * $f) * $f;
}

static inline void @half(const unsigned char *s, uint64_t a, uint64_t *out) {
    uint64_t b = a + @bytes(s + 8, 8), c = b + @bytes(s + 16, 8), last = @bytes(s + 24, 8);
    out[0] = c + last;
    out[1] = @turn(a + last, 52) + @turn(c, 31) + @turn(a, 37) + @turn(b, 7);
}

static inline void @weak(const unsigned char *s, uint64_t a, uint64_t b, uint64_t *out) {
    uint64_t first = a + @bytes(s, 8), last = @bytes(s + 24, 8);
    uint64_t total = first + @bytes(s + 8, 8) + @bytes(s + 16, 8);
    out[0] = total + last;
    out[1] = @turn(b + first + last, 21) + @turn(total, 44) + first;
}

/* CatBoost knows a word by the low half of this: CityHash64, in its first version. */
static inline uint64_t @hash(const unsigned char *s) {
    const uint64_t p0 = $p0, p1 = $p1;
    const uint64_t p2 = $p2, p3 = $p3;
    const unsigned char *end = s;
    uint64_t n, x, y, z, v[2], w[2];
    while (*end) end++;
    n = (uint64_t)(end - s);
    if (!n) return p2;
    if (n < 4) return @stir((s[0] + 256u * s[n / 2]) * p2 ^ (n + 4u * end[-1]) * p3) * p2;
    if (n <= 8) return @fold(n + 8 * @bytes(s, 4), @bytes(end - 4, 4));
    x = @bytes(s, 8), z = @bytes(end - 8, 8);
    if (n <= 16) return @fold(x, @turn(z + n, (int)n)) ^ z;
    y = @bytes(end - 16, 8);
    if (n <= 32) {
        x *= p1, z *= p2, *v = @bytes(s + 8, 8);
        return @fold(@turn(x - *v, 43) + @turn(z, 30) + y * p0, x + @turn(*v ^ p3, 20) - z + n);
    }
    if (n <= 64) {
        @half(s, x + (n + y) * p0, v);
        @half(end - 32, @bytes(s + 16, 8) + @bytes(end - 32, 8), w);
        return @stir(@stir((v[0] + w[1]) * p2 + (w[0] + v[1]) * p0) * p0 + v[1]) * p2;
    }
    @weak(end - 64, n, y ^ p1, v);
    @weak(end - 32, n * p1, p0, w);
    z = (@bytes(end - 56, 8) ^ p0) + @stir(v[1]) * p1;
    x = @turn(z + x, 39) * p1, y = @turn(y ^ p1, 33) * p1;
    for (; end - s > 64; s += 64) {
        uint64_t mixed = @turn(x + y + v[0] + @bytes(s + 16, 8), 37) * p1 ^ w[1];
        y = @turn(y + v[1] + @bytes(s + 48, 8), 42) * p1 ^ v[0];
        x = @turn(z ^ w[0], 33), z = mixed;
        @weak(s, v[1] * p1, z + w[0], v);
        @weak(s + 32, x + w[1], y, w);
    }
    return @fold(@fold(v[0], w[0]) + @stir(y) * p1 + z, @fold(v[1], w[1]) + x);
}
""").substitute(
    {f"p{index}": f"{prime:#x}u" for index, prime in enumerate(PRIMES)}, f=f"{FOLDING:#x}u"
)
