"""Run documents of the tests' own making, for filling a history through `ampprof import`."""

import json


def op(name="aten::mm", dtype="bf16", flops=100, *, calls=1, op_class="matmul", **others):
    return {
        **{"op": name, "class": op_class, "dtype": dtype, "phase": "forward", "device": "cpu"},
        **{"calls": calls, "flops": flops, "bytes": 8, **others},
    }


def mix(low, wide):
    """Matmuls with these FLOPs in bf16 and in fp32."""
    return [op(dtype=dtype, flops=n) for dtype, n in (("bf16", low), ("fp32", wide)) if n]


def document(run_id, day=1, ops=None, *, members=None, **facts):
    """A finished run of the model m, which took the first minute of that day in January 2020."""
    run = {
        **{"id": run_id, "kind": "live", "model": "m", "version": None, "status": "finished"},
        "started": f"2020-01-{day:02}T00:00:00.000Z",
        "ended": f"2020-01-{day:02}T00:01:00.000Z",
        **{"framework": "torch", "framework_version": "2.1", "complete": True, **facts},
    }
    rows = [op()] if ops is None else ops
    return {"format": "ampprof.run/1", "run": run, "ops": rows, **(members or {})}


def store(amp, *documents, **options):
    paths = [amp.folder / f"run-{number}.json" for number in range(len(documents))]
    for path, content in zip(paths, documents, strict=True):
        path.write_text(json.dumps(content))
    return amp("import", *paths, **options)
