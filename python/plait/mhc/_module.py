"""The base of the modules whose coefficients stay in f32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class KeepsF32(nn.Module):  # type: ignore[misc]
    """Casting the module, or loading a narrower checkpoint, leaves the parameters of `add_f32` in f32.

    In bf16 their small updates would be lost, and the rows of a mixing matrix would drift from one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._f32_names: list[str] = []

    def add_f32(self, name: str, *shape: int) -> None:
        self.register_parameter(name, nn.Parameter(torch.empty(shape, dtype=torch.float32)))
        self._f32_names.append(name)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> KeepsF32:
        parameters = [getattr(self, name) for name in self._f32_names]
        kept = [*parameters, *(each.grad for each in parameters if isinstance(each, nn.Parameter))]

        def without_cast(tensor: Tensor) -> Tensor:
            moved = fn(tensor)
            if moved.dtype == tensor.dtype or not any(tensor is each for each in kept):
                return moved
            return tensor.to(moved.device, torch.float32)

        super()._apply(without_cast, recurse)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for key in (prefix + name for name in self._f32_names):
            if isinstance(state_dict.get(key), Tensor):  # with assign=True it would keep its own type
                state_dict[key] = state_dict[key].float()
        super()._load_from_state_dict(state_dict, prefix, *rest)
