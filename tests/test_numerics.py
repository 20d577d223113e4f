"""The arithmetic of generated code: vector maths, special values, conversions, long sums, offsets."""

import math
from pathlib import Path

import numpy as np
import pytest

FUNCTIONS = {
    name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "tan")
}
FUNCTIONS["erf"] = np.vectorize(math.erf)
SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 88.7, 88.8, -87.4, -103.9, 709.7, 709.8, -745.0]
KINDS = {"f32": np.float32, "f64": np.float64}


def machines_here():
    """No processor runs them all. The others are emulated in test_generated_code.py."""
    features = Path("/proc/cpuinfo").read_text().split()
    needs = {"avx2": "avx2", "avx512": "avx512vl", "neon": "asimd"}
    return ["generic", *(name for name, feature in needs.items() if feature in features)]


@pytest.fixture(params=machines_here())
def machine(request):
    """The flags for each kind of vector code that this processor runs."""
    return "--machine", request.param


def of_every_size(random, dtype, count):
    info = np.finfo(dtype)
    return np.ldexp(random.uniform(-1, 1, count), random.integers(info.minexp - 20, info.maxexp, count))


def assert_within_four_units(name, got, function, *operands):
    with np.errstate(all="ignore"):
        want = function(*(operand.astype(np.longdouble) for operand in operands)).astype(got.dtype)
        finite = np.isfinite(want)
        units = np.where(finite, np.abs(got - want) / np.spacing(np.abs(want)), 0)
    units[got == want] = 0  # the largest number has no spacing
    np.testing.assert_array_equal(got[~finite], want[~finite], err_msg=name)
    assert units.max() <= 4, (name, [operand[units.argmax()] for operand in operands])
    assert (np.signbit(got) == np.signbit(want))[want == 0].all(), name


@pytest.mark.parametrize("kind", KINDS)
def test_vector_maths_is_within_four_units_in_the_last_place(plait, machine, kind):
    random, dtype = np.random.default_rng(1), KINDS[kind]
    near = [random.uniform(-size, size, 30000) for size in (1, 5, 20, 110, 750, 2**21)]
    quarters = (np.arange(700000) * np.arccos(np.longdouble(0))).astype(dtype)
    cancelling = quarters[np.argsort(np.abs(np.sin(2 * quarters.astype(np.longdouble))))[:5000]]
    x = np.concatenate([SPECIAL, of_every_size(random, dtype, 50001), 1 + near[0] / 100, cancelling, *near])
    x = x.astype(dtype)
    results = ", ".join(f"of_{name}: {kind}[N]" for name in FUNCTIONS)
    body = "; ".join(f"of_{name} = {name}(x)" for name in FUNCTIONS)
    got = plait.run(f"fn f(x: {kind}[N]) -> ({results}) {{ {body} }}", {"x": x}, *machine, target="cpu")
    for name, function in FUNCTIONS.items():
        assert_within_four_units(name, got[f"of_{name}"], function, x)


@pytest.mark.parametrize("kind", KINDS)
def test_pow_and_atan2_are_within_four_units_in_the_last_place(plait, machine, kind):
    random, dtype, count = np.random.default_rng(1), KINDS[kind], 30001
    info = np.finfo(dtype)
    edges = np.array(
        [0, 0.5, 1, 2, 2.5, 3, 2**22 + 1, 2**51 + 1, info.smallest_subnormal, info.tiny, info.max, np.inf]
    )
    edges = np.concatenate([edges, -edges, [np.nan]])
    bases = np.concatenate([random.uniform(0.5, 2, count), abs(of_every_size(random, dtype, count))]).astype(
        dtype
    )
    with np.errstate(all="ignore"):  # results from underflow to overflow
        exponents = random.uniform(-1.1, 1.1, 2 * count) * info.maxexp / np.log2(bases)
    pairs = [
        (np.repeat(edges, len(edges)), np.tile(edges, len(edges))),
        (bases, exponents),
        (random.uniform(-3, 3, count), random.integers(-30, 30, count)),
        (random.uniform(-3, 3, count), random.uniform(-3, 3, count)),
        (of_every_size(random, dtype, count), of_every_size(random, dtype, count)),
    ]
    a, b = (np.concatenate(side).astype(dtype) for side in zip(*pairs))
    source = "fn f(a: T[N], b: T[N]) -> (power: T[N], angle: T[N]) { power = pow(a, b); angle = atan2(a, b) }"
    got = plait.run(source.replace("T", kind), {"a": a, "b": b}, *machine, target="cpu")
    assert_within_four_units("pow", got["power"], np.power, a, b)
    assert_within_four_units("atan2", got["angle"], np.arctan2, a, b)


