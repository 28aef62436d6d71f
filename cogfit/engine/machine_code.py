"""Traced arithmetic as machine code, which works on `LANES` draws of the parameters at once.

A program is a list of steps. Each is of one kind, and reads a `row` of numbers that all lanes share, an
`input` for each lane and the `slot`s that hold the state. It adds its results to an output, and renews slots.
"""

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cogfit.engine.tracing import Symbol

LANES = 32
F, I = f"<{LANES} x float>", f"<{LANES} x i32>"  # noqa: E741
_LIBRARY = ("sqrt", "fabs", "floor", "sin", "cos")
_LOOP = """
define void @run(ptr %steps, i64 %count, ptr %rows, ptr %inputs, ptr %outputs, ptr %slots) {
entry:
  br label %step
step:
  %t = phi i64 [0, %entry], [%next, %step]
  %place = getelementptr [4 x i64], ptr %steps, i64 %t
  %all = load [4 x i64], ptr %place
  %kind = extractvalue [4 x i64] %all, 0
  %r = extractvalue [4 x i64] %all, 1
  %i = extractvalue [4 x i64] %all, 2
  %o = extractvalue [4 x i64] %all, 3
  %entry_of_kind = getelementptr ptr, ptr @kinds, i64 %kind
  %function = load ptr, ptr %entry_of_kind
  %row = getelementptr float, ptr %rows, i64 %r
  %input = getelementptr VECTOR, ptr %inputs, i64 %i
  %output = getelementptr VECTOR, ptr %outputs, i64 %o
  call void %function(ptr %row, ptr %input, ptr %output, ptr %slots)
  %next = add i64 %t, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %step, label %done
done:
  ret void
}
""".replace("VECTOR", F)


