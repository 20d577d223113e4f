"""The enumerations of MSCCLang. Their values are the spellings of MSCCL XML."""

from enum import Enum


class _Spelled(Enum):
    def __str__(self) -> str:
        return str(self.value)


class Buffer(_Spelled):
    input = "i"
    output = "o"
    scratch = "s"

    def __lt__(self, other: "Buffer") -> bool:
        return self.value < other.value


class ThreadblockPolicy(_Spelled):
    auto = "auto"
    manual = "manual"


class Instruction(_Spelled):
    start = "st"
    nop = "nop"
    send = "s"
    recv = "r"
    recv_copy_send = "rcs"
    recv_reduce_send = "rrs"
    recv_reduce_copy = "rrc"
    recv_reduce_copy_send = "rrcs"
    copy = "cpy"
    reduce = "re"


AREAS = (Buffer.input, Buffer.output, Buffer.scratch)  # by the library's numbers
