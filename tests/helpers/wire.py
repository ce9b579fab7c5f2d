"""A second implementation of the wire format, from its description, on the real libnanomsg."""

import ctypes
import json
import struct

REPORT, ACK, QUERY, ANSWER, CHANGE, HELLO = 1, 2, 3, 4, 5, 6
SOURCE, NOTE, ROW, PATH, KERNEL, SITE, MARK = 1, 2, 3, 4, 6, 7, 9
OP, NATIVE = 0, 2
IMPORT, EDIT, REMOVE, PRUNE = 0, 1, 2, 3
STORED, RETRY, REFUSED, DENIED = 0, 1, 2, 3
DTYPES = ["other", "fp64", "fp32", "bf16", "fp16", "fp8", "fp4", "int", "tf32", "int8", "unknown"]
TENSOR_CORE = ["unknown", "no", "yes"]
CLASSES = ["other", "matmul", "conv", "attention", "norm", "reduce", "elementwise", "cast"]
CLASSES += ["memory", "view", "comm"]
PHASES = ["forward", "backward", "optimizer"]
REASONS = [None, "unknown", "policy", "no-autocast", "wrong-device", "other-thread"]
REASONS += ["autocast-disabled", "in-place", "fp64", "explicit-cast", "promotion"]
REASONS += ["attention-fallback", "recast", "unaligned", "tf32-off", "no-kernel"]
FIRST_REASONS = len(REASONS)
REASONS += ["no-rule"]
SOURCE_LAYOUT = struct.Struct("<BBIQqqQQ")


def message(kind, *body, version=1):
    return b"AMPW" + struct.pack("<HH", version, kind) + b"".join(body)


def record(tag, *content):
    parts = [part.encode() + b"\0" if isinstance(part, str) else part for part in content]
    return struct.pack("<BI", tag, sum(map(len, parts))) + b"".join(parts)


def source(
    run="run",
    name="source",
    *,
    sequence=1,
    role=0,
    state=1,
    started=1000,
    steps=0,
    gpu=(),
    replayed=False,
):
    """`gpu` is the optional tail: traced and wall time, dropped and untimed kernels."""
    numbers = SOURCE_LAYOUT.pack(role, state, 1, sequence, started, started + 1, steps, 0)
    tail = struct.pack(f"<{len(gpu)}Q", *gpu)
    return record(SOURCE, run, name, numbers, tail.ljust(48, b"\0") + b"\1" if replayed else tail)


def row(
    op,
    calls,
    flops=None,
    size=None,
    dtype="bf16",
    op_class="matmul",
    kind=OP,
    *,
    phase="forward",
    context="",
):
    unknown = (flops is None) + 2 * (size is None)
    small = bytes(
        [kind, CLASSES.index(op_class), DTYPES.index(dtype), 0, PHASES.index(phase), unknown]
    )
    totals = [(value or 0).to_bytes(16, "little") for value in (flops, size)]
    return record(ROW, op, context, "cpu", small, struct.pack("<Q", calls), *totals)


def site(
    op,
    module,
    reason=None,
    *,
    one_off=(0, 0, 0),
    typical=(0, 0, 0),
    followed=None,
    dtype="bf16",
    op_class="matmul",
    phase="forward",
    context="",
    cause=("", "", "", 0),
    detail=0,
    caller="",
):
    """Samples are (calls, flops, bytes), `followed` has no bytes, and `cause` is
    (op, module, file, line)."""
    is_later = REASONS.index(reason) >= FIRST_REASONS
    small = [
        CLASSES.index(op_class),
        DTYPES.index(dtype),
        PHASES.index(phase),
        REASONS.index("unknown" if is_later else reason),
    ]
    numbers = struct.pack("<IIQddQdd", cause[3], detail, *one_off, *typical)
    tail = (caller, bytes([REASONS.index(reason)])) if caller or is_later else ()
    numbers += struct.pack("<Qdd", *(followed or (0, 0)), 0) if followed or tail else b""
    return record(SITE, op, context, "cpu", bytes(small), module, *cause[:3], numbers, *tail)