class Kind:
    """The LLVM code of one kind of step. `slots` has the symbols that were stored by an earlier step."""

    def __init__(
        self, results: Sequence[Any], stores: Mapping[int, Any], slots: Mapping[Symbol, int] | None = None
    ) -> None:
        self.lines: list[str] = []
        self._names: dict[Symbol, str] = {}
        for symbol in needed([*results, *stores.values()], lambda each: each in (slots or {})):
            stored = (slots or {}).get(symbol)
            self._names[symbol] = self._symbol(symbol) if stored is None else self._load("slot", stored)
        for k, result in enumerate(results):
            self._store("output", k, self._sum(self._load("output", k), self._name(result)))
        for k, value in stores.items():
            self._store("slot", k, self._name(value))

    def _line(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def _name(self, value: Any) -> str:
        if type(value) is Symbol:
            return self._names[value]
        single = float(np.float32(np.clip(value, -3e38, 3e38)))
        return value if isinstance(value, str) else f"splat (float 0x{struct.pack('>d', single).hex()})"

    def _load(self, source: str, k: int) -> str:
        if source == "row":
            number = self._line(f"load float, ptr {self._line(f'getelementptr float, ptr %row, i64 {k}')}")
            first = self._line(f"insertelement {F} poison, float {number}, i64 0")
            return self._line(f"shufflevector {F} {first}, {F} poison, {I} zeroinitializer")
        place = self._line(f"getelementptr {F}, ptr %{source}, i64 {k}")
        return self._line(f"load {F}, ptr {place}, align 4")

    def _store(self, target: str, k: int, value: str) -> None:
        place = self._line(f"getelementptr {F}, ptr %{target}, i64 {k}")
        self.lines.append(f"store {F} {value}, ptr {place}, align 4")

    def _symbol(self, symbol: Symbol) -> str:
        if symbol.operation in ("row", "input", "slot"):
            return self._load(symbol.operation, symbol.arguments[0])
        return self._operation(symbol.operation, *map(self._name, symbol.arguments))

    def _operation(self, name: str, a: str, *rest: str) -> str:
        if name in ("add", "sub", "mul", "div"):
            return self._line(f"f{name} contract nsz {F} {a}, {rest[0]}")
        if name in _LIBRARY:
            return self._line(f"call {F} @llvm.{name}.v{LANES}f32({F} {a})")
        if name in ("exp", "log"):
            return self._exp(a) if name == "exp" else self._log(a)
        one, zero = self._name(1), self._name(0)
        test, other, yes, no = {
            "max": ("ogt", rest[0], a, rest[0]),
            "min": ("olt", rest[0], a, rest[0]),
            "less": ("olt", rest[0], one, zero),
            "equal": ("oeq", rest[0], one, zero),
            "select": ("une", zero, rest[0], rest[-1]),
        }[name]
        holds = self._line(f"fcmp {test} {F} {a}, {other}")
        return self._line(f"select <{LANES} x i1> {holds}, {F} {yes}, {F} {no}")

    def _sum(self, a: str, b: str) -> str:
        return self._operation("add", a, b)

    def _times(self, a: str, number: float) -> str:
        return self._operation("mul", a, self._name(number))

    def _polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        total = self._name(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self._sum(self._operation("mul", total, x), self._name(coefficient))
        return total

    def _exp(self, x: str) -> str:
        """2^n·e^r, with n whole. LLVM's own would call the C library once for each lane."""
        x = self._operation("min", self._operation("max", x, self._name(-60)), self._name(80))
        n = self._operation("floor", self._polynomial(x, [0.5, 1 / np.log(2)]))
        near = self._polynomial(self._sum(x, self._times(n, -np.log(2))), 1 / np.cumprod([1, *range(1, 7)]))
        shift = self._line(f"shl {I} {self._line(f'fptosi {F} {n} to {I}')}, splat (i32 23)")
        bits = self._line(f"add {I} {self._line(f'bitcast {F} {near} to {I}')}, {shift}")
        return self._line(f"bitcast {I} {bits} to {F}")

    def _log(self, x: str) -> str:
        """x = 2^n·m with m between √½ and √2, and ln m = 2·artanh((m − 1)/(m + 1))."""
        bits = self._line(f"bitcast {F} {x} to {I}")
        n = self._line(f"ashr {I} {self._line(f'sub {I} {bits}, splat (i32 {0x3F3504F3})')}, splat (i32 23)")
        rest = self._line(f"sub {I} {bits}, {self._line(f'shl {I} {n}, splat (i32 23)')}")
        m = self._line(f"bitcast {I} {rest} to {F}")
        s = self._operation("div", self._sum(m, self._name(-1)), self._sum(m, self._name(1)))
        series = self._polynomial(self._operation("mul", s, s), [2, 2 / 3, 2 / 5, 2 / 7])
        whole = self._times(self._line(f"sitofp {I} {n} to {F}"), np.log(2))
        return self._sum(whole, self._operation("mul", s, series))


def needed(values: Sequence[Any], given: Callable[[Symbol], bool]) -> list[Symbol]:
    """The symbols behind these values, in the order in which they arose. What is `given` is not looked
    into."""
    found, waiting = set(), list(values)
    while waiting:
        if type(value := waiting.pop()) is Symbol and value not in found:
            found.add(value)
            waiting += () if given(value) else value.arguments
    return sorted(found, key=lambda symbol: symbol.number)


def source(kinds: Sequence[Kind]) -> str:
    """The stack is aligned, or each vector that spills onto it would lie across two lines of the cache."""
    pointers = ", ".join(f"ptr noalias %{name}" for name in ("row", "input", "output", "slot"))
    functions = (
        "\n".join([f"define void @kind{k}({pointers}) alignstack(64) {{", *kind.lines, "ret void", "}"])
        for k, kind in enumerate(kinds)
    )
    table = ", ".join(f"ptr @kind{k}" for k in range(len(kinds)))
    declared = (f"declare {F} @llvm.{name}.v{LANES}f32({F})" for name in _LIBRARY)
    return "\n".join([f"@kinds = constant [{len(kinds)} x ptr] [{table}]", *declared, *functions, _LOOP])


@lru_cache(maxsize=64)
def _compiled(code: str) -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(code), machine)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, *[ctypes.c_void_p] * 4)
    return engine, signature(engine.get_function_address("run"))


def execute(
    code: str, steps: np.ndarray, rows: np.ndarray, inputs: np.ndarray, outputs: int, slots: int
) -> Any:
    """`steps` (steps, 4) has each one's kind, and where its row, input and output begin. `inputs` is
    (numbers, draws), and the result (outputs, draws)."""
    run, draws = _compiled(code)[1], inputs.shape[1]
    found = np.empty((outputs, draws), np.float32)
    own, totals, state = (_aligned(count) for count in (len(inputs), outputs, slots))
    for start in range(0, draws, LANES):
        lanes = slice(start, start + LANES)
        own[:, : draws - start], totals[:] = inputs[:, lanes], 0
        run(steps.ctypes.data, len(steps), *(each.ctypes.data for each in (rows, own, totals, state)))
        found[:, lanes] = totals[:, : draws - start]
    return found


def _aligned(count: int) -> np.ndarray:
    """(count, LANES) zeros, with no vector across two lines of the cache."""
    memory = np.zeros((count + 1) * LANES, np.float32)
    return memory[-memory.ctypes.data // 4 % LANES :][: count * LANES].reshape(count, LANES)
