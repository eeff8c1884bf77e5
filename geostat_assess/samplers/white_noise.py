"""Standard normal values for whole grids, many times faster than NumPy draws them.

Each pair of values comes from 64 random bits, by the method of Box and Muller (1958). The bits are
a hash of the pair's position (SplitMix64, Steele et al. 2014), and logarithm and sine are short
series. No pair depends on another and nothing branches, so the processor makes many at once.
"""

import math

import numpy as np

from geostat_assess.solvers.compiled import compiled

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_MANTISSA_BITS = 23
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
# The series of log((1 + s) / (1 - s)) / s and of sin(s) / s, in falling powers of s².
_LOG_SERIES = tuple(np.float32(2 / power) for power in (9, 7, 5, 3, 1))
_SINE_SERIES = tuple(np.float32((-1) ** k / math.factorial(2 * k + 1)) for k in range(5, -1, -1))


def white_noise(stream: np.random.Generator, count: int) -> np.ndarray:
    """`count` independent standard normals in float32. They take one number from the stream."""
    pairs = np.empty((2, (count + 1) // 2), np.float32)
    _fill_pairs(stream.integers(2**64, dtype=np.uint64), pairs[0], pairs[1])
    return pairs.ravel()[:count]


@compiled
def _fill_pairs(seed: np.uint64, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(len(first)):
        first[i], second[i] = _normal_pair(_hash(seed + np.uint64(i) * _GOLDEN))


@compiled
def _hash(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> np.uint64(31))


@compiled
def _normal_pair(bits: np.uint64) -> tuple[np.float32, np.float32]:
    """The high half of the bits gives a radius of up to 6.7, and the low half a direction."""
    uniform = (np.float32(np.int32(bits >> np.uint64(33))) + np.float32(0.5)) * np.float32(2.0**-31)
    radius = np.sqrt(np.float32(-2) * _log(uniform))
    # The angle covers the right half of the circle, and one more bit mirrors it to the left.
    angle = np.float32(np.int32(bits)) * np.float32(np.pi / 2**32)
    cosine = _odd_series(_SINE_SERIES, np.float32(np.pi / 2) - abs(angle))
    mirrored = -cosine if bits & np.uint64(2**32) else cosine
    return radius * mirrored, radius * _odd_series(_SINE_SERIES, angle)


@compiled
def _log(value: np.float32) -> np.float32:
    """The logarithm, by splitting the value into a power of two and a factor near 1."""
    bits = np.float32(value).view(np.int32)
    power = np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    factor = np.int32(bits - (power << _MANTISSA_BITS)).view(np.float32)
    rest = _odd_series(_LOG_SERIES, (factor - np.float32(1)) / (factor + np.float32(1)))
    return np.float32(np.int32(power)) * np.float32(math.log(2)) + rest


@compiled
def _odd_series(coefficients: tuple[np.float32, ...], argument: np.float32) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * (argument * argument) + coefficient
    return total * argument
