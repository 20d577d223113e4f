"""`msccl.collectives`, the synthesizer's collectives. Scripts import it without using it, so it is empty."""

__all__: list[str] = []


def __getattr__(name: str) -> object:
    raise AttributeError(
        f"msccl.collectives.{name} would belong to the synthesizer, which Plait does not supply;"
        " the collectives of programs are in msccl.language.collectives"
    )
