"""Finds the installed PyTorch's autocast rules for a device. See runner.py.

PyTorch lists the ops that autocast handles, but not what it does to each. So each is called on fake
tensors of that device, which need no hardware, and is stopped as soon as autocast has passed it on.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
BACKENDS = {
    name.lower(): name for name in ("CPU", "CUDA", "XPU", "MPS", "MTIA", "MAIA", "HPU", "XLA")
}
PLACEHOLDERS = {"int": 1, "SymInt": 1, "float": 1.0, "number": 1, "bool": False, "str": "none"}


class PassedOn(Exception):
    """Carries the dtypes of the tensors and of the dtype arguments that an op was left with."""


def stop(*arguments: Any, **keywords: Any) -> None:
    flat = [
        item
        for argument in (*arguments, *keywords.values())
        for item in (argument if isinstance(argument, (list, tuple)) else [argument])
    ]
    asked = {item for item in flat if isinstance(item, torch.dtype)}
    raise PassedOn(asked or {item.dtype for item in flat if isinstance(item, torch.Tensor)})


def handled_ops() -> dict[str, list[str]]:
    """For each device that has autocast rules, the ops that they cover."""
    backends = {**BACKENDS, torch._C._get_privateuse1_backend_name(): "PrivateUse1"}
    names = torch._C._dispatch_get_all_op_names()
    found = {}
    for device, backend in backends.items():
        key = f"Autocast{backend}"
        if torch._C._parse_dispatch_key(key) is not None:
            found[device] = [
                name for name in names if torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
            ]
    return {device: ops for device, ops in found.items() if ops}


def overloads_of(name: str) -> Any:
    namespace, _, rest = name.partition("::")
    return getattr(getattr(torch.ops, namespace), rest.partition(".")[0])


class Probe:
    def __init__(self, device: str, low: torch.dtype, names: list[str]) -> None:
        self.device, self.low = torch.device(device, 0), low
        self.mode = FakeTensorMode()
        # Autograd comes right after autocast, which may pass an op on as another of its overloads.
        key = "Autograd" + BACKENDS.get(device, "PrivateUse1")
        self.libraries: dict[str, Any] = {}
        stems = {name.partition(".")[0] for name in names}
        for name in torch._C._dispatch_get_all_op_names():
            if name.partition(".")[0] in stems:
                namespace = name.partition("::")[0]
                if namespace not in self.libraries:
                    self.libraries[namespace] = torch.library.Library(namespace, "IMPL")
                self.libraries[namespace].impl(name, stop, key)
        torch.set_autocast_enabled(device, True)
        torch.set_autocast_dtype(device, low)

    def dtypes_after(self, op: Any, first: torch.dtype, others: torch.dtype) -> set[torch.dtype]:
        dtypes = iter([first])

        def make(kind: Any) -> Any:
            if isinstance(kind, torch.OptionalType):
                is_tensor = isinstance(kind.getElementType(), torch.TensorType)
                return make(kind.getElementType()) if is_tensor else None
            if isinstance(kind, torch.ListType):
                return [make(kind.getElementType()), make(kind.getElementType())]
            if isinstance(kind, torch.TensorType):
                shape = torch.empty(2, 2, dtype=next(dtypes, others), device="meta")
                return FakeTensor(self.mode, shape, self.device)
            return PLACEHOLDERS[str(kind)]

        required = [each for each in op._schema.arguments if not each.has_default_value()]
        try:
            op(**{argument.name: make(argument.type) for argument in required})
        except PassedOn as passed:
            return set(passed.args[0])
        raise LookupError("the op did not reach autograd")

    def rule(self, name: str) -> str | None:
        op = getattr(overloads_of(name), name.partition(".")[2] or "default")
        try:
            from_wide = self.dtypes_after(op, torch.float32, torch.float32)
            from_low = self.dtypes_after(op, self.low, self.low)
        except Exception as error:
            return "refused" if "unsafe to autocast" in str(error) else None
        if from_wide == from_low:
            return "low_precision" if from_low == {self.low} else "fp32"
        return "promote" if (from_wide, from_low) == ({torch.float32}, {self.low}) else None


def answer(question: dict[str, Any]) -> dict[str, Any]:
    handled, dtype = handled_ops(), question["dtype"]
    device = {"gpu": "cuda"}.get(question["device"].lower(), question["device"].lower())
    if device not in handled:
        raise SystemExit(
            f"unknown device '{question['device']}'; PyTorch {torch.__version__} here has autocast "
            f"rules for: {', '.join(handled)}"
        )
    probe = Probe(device, DTYPES[dtype], handled[device])
    outcomes = {
        "low_precision": dtype,
        "fp32": "fp32",
        "promote": None,
        "refused": None,
        None: None,
    }
    ops = [{"op": name, "rule": probe.rule(name)} for name in sorted(handled[device])]
    ops.sort(key=lambda op: list(outcomes).index(op["rule"]))
    counts = Counter(op["rule"] for op in ops)
    notes = [
        f"autocast on {device} runs {counts['low_precision']} ops in {dtype}, {counts['fp32']} in "
        f"fp32, and {counts['promote']} in the widest dtype of their inputs",
        "an op that is not listed keeps the dtype of its inputs",
    ]
    return {
        "framework": "torch",
        "framework_version": torch.__version__,
        "device": device,
        "dtype": dtype,
        "notes": notes,
        "ops": [{**op, "dtype": outcomes[op["rule"]]} for op in ops],
    }
