"""Wrong programs get a diagnostic that names the cause and the place."""

import pytest

CALLEES = """
fn two(a: f32[N], k = 1) -> (b: f32[N], c: f32[N]) { b = a; c = a * k }
fn dot(a: f32[N], b: f32[N]) -> (c: f32) { c = sum[i](a[i] * b[i]) }
fn narrow(a: bf16[N]) -> (b: f32[N]) { b = a }
fn pairs(a: f32[2 * H]) -> (s: f32[H]) { s[h] = a[2 * h] }
fn ramp() -> (r: f32[N]) { r[i] = i }
"""
HEAD = "fn f(x: f32[B, C], v: f32[C], w: f32[7], k: i32[C], eps = 0.5) -> (y: f32[C]) {\n"

# A body, with @ where the error must point, and what the message must say.
BODIES = {
    "y = v +@* 2": "expected a value, but found '*'",
    "y = (v + 2\n@}": "expected ')'",
    "y = v @v": "expected the end of the statement",
    "y = v @$ 2": "unexpected character '$'",
    "y = v @× 2": "unexpected character '×'",
    "y = v * @1e999": "too large",
    "y = v * @99999999999999999999": "too large",
    "y = v * @2x": "malformed",
    "y = 0 < v @< 1": "join them with 'and'",
    "@for i in 0..3 { }": "repeat",
    "y = v * @esp": "unknown name 'esp'; did you mean 'eps'?",
    "y = @sigmod(v)": "unknown function 'sigmod'; did you mean 'sigmoid'?",
    "y[c] = @v(c)": "square brackets",
    "y[c] = x[@b, c]": "unknown name 'b'",
    "y[c] = @total[b](x[b, c])": "unknown reducer 'total'",
    "y = @sum(x)": "needs indices",
    "y = @max(x)": "max[i](...)",
    "y = @y + 1": "has no value yet",
    "y = @nn.silu(v)": "'nn' is not imported",
    "y = v @+ w": "f32[C] and f32[7]",
    "y[c] = v[c] + w[@c]": "C in 'v', which is f32[C], but over 7 in 'w', which is f32[7]",
    "@y = w": "declared f32[C], but is given f32[7]",
    "y[c] = @x[c]": "one element is needed here, but this is f32[C]",
    "y[c] = @v[c, 0]": "too many subscripts (2) for 'v', which is f32[C]",
    "t[@i] = 1": "the range of 'i' is unknown",
    "t[i, @i] = v[i]": "appears twice",
    "y[@C] = 1": "'C' is a size",
    "y[@0] = 1": "'+=' takes any subscript",
    "t[i in @1..3] = 1": "starts at 0",
    "t[i < 3, @j < i] = 1": "only a reducer's range",
    "t = sum[@i in 3..1](1)": "negative: -2",
    "t = sum[@i < k[0]](1)": "no bound is known",
    "t = @argmax[b, c](x[b, c])": "takes one index",
    "t = @any[c](v[c])": "needs bools",
    "@eps = 1": "'eps' is a constant",
    "@t[k[c]] += v[c]": "needs a result or an existing tensor",
    "t = w[@7]": "is 7: out of range for axis 0 of 'w', which is f32[7]",
    "t = w[@-1]": "is -1: out of range",
    "y[c] = v[@c + 1]": "runs from 1 to C: out of range for axis 0 of 'v', which is f32[C]",
    "t[i < 7] = select(i > 0, w[@i - 2], 0)": "runs from -1 to 4",
    "y[@c - 1] += v[c]": "runs from -1",
    "y[c] = v[c @/ 2]": "use '//'",
    "y[c] = v[@v[c]]": "must be an integer, but this is f32",
    "y = v @& 1": "'&' needs integers or bools",
    "y = k @<< 0.5": "'<<' needs integers",
    "y = k @and true": "needs a bool",
    "y = k @% 0": "division by zero",
    "y = @select(k, v, 0)": "a bool condition",
    "@t = 4611686018427387904 * 4": "does not fit in 64 bits",
    "if @eps { y = v }": "needs a bool",
    "if @C > 2 { y = v }": "pin the sizes",
    "repeat @-1 { }": "negative",
    "repeat @k[0] { }": "only on sizes and constants",
    "repeat t in 0..3 { @t = 1 }": "counter of a loop",
    "repeat 2 { t = v }; y = @t": "local to a loop",
    "y = v; repeat 2 { @y = x }": "enters the loop as f32[C], but becomes f32[B, C]",
    "t = k; repeat 2 { @t = t * v }": "enters the loop as i32[C], but becomes f32[C]",
    "y = @two(v)": "has 2 results",
    "@a, b, c = two(v)": "3 names",
    "a, b = two(v, @0.5)": "must be an integer",
    "a, b = two(v, @k[0])": "known when compiling",
    "a, b = two(v, 1, @2)": "too many arguments",
    "a, b = two(v, @kk = 2)": "did you mean 'k'?",
    "a, b = two(v, @a = v)": "given twice",
    "t = @dot(v)": "'b' of 'dot' is missing",
    "t = dot(v, @w)": "declared f32[N], here f32[C], but is given f32[7]",
    "t = dot(@x, v)": "declared f32[N], but is given f32[B, C]",
    "t = pairs(@w)": "declared f32[2 * H], here f32[6], but is given f32[7]",
    "y = narrow(@v)": "cast it with bf16(...)",
    "y = @ramp()": "do not tell the size 'N'",
    "y = @f(x, v, w, k)": "recursion",
    "@t[i < 100000000, j < 100000000] = 0": "too large",
}

