"""Operations on single elements that are one formula each, in Plait's language.

The names are those of the aten schema, with `x` for `self`, and `low` and `high` for `min` and `max`. `T` is
the type that the operation computes in, and `{name}` the operation's own name.
"""

import math

FMOD = "copysign(abs(x) % abs(other), x)"
_SOFTPLUS = "(max(x, 0) + log1p(exp(-abs(x))))"

ON_ANY_TYPE = {
    "maximum": "max(x, other)",
    "minimum": "min(x, other)",
    "fmax": "select(x != x or x < other, other, x)",
    "fmin": "select(x != x or x > other, other, x)",
    "clamp_min": "max(x, low)",
    "clamp_max": "min(x, high)",
}

ON_NUMBERS = {
    **dict.fromkeys(("abs", "ceil", "floor", "round", "trunc", "relu"), "{name}(x)"),
    "neg": "-x",
    "mul": "x * other",
    "sign": "T(select(x > 0, 1, select(x < 0, -1, 0)))",
    "sgn": "T(select(x > 0, 1, select(x < 0, -1, 0)))",
    "addcmul": "x + value * tensor1 * tensor2",
    "hardtanh": "clamp(x, min_val, max_val)",
    "threshold": "select(x <= threshold, value, x)",
    "threshold_backward": "select(x <= threshold, 0, grad_output)",
}

ON_FLOATS = {
    **dict.fromkeys(("exp", "expm1", "exp2", "log", "log1p", "log2", "sqrt", "rsqrt"), "{name}(x)"),
    **dict.fromkeys(("sin", "cos", "tan", "tanh", "sigmoid", "erf"), "{name}(x)"),
    "div": "x / other",
    "true_divide": "x / other",
    "reciprocal": "1 / x",
    "addcdiv": "x + value * tensor1 / tensor2",
    "copysign": "copysign(x, other)",
    "frac": "x - trunc(x)",
    "log10": f"T(log(f64(x)) / {math.log(10)})",
    "atan2": "atan2(x, other)",
    "atan": "atan2(x, 1)",
    "asin": "atan2(x, sqrt((1 - x) * (1 + x)))",
    "acos": "atan2(sqrt((1 - x) * (1 + x)), x)",
    "sinh": "select(abs(x) < 20, 0.5 * (expm1(x) - expm1(-x)),"
    " sign(x) * 0.5 * exp(abs(x) / 2) * exp(abs(x) / 2))",
    "cosh": "select(abs(x) < 20, 0.5 * (exp(x) + exp(-x)), 0.5 * exp(abs(x) / 2) * exp(abs(x) / 2))",
    "atanh": "0.5 * (log1p(x) - log1p(-x))",
    "asinh": f"sign(x) * select(abs(x) > 1e9, log(abs(x)) + {math.log(2)},"
    " log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))))",
    "acosh": f"select(x > 1e9, log(x) + {math.log(2)}, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))",
    "logaddexp": "select(x == other and abs(x) == inf, x, max(x, other) + log1p(exp(-abs(x - other))))",
    "hypot": "select(abs(x) == inf or abs(other) == inf, inf, select(x == 0 and other == 0, 0,"
    " max(abs(x), abs(other)) * sqrt(1 + (min(abs(x), abs(other)) / max(abs(x), abs(other))) ** 2)))",
    "xlogy": "select(x == 0 and other == other, 0, x * log(other))",
    "lerp": "select(abs(weight) < 0.5, x + weight * (end - x), end - (end - x) * (1 - weight))",
    "silu": "x * sigmoid(x)",
    "silu_backward": "grad_output * sigmoid(x) * (1 + x * (1 - sigmoid(x)))",
    "sigmoid_backward": "grad_output * (1 - output) * output",
    "tanh_backward": "grad_output * (1 - output * output)",
    "leaky_relu": "select(x > 0, x, x * negative_slope)",
    "leaky_relu_backward": "select(x > 0, grad_output, grad_output * negative_slope)",
    "hardtanh_backward": "select(x > min_val and x < max_val, grad_output, 0)",
    "hardsigmoid": "clamp(x + 3, 0, 6) / 6",
    "hardsigmoid_backward": "select(x > -3 and x < 3, grad_output / 6, 0)",
    "hardswish": "x * clamp(x + 3, 0, 6) / 6",
    "hardswish_backward": "select(x <= -3, 0, select(x >= 3, grad_output, grad_output * (x / 3 + 0.5)))",
    "hardshrink": "select(abs(x) <= lambd, 0, x)",
    "hardshrink_backward": "select(abs(x) > lambd, grad_out, 0)",
    "softshrink": "select(x > lambd, x - lambd, select(x < -lambd, x + lambd, x * 0))",
    "softshrink_backward": "select(abs(x) > lambd, grad_output, 0)",
    "softplus": "select(x * beta > threshold, x, log1p(exp(x * beta)) / beta)",
    "softplus_backward": "select(x * beta > threshold, grad_output, grad_output * sigmoid(x * beta))",
    "mish": f"x * tanh{_SOFTPLUS}",
    "mish_backward": f"grad_output * (tanh{_SOFTPLUS} + x * sigmoid(x) * (1 - tanh{_SOFTPLUS} ** 2))",
    "elu": "select(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale))",
    "celu": "select(x > 0, x, expm1(x / alpha) * alpha)",
    "log_sigmoid_backward": "grad_output * sigmoid(-x)",
    "_prelu_kernel": "select(x > 0, x, x * weight)",
    "native_dropout_backward": "grad_output * mask * scale",
}

ON_BITS = {
    "bitwise_and": "x & other",
    "bitwise_or": "x | other",
    "bitwise_xor": "x ^ other",
    "bitwise_not": "~x",
}

ON_BOOLS = {"mul": "x and other", "sign": "x", "sgn": "x", "bitwise_not": "not x"}

TESTS = {
    "eq": "x == other",
    "ne": "x != other",
    "lt": "x < other",
    "le": "x <= other",
    "gt": "x > other",
    "ge": "x >= other",
    "isnan": "x != x",
    "isinf": "abs(x) == inf",
    "signbit": "copysign(1, x) < 0",
    "isposinf": "x == inf",
    "isneginf": "x == -inf",
}

LOGIC = {
    "logical_and": "x and other",
    "logical_or": "x or other",
    "logical_xor": "x != other",
    "logical_not": "not x",
}