def kernel(
    op, name, kernels, time_ns, dtype="bf16", tensor_core="yes", op_class="matmul", *, context=()
):
    """`context` is the optional tail, as a tuple."""
    op_dtype = DTYPES.index("fp32" if op else "other")
    small = [
        CLASSES.index(op_class),
        op_dtype,
        0,
        DTYPES.index(dtype),
        TENSOR_CORE.index(tensor_core),
    ]
    return record(
        KERNEL,
        op,
        "cuda",
        name,
        "cublas",
        bytes(small),
        struct.pack("<QQ", kernels, time_ns),
        *context,
    )


def mark(slot, step, seconds, low, other, dtypes=("bf16",)):
    """Totals up to the step. `dtypes` are its main one, and then those of a change."""
    flops = [struct.unpack("<Q", struct.pack("<d", amount))[0] >> 10 for amount in (low, other)]
    numbers = [step, 1000 + round(seconds * 1e3), round(seconds * 1e6), *flops, 0, 0]
    return record(MARK, struct.pack("<I7Q8s", slot, *numbers, bytes(map(DTYPES.index, dtypes))))


def ack(verdict, interval_ms=0):
    return message(ACK, struct.pack("<HI", verdict, interval_ms))


def parse_report(payload):
    """Returns the sequence number, the state, the notes and {op: (calls, flops)}."""
    assert payload[:8] == message(REPORT)
    at, notes, rows = 8, {}, {}
    while at < len(payload):
        tag, size = struct.unpack_from("<BI", payload, at)
        content, at = payload[at + 5 : at + 5 + size], at + 5 + size
        if tag == SOURCE:
            _, state, _, sequence, *_ = SOURCE_LAYOUT.unpack_from(content.split(b"\0", 2)[2])
        elif tag == NOTE:
            key, value, _ = content.decode().split("\0")
            notes[key] = value
        elif tag == ROW:
            op, _, _, numbers = content.split(b"\0", 3)
            calls, flops = numbers[6:14], numbers[14:30]
            rows[op.decode()] = tuple(int.from_bytes(n, "little") for n in (calls, flops))
    return sequence, state, notes, rows


class Socket:
    REQ, REP = 48, 49

    def __init__(self, protocol, path):
        self.library = ctypes.CDLL("libnanomsg.so.5")
        self.number = self.library.nn_socket(1, protocol)
        receive_timeout, two_minutes = 5, ctypes.c_int(120_000)
        self.library.nn_setsockopt(
            self.number, 0, receive_timeout, ctypes.byref(two_minutes), ctypes.c_size_t(4)
        )
        address = (path if str(path).startswith("tcp://") else f"ipc://{path}").encode()
        assert len(address) < 108, "libnanomsg would abort; use a shorter temporary folder"
        attach = self.library.nn_connect if protocol == self.REQ else self.library.nn_bind
        assert attach(self.number, address) >= 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.nn_close(self.number)

    def send(self, payload):
        size = len(payload)
        assert self.library.nn_send(self.number, payload, ctypes.c_size_t(size), 0) == size

    def has_message(self, timeout_ms):
        watch = ctypes.create_string_buffer(struct.pack("ihh", self.number, 1, 0))
        return self.library.nn_poll(watch, 1, timeout_ms) > 0

    def receive(self):
        space = ctypes.create_string_buffer(1 << 20)
        size = self.library.nn_recv(self.number, space, ctypes.c_size_t(len(space)), 0)
        assert size >= 0, "no message came"
        return space.raw[:size]

    def verdict(self, payload):
        self.send(payload)
        reply = self.receive()
        assert reply[:8] == message(ACK)
        assert len(reply) <= 24
        return struct.unpack_from("<H", reply, 8)[0]

    def change(self, kind, text):
        """Returns the answer's status and document."""
        self.send(message(CHANGE, struct.pack("<H", kind), text + b"\0"))
        reply = self.receive()
        assert reply[:8] == message(ANSWER)
        return struct.unpack_from("<H", reply, 8)[0], json.loads(reply[10:-1])

    def report(self, *records):
        return self.verdict(message(REPORT, *records))


def connect(amp):
    return Socket(Socket.REQ, amp.daemon()["socket"])
