"""The sizes and inputs at which the SDFG corpus is timed. The fastest code takes 10 ms or more for each."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Arguments = dict[str, Any]


def dominant_diagonal(name: str, symmetric: bool = False) -> Callable[[Arguments], None]:
    """Keeps factorisations and solves well conditioned."""

    def prepare(arguments: Arguments) -> None:
        matrix = arguments[name]
        if symmetric:
            matrix += matrix.T.copy()
        np.fill_diagonal(matrix, 2 * len(matrix))

    return prepare


def autocorrelation(arguments: Arguments) -> None:
    arguments["r"][:] = 0.5 / np.arange(2, arguments["N"] + 2)


def sparse_rows(arguments: Arguments) -> None:
    random = np.random.default_rng(1)
    arguments["A_row"][:] = np.sort(random.integers(0, arguments["nnz"], arguments["M"] + 1))
    arguments["A_col"][:] = random.integers(0, arguments["N"], arguments["nnz"])


def four_bases(arguments: Arguments) -> None:
    arguments["seq"] %= 4


def small_weights(arguments: Arguments) -> None:
    """Otherwise the last layer's softmax would magnify rounding errors without bound."""
    for name in ("w1", "w2", "w3"):
        arguments[name] -= 0.5
        arguments[name] /= len(arguments[name]) ** 0.5


@dataclass(frozen=True)
class Case:
    values: dict[str, float]  # the symbols and the scalar arguments
    in_maps: bool = False  # a stencil, or another kernel whose time is in maps
    prepare: Callable[[Arguments], None] | None = None  # makes random inputs valid


FACTORS = {"alpha": 1.5, "beta": 1.2}
CASES = {
    "arc_distance": Case({"N": 6_000_000}, in_maps=True),
    "atax": Case({"M": 7000, "N": 8000}),
    "bicg": Case({"M": 7000, "N": 8000}),
    "cholesky": Case({"N": 900}, prepare=dominant_diagonal("A", symmetric=True)),
    "compute": Case({"M": 6000, "N": 6000, "a": 4, "b": 3, "c": 9}, in_maps=True),
    "conv2d_bias": Case({"N": 8, "H": 128, "W": 128, "K": 10, "C_in": 3, "C_out": 16}),
    "covariance": Case({"M": 700, "N": 800, "float_n": 800}),
    "crc16": Case({"N": 2_000_000}),
    "durbin": Case({"N": 12_000}, prepare=autocorrelation),
    "fdtd_2d": Case({"TMAX": 40, "NX": 800, "NY": 900}, in_maps=True),
    "floyd_warshall": Case({"N": 850}),
    "gemm": Case({"NI": 800, "NJ": 850, "NK": 900, **FACTORS}),
    "gemver": Case({"N": 7000, **FACTORS}),
    "gesummv": Case({"N": 6500, **FACTORS}),
    "go_fast": Case({"N": 7500}),
    "heat_3d": Case({"TSTEPS": 60, "N": 70}, in_maps=True),
    "jacobi_1d": Case({"TSTEPS": 2000, "N": 32_000}, in_maps=True),
    "jacobi_2d": Case({"TSTEPS": 100, "N": 700}, in_maps=True),
    "k2mm": Case({"NI": 800, "NJ": 850, "NK": 900, "NL": 950, **FACTORS}),
    "lu": Case({"N": 600}, prepare=dominant_diagonal("A")),
    "mlp": Case({"N": 8, "C_in": 3, "S0": 40_000, "S1": 2000, "S2": 2000}, prepare=small_weights),
    "mvt": Case({"N": 7500}),
    "nussinov": Case({"N": 700}, prepare=four_bases),
    "seidel_2d": Case({"TSTEPS": 40, "N": 400}, in_maps=True),
    "softmax": Case({"N": 48, "H": 16, "SM": 256}, in_maps=True),
    "spmv": Case({"M": 200_000, "N": 200_000, "nnz": 16_000_000}, prepare=sparse_rows),
    "syrk": Case({"N": 900, "M": 700, **FACTORS}),
    "trisolv": Case({"N": 9000}, prepare=dominant_diagonal("L")),
}


def case_of(program: str) -> Case:
    """A kernel's other forms, with expanded library nodes or from DaCe 1.0, share its case."""
    return CASES[re.sub(r"_(expanded|v1)$", "", program)]


def extent(text: str, values: dict[str, float]) -> int:
    """The corpus's arguments have only sums and differences in their shapes."""
    bare = re.sub(r"symbol\((\S+), [^)]*\)", r"\1", text).replace("$", "")
    terms = re.findall(r"(-?)\s*(\w+)", bare)
    return sum((-1 if sign else 1) * int(values.get(word, word)) for sign, word in terms)


def arguments_for(path: Path) -> Arguments:
    """Every array, scalar and symbol by name, the returned arrays too."""
    case, random = case_of(path.stem), np.random.default_rng(0)
    arguments: Arguments = dict(case.values)
    for name, descriptor in json.loads(gzip.decompress(path.read_bytes()))["attributes"]["_arrays"].items():
        attributes = descriptor["attributes"]
        if attributes.get("transient"):
            continue
        dtype = np.dtype(attributes.get("dtype", "int32"))
        shape = [extent(text, case.values) for text in attributes["shape"]]
        if descriptor["type"] == "Scalar":
            arguments[name] = dtype.type(case.values[name])
        elif name.startswith("__return"):
            arguments[name] = np.zeros(shape, dtype)
        elif dtype.kind == "f":
            arguments[name] = random.random(shape, dtype)
        else:
            arguments[name] = random.integers(1, 200, shape, dtype)
    if case.prepare:
        case.prepare(arguments)
    return arguments
