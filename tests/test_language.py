"""What programs in Plait's language compute, against NumPy, on the interpreter."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TYPE_NAMES = {"float": "f", "uint": "u", "int": "i"}
INT64_MIN = np.iinfo(np.int64).min


def normal(*shape):
    return np.random.default_rng([7, *shape]).standard_normal(shape).astype(np.float32)


def type_of(array):
    name = array.dtype.name
    for long, short in TYPE_NAMES.items():
        name = name.replace(long, short)
    return f"{name}[{', '.join(map(str, array.shape))}]"


def gives(plait, body, want, *, prelude="", rtol=1e-5, **arrays):
    """Runs statements that assign y, in a function whose signature comes from the arrays."""
    want = np.asarray(want)
    parameters = ", ".join(f"{name}: {type_of(np.asarray(array))}" for name, array in arrays.items())
    source = f"{prelude}\nfn test({parameters}) -> (y: {type_of(want)}) {{\n{body}\n}}"
    got = plait.run(source, arrays or None, entry="test")["y"]
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        assert_allclose(got, want, rtol=rtol, atol=rtol / 10)
    else:
        assert_array_equal(got, want)


X, W, V = normal(3, 5), normal(4, 5), normal(6)
PICKS = np.array([2, 0, 2, 1], np.int32)

# ---- The form of a program ----

RMSNORM = """
# Names in shapes are sizes, read from the arguments. Parameters with defaults are compile-time constants.
fn rmsnorm(x: f32[B, C], weight: f32[C], eps = 1e-5) -> (y: f32[B, C]) {
    r[b] = rsqrt(mean[c](x[b, c] * x[b, c]) + eps)
    y[b, c] = weight[c] * x[b, c] * r[b]
}
"""

BALANCE = """
fn balance(logits: f32[B, n, n], iters = 20) -> (m: f32[B, n, n]) {
    top[b, i] = max[j](logits[b, i, j])
    m[b, i, j] = exp(logits[b, i, j] - top[b, i])
    repeat iters {
        m[b, i, j] = m[b, i, j] / sum[k](m[b, i, k])
        m[b, i, j] = m[b, i, j] / sum[k](m[b, k, j])
    }
}
"""


@pytest.mark.parametrize("eps", [None, 0.5, 2])
def test_sizes_come_from_arguments_and_constants_from_defines(plait, eps):
    got = plait.run(RMSNORM, {"x": X, "weight": W[0]}, defines={"eps": eps} if eps else {})
    assert_allclose(got["y"], W[0] * X / np.sqrt((X * X).mean(1, keepdims=True) + (eps or 1e-5)), rtol=1e-5)


@pytest.mark.parametrize("iters", [0, 1, 20])
def test_repeat_carries_what_it_assigns(plait, iters):
    logits = normal(2, 3, 3)
    want = np.exp(logits - logits.max(2, keepdims=True))
    for axis in (2, 1) * iters:
        want = want / want.sum(axis, keepdims=True)
    assert_allclose(plait.run(BALANCE, {"logits": logits}, defines={"iters": iters})["m"], want, rtol=1e-5)


def test_layout_is_free(plait):
    source = (
        "\ufeff# größer\r\nfn f(\r\n\tx: f32[N],  # 输入\r\n)\r\n-> (y: f32[N],)\r\n{\r\n"
        "\ta = x +\r\n\t\t1; b = (a\r\n\t\t* .5e1)\r\n\tif false { y = a }\r\n\telse { y =\r\n b }\r\n}"
    )
    assert_allclose(plait.run(source, {"x": V})["y"], (V + 1) * 5, rtol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        "2 + 3 * 4 - 5",
        "2 ** 3 ** 2",
        "-2 ** 2",
        "20 - 5 - 3",
        "-7 // 2 * 2 + -7 % 3",
        "1 << 4 + 1 | 0x0F & 6 ^ 1",
        "~5 >> 1",
        "2 ** 40",
        "1 + 1 == 2 and not 3 < 2 or 1 > 2",
        "7 / 2 + 2 ** -1",
    ],
)
def test_operators_bind_as_in_python(plait, formula):
    gives(plait, f"y = {formula}", eval(formula))


# ---- Elementwise work and types ----

FUNCTIONS = {
    "exp(x)": np.exp(V),
    "expm1(x)": np.expm1(V),
    "exp2(x)": np.exp2(V),
    "log(abs(x))": np.log(abs(V)),
    "log1p(x * x)": np.log1p(V * V),
    "log2(abs(x))": np.log2(abs(V)),
    "sqrt(abs(x)) + rsqrt(abs(x))": abs(V) ** 0.5 + abs(V) ** -0.5,
    "tanh(x) - sigmoid(x)": np.tanh(V) - 1 / (1 + np.exp(-V)),
    "erf(x)": [math.erf(v) for v in V],
    "sin(x) + 2 * cos(pi * x) + tan(x)": np.sin(V) + 2 * np.cos(np.pi * V) + np.tan(V),
    "copysign(x, -x * 0) + copysign(2, x)": np.copysign(V, -V * 0) + np.copysign(2, V),
    "atan2(x, -2)": np.arctan2(V, -2),
    "pow(abs(x), x) + x ** 5 + x ** -2 + x ** 0": abs(V) ** V + V**5 + V**-2 + 1,
    "floor(3 * x) + 10 * ceil(3 * x)": np.floor(3 * V) + 10 * np.ceil(3 * V),
    "round(3 * x) + 10 * trunc(3 * x)": np.round(3 * V) + 10 * np.trunc(3 * V),
    "min(x, 0.1) - max(x, -x)": np.minimum(V, 0.1) - abs(V),
    "clamp(x, -0.5, 0.25) + relu(x) + sign(x)": V.clip(-0.5, 0.25) + V.clip(0) + np.sign(V),
    "x // 0.25 + x % 0.25": V // 0.25 + V % 0.25,
    "select(x > 0 and x <= 1, x, -inf)": np.where((V > 0) & (V <= 1), V, -np.inf),
    "(x >= 0) * 0.5 + detach(x)": (V >= 0) * 0.5 + V,
}


@pytest.mark.parametrize("formula", FUNCTIONS)
def test_function(plait, formula):
    gives(plait, f"y = {formula}", np.float32(FUNCTIONS[formula]), x=V)


def test_nan_passes_through(plait):
    x = np.float32([np.nan, 0, -1])
    gives(plait, "y = isnan(relu(x)) and isnan(clamp(x, 0, 6)) and isnan(sign(x))", [True, False, False], x=x)


def test_log2_of_a_power_of_two_is_exact(plait):
    gives(plait, "y = i32(log2(x))", np.arange(100, dtype=np.int32), x=np.float32(2.0 ** np.arange(100)))


def test_whole_tensors_extend_by_leading_axes(plait):
    gives(plait, "y = x * w[1] + s * 2; y += 1", X * W[1] + 7, x=X, w=W, s=np.float32(3))


def test_literals_keep_their_digits_in_f64(plait):
    x = np.float64([1, 3])
    gives(plait, "k = 0.1 / 3; y[i] = x[i] * k + i / 7", x * (0.1 / 3) + [0, 1 / 7], rtol=1e-15, x=x)


def test_integer_literals_adapt_or_promote(plait):
    x = np.uint8([200, 7])
    gives(plait, "y = i64(x + 100)", np.int64([44, 107]), x=x)
    gives(plait, "y = x + 300", np.int64([500, 307]), x=x)
    gives(plait, "y = x / 8", np.float32([25, 0.875]), x=x)
    gives(plait, "y = x * 0x9E3779B97F4A7C15", np.uint64(x) * np.uint64(0x9E3779B97F4A7C15), x=np.uint64(x))


def test_an_index_does_not_wrap_to_meet_a_small_integer(plait):
    gives(plait, "y[b] = sum[c < 600](x[b] == c)", np.int64([1, 1]), x=np.uint8([200, 7]))


def test_large_products_of_indices_wrap(plait):
    want = (np.arange(5) * 6364136223846793005 + 1442695040888963407) * 6364136223846793005 >> 33
    gives(plait, "k = 6364136223846793005; y[i] = (i * k + 1442695040888963407) * k >> 33", want)


def test_only_casts_and_results_round(plait):
    x = np.float16([2048, 1])
    gives(plait, "t = x + 1; y = t - x", np.float32([1, 1]), x=x)
    gives(plait, "t = f16(x + 1); y = t - x", np.float32([0, 1]), x=x)
    narrow = "fn narrow(a: f32[N]) -> (b: f16[N]) { b = a + 1 }"
    gives(plait, "y = narrow(x) - x", np.float32([0, 1]), prelude=narrow, x=x)
    gives(plait, "y = bf16(x)", np.float32([256, 260]), x=np.float32([257, 259]))


def test_narrow_floats_accumulate_in_f32(plait):
    source = "fn f(x: bf16[N]) -> (y: f32) { y = bf16(sum[i](x[i])) }"
    assert plait.run(source, {"x": np.ones(70000, np.float32)})["y"] == 70144


def test_sizes_are_values(plait):
    source = "fn f(x: f32[B, C], scale = 1 / C) -> (y: f32[B * C]) { K = B * C; y[k < K] = k * scale + K }"
    assert_allclose(plait.run(source, {"x": X})["y"], np.arange(15) / 5 + 15, rtol=1e-6)


# ---- Reducers ----

REDUCTIONS = {
    "y[b, h] = sigmoid(sum[c](x[b, c] * w[h, c]))": 1 / (1 + np.exp(-X @ W.T)),
    "y = mean[b, c](x[b, c])": X.mean(),
    "y[c] = prod[b](x[b, c])": X.prod(0),
    "y[c] = min[b](x[b, c]) - max[h](w[h, c])": X.min(0) - W.max(0),
    "y[b] = any[c](x[b, c] > 1)": (X > 1).any(1),
    "y[b] = all[c](x[b, c] > -1)": (X > -1).all(1),
    "y[b] = sum[c](x[b, c] > 0)": (X > 0).sum(1),
    "y[b] = argmax[c](x[b, c]) * 10 + argmin[c in 2..5](x[b, c])": X.argmax(1) * 10 + X[:, 2:].argmin(1) + 2,
    "y[b] = max[h](sum[c](x[b, c] * w[h, c]) / sum[c](w[h, c] ** 2))": (X @ W.T / (W * W).sum(1)).max(1),
    "y[b, c] = x[b, c] / sum[c](abs(x[b, c]))": X / abs(X).sum(1, keepdims=True),
    "y[b] = sum[k < 4](x[b, 0])": 4 * X[:, 0],
    "y[b, i] = sum[j in 0..i + 1](x[b, j])": X.cumsum(1),
    "y[b, i] = mean[j in i..5](x[b, j])": X[:, ::-1].cumsum(1)[:, ::-1] / np.float32([5, 4, 3, 2, 1]),
    "y[b, i < 3] = max[j in i..i + 3](x[b, j])": np.maximum(np.maximum(X[:, :3], X[:, 1:4]), X[:, 2:]),
    "y = sum[i < 4, j in 0..i](w[i, j])": np.tril(W, -1).sum(),
    "y[i < 3] = argmax[j in 0..i](x[j, 0])": np.int64([-1, 0, X[:2, 0].argmax()]),
    "y[b] = sum[c in 2..2](x[b, c]) + prod[c < 0](x[b, c])": np.ones(3, np.float32),
}


@pytest.mark.parametrize("body", REDUCTIONS)
def test_reduction(plait, body):
    gives(plait, body, REDUCTIONS[body], x=X, w=W)


def test_argmax_takes_the_first_extreme_and_nan(plait):
    x = np.float32([[1, 5, 5, 1], [4.6, np.nan, 9, np.nan], [-np.inf] * 4])
    gives(plait, "y[b] = argmax[c](x[b, c])", np.int64([1, 1, 0]), x=x)
    gives(plait, "y[b] = argmin[c](x[b, c])", np.int64([0, 1, 0]), x=x)


def test_small_integers_sum_in_i64(plait):
    gives(plait, "y = sum[i](x[i])", np.int64(1000), x=np.full(10, 100, np.int8))


def test_a_range_may_depend_on_data(plait):
    want = np.float32([row[:count].sum() for row, count in zip(W, PICKS, strict=True)])
    gives(plait, "y[b] = sum[c < min(count[b], 5)](w[b, c])", want, w=W, count=PICKS)


# ---- Subscripts ----

SUBSCRIPTS = {
    "y[c, b] = x[b, c]": X.T,
    "y[k] = x[k // 5, k % 5]": X.ravel(),
    "y[i < 2, j < 3] = v[i * 3 + j]": V.reshape(2, 3),
    "y[i] = v[5 - i] + v[(i + 2) % 6] + v[i >> 1]": V[::-1] + np.roll(V, -2) + V[:3].repeat(2),
    "y[i] = select(i > 0, v[i - 1], 0)": np.insert(V[:-1], 0, 0),
    "y[i] = select(i == 5, 0, v[i + 1])": np.append(V[1:], np.float32(0)),
    "y[i] = i > 0 and v[i - 1] > 0": np.insert(V[:-1] > 0, 0, False),
    "y[i < 11] = select(i < 6, v[i], x[1, i - 6])": np.concatenate([V, X[1]]),
    "y[i] = sum[k < 3](select(i + k >= 1 and i + k < 7, v[i + k - 1], 0))": np.convolve(
        V, np.ones(3, np.float32), "same"
    ),
    "y[b, c] = x[picks[b], c]": X[PICKS],
    "y[b] = v[picks[picks[b]] * 2 + 1]": V[PICKS[PICKS] * 2 + 1],
    "y[b] = select(picks[b] > 0, v[picks[b] - 1], 9)": np.where(PICKS > 0, V[PICKS - 1], np.float32(9)),
    "y[b] = x[b, argmax[c](x[b, c])]": X.max(1),
    "y = x[2] + (x * x)[0]": X[2] + X[0] ** 2,
    "y[picks[b], c] += x[0, c] * b": np.float32([1, 3, 2])[:, None] * X[0],
    "y = v; y[picks[b]] += 1; y[5] += 2": V + np.float32([1, 1, 2, 0, 0, 2]),
    "y[i] += v[i]; y[6 + i] += x[1, i]": np.concatenate([V, X[1]]),
    "y[i, i] += v[i]": np.diag(V),
    "y[1 + (i < 3)] += v[2 * i]": np.float32([0, *V[::2]]),
    "z[i < 3] = 0; z[picks[b]] += 1; y = z": np.int64([1, 1, 2]),
    "b = v; y[b] = b[b] * b": V * np.arange(6, dtype=np.float32),
}


@pytest.mark.parametrize("body", SUBSCRIPTS)
def test_subscript(plait, body):
    gives(plait, body, SUBSCRIPTS[body], x=X, v=V, picks=PICKS)


def test_subscripts_are_computed_in_64_bits(plait):
    x = np.arange(400, dtype=np.float32)
    gives(plait, "y[b] = x[k[b] * 3 + 1]", np.float32([361, 4]), x=x, k=np.int8([120, 1]))


GATHER = "fn f(x: f32[N], k: i64[B]) -> (y: f32[B]) { y[b] = x[k[b]] }"


@pytest.mark.parametrize("stray", [6, -1, 2**40, INT64_MIN + 1])
def test_a_stray_gather_names_its_subscript(plait, stray):
    error = plait.run_fails(GATHER, {"x": V, "k": np.int64([0, stray, 5])})
    assert f":1:54: error: subscript {stray} is out of range for axis 0 of 'x'" in error


def test_the_lowest_subscript_is_caught_too(plait):
    assert "out of range" in plait.run_fails(GATHER, {"x": V, "k": np.int64([INT64_MIN])})


def test_a_stray_scatter_in_a_loop_is_caught(plait):
    source = "fn f(k: i64[T]) -> (y: f32[3]) { repeat t in 0..T { y[k[t]] += 1 } }"
    assert plait.run(source, {"k": np.int64([2, 2, 0])})["y"].tolist() == [1, 0, 2]
    assert "subscript 3 is out of range" in plait.run_fails(source, {"k": np.int64([2, 3, 0])})


def test_a_gather_from_nothing(plait):
    assert plait.run(GATHER, {"x": V[:0], "k": np.int64([])})["y"].shape == (0,)
    assert "needs an element" in plait.run_fails(GATHER, {"x": V[:0], "k": np.int64([0])})
    assert "out of range" in plait.run_fails(GATHER, {"x": V[:0], "k": np.int64([0])}, defines={"N": 0})


def test_run_time_sizes_are_checked(plait):
    source = "fn f(x: f32[N], z: f32[B]) -> (y: f32[B]) { y[b] = x[2 * b] + z[b] }"
    assert_array_equal(plait.run(source, {"x": V[:5], "z": V[:3]})["y"], V[:5:2] + V[:3])
    assert plait.run(source, {"x": V[:0], "z": V[:0]})["y"].shape == (0,)
    assert "subscript 6 is out of range" in plait.run_fails(source, {"x": V, "z": V[:4]})


def test_a_subscript_that_overflows_is_caught(plait):
    source = "fn f(x: f32[N]) -> (y: f32[N]) { y[i] = x[i * 1000000 * 1000000 * 1000000] }"
    assert "out of range" in plait.run_fails(source, {"x": normal(19)})


def test_a_run_time_extent_must_not_be_negative(plait):
    source = "fn f(x: f32[B]) -> (y: f32) { y = sum[b < B - 1](x[b + 1] - x[b]) }"
    assert_allclose(plait.run(source, {"x": V})["y"], V[-1] - V[0], atol=1e-6)
    assert "B - 1 is -1" in plait.run_fails(source, {"x": V[:0]})


@pytest.mark.parametrize("tokens", [0, 1, 3])
@pytest.mark.parametrize("pinned", [False, True])
def test_the_first_row_is_not_read_without_rows(plait, tokens, pinned):
    source = """fn f(x: f32[B, C]) -> (y: f32[B, C]) {
        y[b, c] = x[b, c] - sum[k](x[0, k]) + select(b > 0, x[b - 1, c], 0)
    }"""
    x = X[:tokens]
    want = x - X[0].sum() + np.concatenate([0 * x[:1], x[:-1]])
    assert_allclose(
        plait.run(source, {"x": x}, defines={"B": tokens} if pinned else {})["y"], want, atol=1e-6
    )


def test_concatenation_along_a_run_time_axis(plait):
    source = "fn f(a: f32[N], b: f32[M]) -> (y: f32[N + M]) { y[i < N + M] = select(i < N, a[i], b[i - N]) }"
    assert_array_equal(plait.run(source, {"a": V, "b": X[0]})["y"], np.concatenate([V, X[0]]))


def random_access(random):
    """A guard and a subscript over i, j and the sizes, which read the same in Python."""

    def index():
        atoms = [
            "i",
            "j",
            "i + j",
            "2 * i - j",
            "i * M + j",
            "N - i",
            "i // 2",
            "(i + 1) % 3",
            "min(i, j)",
            "M",
        ]
        return f"{random.choice(atoms)} + {random.integers(-2, 2)}"

    def comparison():
        return (
            f"{index()} {random.choice(['<', '<=', '>', '==', '!='])} {random.choice(['0', '1', 'N', 'j'])}"
        )

    subscript = index()
    guards = ["1 > 0", comparison(), f"{comparison()} or {comparison()}", f"not {comparison()}"]
    guards += [f"{subscript} >= 0 and {subscript} < N", f"{subscript} >= 0", f"{subscript} < N"]
    return random.choice(guards), subscript


@pytest.mark.parametrize("seed", range(60))
def test_a_subscript_is_refused_exactly_when_it_strays(plait, seed):
    random = np.random.default_rng(seed)
    guard, subscript = random_access(random)
    source = f"""fn f(x: f32[N], a: f32[B], b: f32[M]) -> (y: f32[B]) {{
        y[i] = sum[j < M](select({guard}, x[{subscript}], 0))
    }}"""
    for _ in range(3):
        sizes = {"N": random.integers(1, 7), "B": random.integers(4), "M": random.integers(1, 4)}
        arrays = {"x": V[: sizes["N"]], "a": V[: sizes["B"]], "b": V[: sizes["M"]]}
        defines = {name: size for name, size in sizes.items() if random.integers(2)}
        points = [[{**sizes, "i": i, "j": j} for j in range(sizes["M"])] for i in range(sizes["B"])]
        read = [[eval(subscript, point) for point in row if eval(guard, point)] for row in points]
        if not all(0 <= at < sizes["N"] for row in read for at in row):
            assert "out of range for axis 0 of 'x'" in plait.run_fails(source, arrays, defines=defines)
        elif any(read) or plait("check", *plait.arguments(source, defines=defines)).returncode == 0:
            got = plait.run(source, arrays, defines=defines)["y"]
            assert_allclose(got, [V[row].sum() for row in read], atol=1e-6)


# ---- Loops and conditions ----

LOOPS = {
    "y = 0; repeat t in 0..6 { y = y + v[t] * t }": np.float32(V @ np.arange(6)),
    "y = v; repeat t in 2..5 { y = y * t }": V * 24,
    "y = v; repeat 2 { repeat 3 { u = y + 1; y = u } }": V + 6,
    "a = v; b = 2 * v; repeat 3 { t = a; a = b; b = t }; y = a - b": V,
    "a = v; b = v; repeat 2 { a = a + b; b = a }; y = b": 4 * V,
    "a = 0; b = 1; repeat 50 { t = a + b; a = b; b = t }; y = a": np.int64(12586269025),
    "a = 0; b = 0; repeat t in 0..2 { a = a + b; b = b + v[t] }; y = a": V[0],
    "y = 1; repeat 3 { y = y / 2 }": np.float32(0.125),
    "y[i < 6] = 0.0; repeat 2 { y = y + f64(v) / 3 }": np.float64(V) / 3 * 2,
    "repeat t in 0..6 { y[t] += sum[j < t + 1](v[j]) }": V.cumsum(),
    "y = v; repeat 2 { if 1 > 2 { y = 0 * y } else if true { y = y + 1 } else { y = -y } }": V + 2,
}


@pytest.mark.parametrize("body", LOOPS)
def test_loop(plait, body):
    gives(plait, body, LOOPS[body], rtol=1e-15 if LOOPS[body].dtype == np.float64 else 1e-5, v=V)


def test_a_narrow_float_is_carried_as_the_body_gives_it(plait):
    x = np.float16([2048])
    gives(plait, "y = x; repeat 4 { y = y + 1 }", np.float32([2052]), x=x)
    gives(plait, "y = x; repeat 4 { y = f16(y + 1) }", np.float32([2048]), x=x)


def test_a_loop_is_not_unrolled(plait):
    plait.ok("check", plait.write(BALANCE), "-D", "iters=1000000000")


# ---- Calls ----

CALLEES = """
fn twice(a: f32) -> (b: f32) { b = 2 * a }
fn split(a: f32[B, C], k = 1, gain = 1.0) -> (low: f32[B, k], high: f32[B, C - k]) {
    low[b, c < k] = gain * a[b, c]
    high[b, c] = a[b, k + c]
}
fn unit(row: f32[C]) -> (out: f32[C]) { length = sqrt(sum[c](row[c] ** 2)); out = row / length }
fn root(a: f32) -> (r: f32) { r = 1; repeat 20 { r = (r + a / r) / 2 } }
fn pairs(a: f32[2 * H]) -> (s: f32[H]) { s[h] = a[2 * h] + a[2 * h + 1] }
fn fold(rows: f32[n], flat: f32[n * C]) -> (s: f32[C]) { s[c] = sum[i](rows[i] * flat[i * C + c]) }
fn ramp() -> (r: f32[N]) { r[i] = i }
fn before(a: f32[N], at: i64) -> (b: f32) { b = a[at - 1] }
fn exp(a: f32) -> (b: f32) { b = exp(a) + 100 }
"""

CALLS = {
    "y[b, c] = twice(twice(x[b, c]) + c)": 4 * X + 2 * np.arange(5, dtype=np.float32),
    "y[b] = sum[c](twice(x[b, c]))": 2 * X.sum(1),
    "y, rest = split(x + 1, 2, 3)": 3 * (X[:, :2] + 1),
    "_, y = split(gain = 2, a = x)": X[:, 1:],
    "y[b, c] = unit(x[b])[c]": X / np.linalg.norm(X, axis=1, keepdims=True),
    "y[b, c] = x[b, c] * root(abs(x[b, 0]))": X * abs(X[:, :1]) ** 0.5,
    "y = pairs(v)": V[::2] + V[1::2],
    "r[i < 2] = v[i]; y = fold(r, v)": V[:2] @ V.reshape(2, 3),
    "y = v * ramp(N = 6)": V * np.arange(6, dtype=np.float32),
    "y[i] = select(i > 0, before(v, i), 0)": np.insert(V[:-1], 0, 0),
    "y = exp(0)": np.float32(101),
}


@pytest.mark.parametrize("body", CALLS)
def test_call(plait, body):
    gives(plait, body, CALLS[body], prelude=CALLEES, x=X, v=V)


def test_sizes_are_solved_from_run_time_shapes(plait):
    source = f"""{CALLEES}
    fn f(v: f32[N]) -> (y: f32[N // 2]) {{ y = pairs(v) }}
    fn g(r: f32[A], flat: f32[A * K]) -> (y: f32[K]) {{ y = fold(r, flat) }}"""
    assert_array_equal(plait.run(source, {"v": V}, entry="f")["y"], V[::2] + V[1::2])
    assert "N = 5 fits no whole size 'H'" in plait.run_fails(source, {"v": V[:5]}, entry="f")
    plait.ok("check", plait.write(source), "-e", "g")


def test_imports(plait):
    (plait.folder / "parts").mkdir()
    plait.write("fn base(a: f32) -> (b: f32) { b = a + 1 }", "parts/base.plait")
    plait.write('import "base.plait"\nfn silu(a: f32) -> (b: f32) { b = 10 * base(a) }', "parts/mine.plait")
    prelude = """import nn; import "parts/mine.plait"; import "parts/../parts/base.plait"
    fn gelu(a: f32) -> (b: f32) { b = -a }"""
    body = "y[i] = mine.silu(v[i]) + nn.silu(v[i]) + gelu(v[i]) + base(0)"
    gives(plait, body, 10 * (V + 1) + V / (1 + np.exp(-V)) - V + 1, prelude=prelude, v=V)


def test_the_import_of_a_library_alone_stands_for_the_library(plait):
    got = plait.run("import mhc", {"x": np.array([[3, -3]], np.float32)}, entry="compute_rms")
    assert got["rms"].tolist() == [3]
    assert "defines no function" in plait.run_fails("import mhc; import nn", entry="compute_rms")


# ---- Size ----


def test_a_long_formula(plait):
    gives(plait, "y[i] = " + " + ".join(f"k[i] * {n}" for n in range(5000)), PICKS * 12497500, k=PICKS)


def test_a_formula_that_doubles_at_each_call(plait):
    prelude = "fn f(a: f32) -> (b: f32) { b = (a + a) / 2 }"
    gives(plait, "y[i] = " + "f(" * 60 + "v[i]" + ")" * 60, V, prelude=prelude, v=V)


def test_a_long_function(plait):
    gives(plait, "y = k\n" + "y = y + 1\n" * 5000, PICKS + 5000, k=PICKS)