FILES = {
    "fn f(x: f32[N]) -> (y: i32[N]) { @y = x }": "convert it with i32(...)",
    "fn f(x: f32[N]) -> (@y: f32[N]) { z = x }": "never assigned",
    "fn f(x: f32[N]) -> (@y: f32[N]) { repeat 2 { y = x } }": "only inside a loop",
    "fn f(x: f32[N]) -> (@x: f32[N]) { }": "declared twice",
    "fn f(x: @float[N]) -> (y: f32) { }": "unknown type 'float'",
    "fn f(x: f32[N @/ 2]) -> (y: f32) { y = 0 }": "use '//'",
    "fn f(x: f32[@x]) -> (y: f32) { y = 0 }": "'x' is a tensor",
    "fn f(x: f32[1, 1, 1, 1, 1, 1, 1, 1, @1]) -> (y: f32) { }": "at most 8 axes",
    "fn f(@x: f32[1 << 24, 1 << 24]) -> (y: f32) { y = 0 }": "too large",
    "fn f(@_x: f32) -> (y: f32) { y = 0 }": "underscore",
    "fn f() -> (y: f32) @{ y = 0\nfn g() -> (y: f32) { y = 0 }": "no matching '}'",
    "fn f() -> (y: f32) { y = 0 }\nfn @f() -> (y: f32) { y = 0 }": "already defined, on line 1",
    "import @mhcc": "there are: collectives, mhc, nn",
    'import @"absent.plait"': "cannot import",
    'import @"."': "not a file",
    'import @"open': "never ends",
}


def assert_refused(plait, marked, message):
    before = marked[: marked.index("@")]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    error = plait.fails("check", plait.write(marked.replace("@", "")), "-e", "f")
    assert f":{line}:{column}: error: " in error and message in error, error


@pytest.mark.parametrize("body", BODIES)
def test_wrong_body(plait, body):
    assert_refused(plait, f"{CALLEES}{HEAD}{body}\n}}", BODIES[body])


@pytest.mark.parametrize("source", FILES)
def test_wrong_file(plait, source):
    assert_refused(plait, source, FILES[source])


def test_an_import_cycle(plait):
    plait.write('import "b.plait"', "a.plait")
    plait.write('import "./a.plait"', "b.plait")
    assert "b.plait:1:8: error: imports form a cycle" in plait.fails("check", "a.plait")


def test_an_ambiguous_import(plait):
    plait.write("fn silu(a: f32) -> (b: f32) { b = a }", "mine.plait")
    assert_refused(plait, 'import nn; import "mine.plait"\nfn f() -> (y: f32) { y = @silu(1) }', "mine.silu")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-e", "g"], "the entries are: two, dot"),
        (["-e", "two", "-D", "M=3"], "it has: N, k"),
        (["-e", "two", "-D", "N=-1"], "whole number"),
        (["-e", "two", "-D", "N=3x"], "whole number"),
        (["-e", "two", "-D", "k=0.5"], "must be an integer, not '0.5'"),
    ],
)
def test_wrong_usage(plait, flags, message):
    assert message in plait.fails("check", plait.write(CALLEES), *flags, status=2)


def call_chain(length, body):
    chain = [f"fn g{n}(a: f32[N]) -> (b: f32[N]) {{ b = {body.format(f'g{n + 1}')} }}" for n in range(length)]
    return "\n".join(chain) + f"\nfn g{length}(a: f32[N]) -> (b: f32[N]) {{ b = a }}\n"


DEEP = 100000
EXCESSES = {
    "parentheses": ("", "y = " + "(" * DEEP + "v" + ")" * DEEP, "nested more than 200"),
    "signs": ("", "y = " + "-" * DEEP + "v", "nested more than 200"),
    "powers": ("", "y = v" + " ** v" * DEEP, "nested more than 200"),
    "subscripts": ("", "y = v" + "[]" * DEEP, "nested more than 200"),
    "conditions": ("", "if false { }" + " else if false { }" * DEEP, "nested more than 200"),
    "loops": ("", "repeat 2 { " * 9 + "}" * 9, "nested more than 8"),
    "indices": ("", "t = " + "sum[i < 2](" * 17 + "1" + ")" * 17, "more than 16 indices"),
    "name": ("", "a" * 129 + " = 1", "at most 128"),
    "tokens": ("", ";" * 2**20, "tokens"),
    "calls": (call_chain(70, "{}(a)"), "y = g0(v)", "calls are nested more than 64"),
    "inlined nesting": (call_chain(60, "-" * 150 + "{}(a)"), "y = g0(v)", "nested more than 600"),
    "operations": (call_chain(40, "{0}(a) + {0}(a)"), "y = g0(v)", "too large"),
    "steps": (call_chain(40, "{0}({0}(a))"), "y = g0(v)", "too large"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_limit(plait, name):
    prelude, body, message = EXCESSES[name]
    assert message in plait.fails("check", plait.write(f"{prelude}{HEAD}{body}\n}}"), "-e", "f")
