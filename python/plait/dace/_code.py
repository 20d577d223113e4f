"""Generated files, with the attributes by which DaCe's tools know them."""

from __future__ import annotations

from ..errors import InputError, UsageError
from ._sources import Request

_TITLES = {"source": "Source", "header": "CallHeader", "sample": "SampleMain", "build": "Build"}


class CPUCodeGen:
    """The `target` of every code object. DaCe reads the folder of a file from it."""

    target_name = "cpu"
    title = "CPU"
    language = "c"


class CodeObject:
    """One file, `name.language`. All belong in one folder, and those that are `linkable` make the library."""

    def __init__(self, name: str, code: str, language: str, title: str, linkable: bool) -> None:
        self.name, self.code, self.language, self.title, self.linkable = name, code, language, title, linkable
        self.target: type = CPUCodeGen
        self.target_type = ""
        self.extra_compiler_kwargs: dict[str, str] = {}
        self.environments: set[str] = set()

    @property
    def clean_code(self) -> str:
        """The code, which has no annotations to remove."""
        return self.code

    def __repr__(self) -> str:
        return f"<plait.dace.CodeObject {self.name}.{self.language}>"


def code_objects(request: Request) -> list[CodeObject]:
    module = request.module(load=False)
    if not module.is_sdfg:
        raise InputError(f"'{module.entry}' is not an SDFG")
    kinds = module.file_kinds()
    objects = []
    for file, code in module.files().items():
        name, _, language = file.rpartition(".")
        objects.append(CodeObject(name, code, language, _TITLES[kinds[file]], kinds[file] == "source"))
    if not objects:
        raise UsageError(f"target '{request.target}' generates no code")
    stems = {each.name for each in objects if each.language == "h"}
    objects.sort(key=lambda each: (not each.linkable, each.name not in stems))
    objects[0].title = "Frame"
    return objects
