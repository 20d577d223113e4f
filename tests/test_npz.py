"""Array files, written by NumPy and Python's zipfile and read back by them."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest

TYPES = {"bool": "?", **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}}
TYPES |= {"f16": "f2", "f32": "f4", "f64": "f8"}
X = np.random.default_rng(0).standard_normal((30, 41, 52), np.float32)  # larger than the reader's buffers


def copier(element="f32", rank=3):
    if not rank:
        return f"fn copy(x: {element}) -> (y: {element}) {{ y = x }}"
    declared, at = f"{element}[{', '.join('BCD'[:rank])}]", ", ".join("bcd"[:rank])
    return f"fn copy(x: {declared}) -> (y: {declared}) {{ y[{at}] = x[{at}] }}"


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def archive(member, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as file:
        file.writestr("x.npy", member)
    return stream.getvalue()


def saved(save, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def copied(plait, content, **signature):
    return plait.run(copier(**signature), None, "-i", plait.write(content, "in.npz"))["y"]


def refusal(plait, content):
    message = plait.run_fails(copier(), None, "-i", plait.write(content, "in.npz"))
    assert "in.npz: error: " in message
    return message


def assert_same(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("element", TYPES)
def test_each_type_in_each_order(plait, element):
    native = np.dtype(TYPES[element])
    bits = np.random.default_rng(1).integers(0, 2**64, X.shape, np.uint64)
    x = X > 0 if native.kind == "b" else (X if native.kind == "f" else bits).astype(native)
    for stored in (x, x.astype(native.newbyteorder()), np.asfortranarray(x.astype(native.newbyteorder()))):
        assert_same(copied(plait, saved(np.savez, x=stored), element=element), x)


def test_bf16_is_read_as_two_opaque_bytes_and_written_as_f32(plait):
    halves = (X.view(np.uint32) >> 16).astype(np.uint16)
    got = copied(plait, saved(np.savez, x=halves.view("V2")), element="bf16")
    assert_same(got, (halves.astype(np.uint32) << 16).view(np.float32))


def test_any_nonzero_byte_is_true(plait):
    x = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert copied(plait, saved(np.savez, x=x), element="bool", rank=1).view(np.uint8).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("shape", [(), (1,), (0,), (0, 3)])
def test_scalars_and_empty_arrays(plait, shape):
    x = np.full(shape, 7, np.float32)
    assert_same(copied(plait, saved(np.savez_compressed, x=x), rank=len(shape)), x)


def streamed(method):
    """To a stream that cannot seek, zipfile writes each member's sizes after its data."""

    class Unseekable(io.BytesIO):
        def seek(self, *_):
            raise OSError

    stream = Unseekable()
    with zipfile.ZipFile(stream, "w", method) as file:
        file.writestr("x.npy", npy(X))
    assert b"PK\x07\x08" in stream.getvalue()
    return stream.getvalue()


def all_zip64():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        content = saved(np.savez_compressed, first=X[0], x=X)
    assert b"PK\x06\x06" in content
    return content


def with_strangers():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.comment = b"a comment" * 1000
        file.writestr("README", "not an array")
        file.writestr("x.npy", npy(X))
    return stream.getvalue()


FORMS = {
    "compressed": lambda: saved(np.savez_compressed, x=X),
    "compressed Fortran float64": lambda: saved(np.savez_compressed, x=np.asfortranarray(X, np.float64)),
    "npy 2": lambda: archive(npy(X, (2, 0))),
    "npy 3": lambda: archive(npy(X, (3, 0))),
    "streamed": lambda: streamed(zipfile.ZIP_STORED),
    "streamed and compressed": lambda: streamed(zipfile.ZIP_DEFLATED),
    "Zip64": all_zip64,
    "other members": with_strangers,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_array(plait, form):
    assert_same(copied(plait, FORMS[form]()), X)


def test_zeros_compress_as_far_as_deflate_goes(plait):
    x = np.zeros(1 << 20, np.float32)
    assert_same(copied(plait, saved(np.savez_compressed, x=x), rank=1), x)


FOREIGN = {
    "pickled": np.array([{}], object),
    "complex": np.ones(2, np.complex64),
    "strings": np.array(["text"]),
    "structured": np.zeros(2, [("a", "f4"), ("b", "i4")]),
    "dates": np.array(["2000-01-01"], "datetime64[D]"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_array_is_refused_by_name(plait, kind):
    message = refusal(plait, saved(np.savez, x=FOREIGN[kind]))
    assert "'x'" in message and kind in message


def test_foreign_arrays_do_no_harm_unused(plait):
    assert_same(copied(plait, saved(np.savez, **FOREIGN, x=X)), X)


def with_shape(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return stream.getvalue() + bytes(64)


def claiming_gigabytes(method):
    """The array's header and the zip directory agree on a size that the file cannot hold."""
    member = with_shape((1000, 1000, 1000))
    content = bytearray(archive(member, method))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, len(member) - 64 + 4 * 1000**3)
    return bytes(content)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


BAD_FILES = {
    "empty": (lambda: b"", "empty"),
    "text": (lambda: b"1, 2, 3\n", "not an .npz file"),
    "npy": (lambda: npy(X), "single .npy array"),
    "truncated": (lambda: archive(npy(X))[:-30], "truncated"),
    "short member": (lambda: archive(npy(X)[:-4]), "truncated"),
    "flipped": (lambda: flipped(archive(npy(X))), "CRC"),
    "flipped and compressed": (lambda: flipped(archive(npy(X), zipfile.ZIP_DEFLATED)), "damaged"),
    "huge shape": (lambda: archive(with_shape((10**5, 10**5, 10**5))), "needs 4000000000000000 bytes"),
    "overflowing shape": (lambda: archive(with_shape((2**40, 2**40, 2**40))), "too large"),
    "huge member": (lambda: claiming_gigabytes(zipfile.ZIP_STORED), "claims more bytes"),
    "huge compressed member": (lambda: claiming_gigabytes(zipfile.ZIP_DEFLATED), "claims more bytes"),
    "npy 4": (lambda: archive(npy(X).replace(b"NUMPY\1", b"NUMPY\4", 1)), "version 4"),
    "bzip2": (lambda: archive(npy(X[0]), zipfile.ZIP_BZIP2), "zip method 12"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files(plait, kind):
    make, words = BAD_FILES[kind]
    assert words in refusal(plait, make())


@pytest.mark.parametrize(
    "make, words", [(os.mkdir, "a folder"), (os.mkfifo, "a pipe"), (str, "No such file")]
)
def test_what_is_not_a_file(plait, make, words):
    make(plait.folder / "in.npz")
    assert words in refusal(plait, plait.folder / "in.npz")


def test_output_is_deterministic(plait):
    arguments = plait.arguments(copier(), {"x": X})
    plait.ok("run", *arguments, "-o", "first.npz")
    plait.ok("run", *arguments, "-o", "second.npz")
    assert (plait.folder / "first.npz").read_bytes() == (plait.folder / "second.npz").read_bytes()
    with zipfile.ZipFile(plait.folder / "first.npz") as file:
        assert [member.date_time for member in file.infolist()] == [(1980, 1, 1, 0, 0, 0)]
        assert file.read("y.npy").endswith(X.tobytes())