@pytest.mark.parametrize("kind", KINDS)
def test_remainders_are_exact(plait, machine, kind):
    random, dtype, count = np.random.default_rng(2), KINDS[kind], 10001
    edges = np.array([0, 0.1, 1, 3, 2**23, 2**52, np.finfo(dtype).smallest_subnormal, np.inf])
    edges = np.concatenate([edges, -edges, [np.nan]])
    near = random.uniform(-3, 3, count).astype(dtype)
    pairs = [
        (np.repeat(edges, len(edges)), np.tile(edges, len(edges))),
        (near * random.integers(0, 2 ** random.integers(1, 55, count)), near),
        (of_every_size(random, dtype, count), of_every_size(random, dtype, count)),
    ]
    a, b = (np.concatenate(side).astype(dtype) for side in zip(*pairs))
    source = f"fn f(a: {kind}[N], b: {kind}[N]) -> (y: {kind}[N]) {{ y = a % b }}"
    got = plait.run(source, {"a": a, "b": b}, *machine, target="cpu")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got["y"], np.mod(a, b))


def test_maths_gives_the_same_bits_in_scalars_and_in_vectors_of_any_width(plait):
    """Beside an f64, a vector of f32 has half its lanes. Huge elements must not affect their neighbours."""
    formulas = [*(f"{name}(v)" for name in FUNCTIONS), "pow(v, v - 3)", "atan2(v, v - 3)"]
    lines = ["fn f(x: f32[N], zero: f64[N]) -> (full: f32[K, N], half: f64[K, N + 1], single: f32[K, N]) {"]
    for k, formula in enumerate(formulas):
        lines.append(f"full[{k}, i] += {formula.replace('v', 'x[i]')}")
        lines.append(f"half[{k}, i] += {formula.replace('v', 'x[i]')} + zero[i]")
        lines.append(f"repeat t in 0..N {{ one = {formula.replace('v', 'x[t]')}; single[{k}, t] += one }}")
    x = np.random.default_rng(3).uniform(0, 6, 200).astype(np.float32)
    x[::37] = 1e9
    given = {"x": x, "zero": np.zeros(200)}
    got = plait.run("\n".join([*lines, "}"]), given, target="cpu", defines={"K": len(formulas)})
    np.testing.assert_array_equal(got["half"][:, :-1], got["full"])
    np.testing.assert_array_equal(got["single"], got["full"])


def test_nan_passes_through_extremes_at_every_position(plait, target):
    x = np.where(np.eye(45) > 0, np.nan, np.arange(45)).astype(np.float32)
    source = """fn f(x: f32[B, C]) -> (top: f32[B], low: f32[B], at: i64[B], clamped: f32[B, C]) {
        top[b] = max[c](x[b, c]); low[b] = min[c](x[b, c]); at[b] = argmax[c](x[b, c])
        clamped = min(6, max(x, 0))
    }"""
    got = plait.run(source, {"x": x}, target=target)
    assert np.isnan(got["top"]).all() and np.isnan(got["low"]).all() and got["at"].tolist() == list(range(45))
    np.testing.assert_array_equal(got["clamped"], np.clip(x, 0, 6))


@pytest.mark.parametrize("target", ["c", "cpu"])
def test_narrow_floats_round_as_in_the_interpreter(plait, target):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = halves.astype(np.float32).view(np.uint32)
    tops = np.arange(1 << 16, dtype=np.uint32) << 16
    x = np.concatenate([exact + 0xFFF, exact + 0x1000, exact + 0x1001, tops + 0x8000, tops + 0x7FFF])
    source = """fn f(x: f32[N], h: f16[M]) -> (half: f16[N], brain: bf16[N], wide: f32[M], whole: i16[N]) {
        half = x; brain = x; wide = h; whole = i16(x)
    }"""
    arrays = {"x": x.view(np.float32), "h": halves}
    want, got = plait.run(source, arrays), plait.run(source, arrays, target=target)
    for name, array in want.items():
        np.testing.assert_array_equal(got[name], array, err_msg=name)


