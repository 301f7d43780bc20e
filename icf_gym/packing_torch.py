"""Networks, tensors and optimisers in a packed tree. torch is loaded only for a file that has them."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from icf_gym.errors import InputError, needs_extra

_FUNCTIONS_IN = ("torch.nn.functional", "torch")


class TorchParts:
    """One file's. A part met twice, as tied weights are, is stored once and then referred to."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, Any] = {}

    def pack(self, value: Any, packed: Callable[[Any], Any]) -> dict[str, Any] | None:
        """None for what isn't torch's."""
        if (torch := sys.modules.get("torch")) is None:
            return None
        if isinstance(value, torch.dtype):
            return {"torch": "dtype", "name": str(value).removeprefix("torch.")}
        if isinstance(value, torch.device):
            return {"torch": "device"}
        if isinstance(value, torch.Size):
            return packed(tuple(value))
        name = getattr(value, "__name__", "")
        for home in _FUNCTIONS_IN:
            if _is_operation(name) and getattr(sys.modules[home], name, None) is value:
                return {"torch": "function", "home": home, "name": name}
        if (
            not isinstance(value, torch.Tensor | torch.nn.Module | torch.optim.Optimizer)
            or "<" in type(value).__qualname__
        ):
            return None
        if id(value) in self._numbers:
            return {"torch": "again", "number": self._numbers[id(value)]}
        number = self._numbers[id(value)] = len(self._numbers)
        self._parts[number] = value  # kept, so that its id stays its own
        if isinstance(value, torch.Tensor):
            data = value.detach().cpu()
            return {
                "torch": "parameter" if isinstance(value, torch.nn.Parameter) else "tensor",
                "number": number,
                "values": packed((data.float() if data.dtype == torch.bfloat16 else data).numpy()),
                "dtype": packed(value.dtype),
                "learns": value.requires_grad,
            }
        kind = type(value)
        names = {"name": kind.__qualname__, "defined_in": kind.__module__}
        try:
            attributes = dict(value.__getstate__())
        except RuntimeError:  # as a module with parametrizations says
            return None
        if isinstance(value, torch.optim.Optimizer):
            attributes["state"] = dict(attributes["state"])
        return {"torch": "object", "number": number, **names, "attributes": packed(attributes)}

    def unpack(
        self, tree: Mapping[str, Any], unpacked: Callable[[Any], Any], find: Callable[[type, str, str], type]
    ) -> Any:
        """Everything is loaded onto the CPU."""
        with needs_extra("rl"):
            import torch

        match tree["torch"]:
            case "device":
                return torch.device("cpu")
            case "dtype" if isinstance(dtype := getattr(torch, tree["name"]), torch.dtype):
                return dtype
            case "function" if tree["home"] in _FUNCTIONS_IN and _is_operation(tree["name"]):
                return getattr(sys.modules[tree["home"]], tree["name"])
            case "again":
                return self._parts[tree["number"]]
            case "tensor" | "parameter":
                tensor = torch.tensor(unpacked(tree["values"])).to(unpacked(tree["dtype"]))
                part = torch.nn.Parameter(tensor, False) if tree["torch"] == "parameter" else tensor
                return self._parts.setdefault(tree["number"], part.requires_grad_(tree["learns"]))
            case "object":
                is_optimiser = any(name == "param_groups" for name, _ in tree["attributes"]["dict"])
                base = torch.optim.Optimizer if is_optimiser else torch.nn.Module
                instance: Any = object.__new__(find(base, tree["name"], tree["defined_in"]))
                self._parts[tree["number"]] = instance
                attributes = unpacked(tree["attributes"])
                instance.__setstate__(
                    attributes | ({"state": defaultdict(dict, attributes["state"])} if is_optimiser else {})
                )
                return instance
        raise InputError(f"The file holds a torch {tree['torch']} that can't be loaded.")


def _is_operation(name: str) -> bool:
    """A file may name only what is in `torch.nn.functional`, where nothing reads a file or runs code."""
    return not name.startswith("_") and inspect.isroutine(
        getattr(sys.modules["torch.nn.functional"], name, None)
    )
