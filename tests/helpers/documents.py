"""Runs' documents of the tests' own making: a history to import, or corners that no job reaches."""

import json

HOSTILE = '=1+1|<img src=x>"q" @all/`**b**`_[x](y) 模型\x1b[2J'


def op(name, dtype, calls=1, flops=None, phase="forward", kind=None, **members):
    return {
        "op": name,
        "class": kind or ("matmul" if flops else "elementwise"),
        "dtype": dtype,
        "phase": phase,
        "device": "cpu",
        "calls": calls,
        "flops": flops,
        "bytes": calls * 8,
        "time_ns": None,
        **members,
    }


def kernel(name, kernel_dtype, time_ns, tensor_core="no", kind="matmul"):
    return {
        "op": name,
        "class": kind,
        "dtype": "fp32" if name else "other",
        "phase": "forward",
        "kernel": f"kernel_{kernel_dtype}",
        "family": "gemm",
        "kernel_dtype": kernel_dtype,
        "tensor_core": tensor_core,
        "kernels": 1,
        "time_ns": time_ns,
    }


def gpu(*rows, **members):
    computing = [row for row in rows if row["class"] != "comm"]
    on_cores = sum(row["time_ns"] for row in computing if row["tensor_core"] == "yes")
    return {
        "kernels": len(rows),
        "time_ns": sum(row["time_ns"] for row in rows),
        "tensor_core": on_cores / sum(row["time_ns"] for row in computing),
        "traced_share": 1,
        "rows": list(rows),
        **members,
    }


def document(*ops, gpu=None, blind_spots=(), **run):
    return {
        "format": "ampprof.run/1",
        "run": {
            "id": "0123456789abcdef",
            "kind": "live",
            "model": "made",
            "version": "v1",
            "status": "finished",
            "started": "2026-01-05T09:00:00.000Z",
            "steps": 1,
            "framework": "torch",
            "complete": True,
            **run,
        },
        "ops": list(ops),
        "gpu": gpu,
        "blind_spots": list(blind_spots),
    }


def mm(dtype, flops=100):
    """The rows of a module that makes one product."""
    return [op("aten::mm", dtype, flops=flops)]


def mix(low, wide):
    """Matmuls with these FLOPs in bf16 and in fp32."""
    return [row for dtype, n in (("bf16", low), ("fp32", wide)) if n for row in mm(dtype, n)]


def covered(low, wide, **run):
    return document(*mix(low, wide), **run)


def dated(run_id, day=1, ops=None, *, members=None, **facts):
    """A run of the model m, which took the first minute of that day in January 2020."""
    run = {
        **{"id": run_id, "model": "m", "version": None, "steps": None, "framework_version": "2.1"},
        "started": f"2020-01-{day:02}T00:00:00.000Z",
        "ended": f"2020-01-{day:02}T00:01:00.000Z",
        **facts,
    }
    return {**document(*(mm("bf16") if ops is None else ops), **run), **(members or {})}


def save(amp, name, made):
    (amp.folder / name).write_text(json.dumps(made, ensure_ascii=False), encoding="utf-8")
    return name


def store(amp, *documents, **options):
    names = [save(amp, f"run-{number}.json", made) for number, made in enumerate(documents)]
    return amp("import", *names, **options)


def finding(reason, *modules, share=0.1, op="aten::mm", line=7, **members):
    """Several modules must be repeated layers."""
    parts = zip(*(module.split(".") for module in modules), strict=True)
    return {
        "reason": reason,
        "op": op,
        "module": ".".join(part[0] if len(set(part)) == 1 else "*" for part in parts) or None,
        "modules": list(modules),
        "file": "/src/model.py",
        "line": line,
        "basis": "flops",
        "share": share,
        "cause": f"Cause of {reason}.",
        "advice": f"Remedy for {reason}.",
        **members,
    }


def located(modules, *findings, reason="policy", **run):
    """A run made of {path: its own rows}, in which all wide work has one reason."""
    sums = {}
    for row in (row for rows in modules.values() for row in rows):
        key = row["op"], row["dtype"], row["phase"]
        before = sums.get(key, {})
        amounts = {k: row[k] and row[k] + before.get(k, 0) for k in ("calls", "flops", "bytes")}
        sums[key] = {**row, **amounts}
    wide = [row for row in sums.values() if row["dtype"] in ("fp32", "fp64")]
    return {
        **document(*sums.values(), **run),
        "by_module": [{"module": path, "ops": rows} for path, rows in modules.items()],
        "reasons": [{**row, "reason": reason} for row in wide if row["class"] != "cast"],
        "findings": list(findings),
    }