@pytest.mark.parametrize("target", ["c", "cpu"])
@pytest.mark.parametrize("kind", ["i8", "u16", "i32", "i64", "u64"])
def test_integers_wrap_and_divide_as_in_the_interpreter(plait, target, kind):
    dtype = np.dtype(f"{kind[0]}{int(kind[1:]) // 8}")
    info = np.iinfo(dtype)
    edges = np.array(
        [info.min, info.min + 1, max(info.min, -7), max(info.min, -1), 0, 1, 3, 70, info.max], dtype
    )
    formulas = ["a + b", "a - b", "a * b", "a // b", "a % b", "a << b", "a >> b", "abs(a)", "-a", "~a ^ b"]
    results = ", ".join(f"y{at}: {kind}[N]" for at in range(len(formulas)))
    body = "; ".join(f"y{at} = {formula}" for at, formula in enumerate(formulas))
    source = f"fn f(a: {kind}[N], b: {kind}[N]) -> ({results}) {{ {body} }}"
    arrays = {"a": np.repeat(edges, len(edges)), "b": np.tile(edges, len(edges))}
    want, got = plait.run(source, arrays), plait.run(source, arrays, target=target)
    for at, formula in enumerate(formulas):
        np.testing.assert_array_equal(got[f"y{at}"], want[f"y{at}"], err_msg=formula)


@pytest.mark.parametrize("target", ["c", "cpu"])
@pytest.mark.parametrize(
    ("shape", "result", "formula"),
    [
        ((1 << 25,), "f32", "y = sum[i](f32(x[i]))"),
        ((1, 1 << 25), "f32[B]", "y[b] = sum[c](f32(x[b, c]))"),
        ((1 << 25, 2), "f32[2]", "y[c] = sum[b](f32(x[b, c]))"),
    ],
)
def test_long_sums_do_not_stall(plait, target, shape, result, formula):
    source = f"fn f(x: u8[{'B, C' if len(shape) > 1 else 'B'}]) -> (y: {result}) {{ {formula} }}"
    got = plait.run(source, {"x": np.ones(shape, np.uint8)}, "--threads", "1", target=target)
    assert (got["y"] == 1 << 25).all()


@pytest.mark.parametrize("kind", KINDS)
def test_vectors_convert_to_and_from_integers_as_in_the_interpreter(plait, kind):
    kinds = ["bool", *(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64))]
    limits = np.array(
        [2.0**bits + step for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, -0.5, 0, 1)]
    )
    x = np.concatenate([limits, limits * (1 - 2**-24), -limits, SPECIAL]).astype(KINDS[kind])
    results = ", ".join(
        f"to_{to}: {to}[N], back_{to}: {kind}[N], byte_{to}: u8[N], word_{to}: i32[N]" for to in kinds
    )
    body = "; ".join(
        f"to_{k} = {k}(x); back_{k} = to_{k}; byte_{k} = u8(to_{k}); word_{k} = i32(to_{k})" for k in kinds
    )
    source = f"fn f(x: {kind}[N]) -> ({results}) {{ {body} }}"
    want, got = plait.run(source, {"x": x}), plait.run(source, {"x": x}, target="cpu")
    for name, array in want.items():
        np.testing.assert_array_equal(got[name], array, err_msg=name)


def test_bf16_sums_round_once(plait, target):
    source = "fn f(x: bf16[N]) -> (y: bf16) { y = sum[i](x[i]) }"
    assert plait.run(source, {"x": np.ones(70000, np.float32)}, target=target)["y"] == 70144


def test_a_scaled_softmax_of_huge_logits_stays_finite(plait):
    source = """fn f(x: f32[B, C]) -> (y: f32[B, C]) {
        s = x * 0.3
        e[b, c] = exp(s[b, c] - max[k](s[b, k]))
        y[b, c] = e[b, c] / sum[k](e[b, k])
    }"""
    x = np.random.default_rng(2).uniform(1e20, 1e21, (9, 100)).astype(np.float32)
    np.testing.assert_array_equal(
        plait.run(source, {"x": x}, target="cpu")["y"], x == x.max(1, keepdims=True)
    )


def test_offsets_past_two_to_the_31(plait):
    """The gather keeps the large temporary whole in memory."""
    source = """fn f(seed: u8[B], at: i64[N]) -> (y: u8[N]) {
        large[b, c < 1048576] = seed[b] // 2 + u8(c // 4099)
        repeat 2 { large = large + 1 }
        y[i] = large[at[i], 1048575] + large[at[i], 5]
        y[i] = y[i] + max[b, c](large[b, c])
    }"""
    seed, at = (np.arange(2050) % 251).astype(np.uint8), np.array([0, 2047, 2048, 2049])
    arrays = {"seed": seed, "at": at}
    explained = plait.ok("explain", *plait.arguments(source, arrays, target="cpu")).stdout
    assert "global, as u8[B, 1048576]" in explained
    want = (2 * (seed[at] // 2 + 2).astype(int) + 1048575 // 4099 + 255) % 256
    assert plait.run(source, arrays, target="cpu")["y"].tolist() == want.tolist()
