"""Checked benchmarks of BLAS, from Python. docs/python.md is the manual.

This module only converts values and passes them to libblasbench. All else happens there.
"""

from __future__ import annotations

import contextlib
import ctypes
import numbers
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ._operand import Array, Operand

__all__ = [
    "Call", "Error", "Impl", "Lua", "Operand", "Rows", "Unsupported",
    "run_file", "run_lua", "run_preset", "sweep",
]  # fmt: skip

# These are from blasbench.h.
_BOOLEAN, _INTEGER, _NUMBER, _STRING, _ARRAY = range(1, 6)
_ON_ANY_DEVICE, _BLOCKS = 3, 4
_USAGE, _FAILED, _INTERRUPTED = 2, 3, 130
_Function = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_Reader = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
_Writer = ctypes.CFUNCTYPE(None, c_int, c_void_p, c_size_t, c_void_p)
_RUN = (c_int, c_void_p, c_char_p, POINTER(c_char_p))
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p,),
    "error": (c_char_p, c_void_p),
    "cancel": (None, c_void_p),
    "run_string_with": _RUN,
    "run_file": _RUN,
    "run_preset": _RUN,
    "on_output": (None, c_void_p, _Writer, c_void_p),
    "on_row": (None, c_void_p, _Reader, c_void_p),
    "row_field": (c_char_p, c_void_p, c_int),
    "row_kind": (c_int, c_void_p, c_char_p),
    "row_boolean": (c_int, c_void_p, c_char_p),
    "row_integer": (c_int64, c_void_p, c_char_p),
    "row_number": (c_double, c_void_p, c_char_p),
    "row_string": (c_char_p, c_void_p, c_char_p),
    "add_impl": (c_int, c_void_p, c_char_p, c_char_p, c_int, _Function, c_void_p),
    "call_kind": (c_int, c_void_p, c_char_p),
    "call_integer": (c_int64, c_void_p, c_char_p),
    "call_string": (c_char_p, c_void_p, c_char_p),
    "call_scalar": (c_int, c_void_p, c_char_p, POINTER(c_double)),
    "call_array": (None, c_void_p, c_char_p, POINTER(Array)),
    "call_stream": (c_void_p, c_void_p),
    "call_device": (c_int, c_void_p),
    "call_return": (c_int, c_void_p, c_double, c_double),
    "call_refuse": (c_int, c_void_p, c_char_p),
    "call_fail": (c_int, c_void_p, c_char_p),
}


class Rows(list[dict[str, Any]]):
    """The rows of a run, with the status and the message with which the program would exit."""

    #: The exit status. A wrong result raises nothing, so look at this.
    status = 0
    #: Why the status is not 0.
    reason = ""


class Error(Exception):
    """A mistake in the arguments or the script, or a failure that no row shows."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.reason or f"the script ended with status {rows.status}")
        #: The rows that were finished.
        self.rows = rows


class Unsupported(Exception):
    """An implementation raises this to make its row `unsupported`."""


@dataclass(frozen=True)
class Lua:
    """Lua(code) is a value in a sweep that is written in Lua, such as a function of the case."""

    code: str


@dataclass(frozen=True)
class Impl:
    """Impl(function, name=None, blocks=False) is an implementation with these settings."""

    #: It gets a Call, and writes its result into the output operand.
    function: Callable[[Call], object]
    #: Its `impl` in rows.
    name: str | None = None
    #: It uses other streams than the call's, and waits for them itself.
    blocks: bool = False


@cache
def _library() -> ctypes.CDLL:
    """Loads the library that is installed with this module, or that make has built in its tree."""
    name, folder = "libblasbench.so.0", Path(__file__).resolve().parent
    beside = [path for path in (folder / name, folder / "../../../build" / name) if path.exists()]
    default = str(beside[0]) if beside else name
    library = ctypes.CDLL(os.environ.get("BLASBENCH_LIBRARY") or default)
    for function_name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(library, "blasbench_" + function_name)
        function.restype, function.argtypes = result, parameters
    return library


class Call:
    """One call of a routine. Its attributes are the routine's arguments, such as m, alpha and A."""

    def __init__(self, pointer: int) -> None:
        self._pointer: int | None = pointer
        #: The GPU's number, or -1 on the CPU.
        self.device: int = _library().blasbench_call_device(pointer)
        #: The cudaStream_t in which to queue the work, or 0 on the CPU.
        self.stream: int = _library().blasbench_call_stream(pointer) or 0

    def __getattr__(self, name: str) -> Any:
        library, pointer, key = _library(), self._pointer, name.encode()
        if pointer is None:
            raise AttributeError(f"the call has ended, so it no longer has {name}")
        kind = library.blasbench_call_kind(pointer, key)
        if kind in (_BOOLEAN, _INTEGER):
            value = library.blasbench_call_integer(pointer, key)
            return bool(value) if kind == _BOOLEAN else value
        if kind == _STRING:
            return library.blasbench_call_string(pointer, key).decode()
        if kind == _NUMBER:
            parts = (c_double * 2)()
            is_complex = library.blasbench_call_scalar(pointer, key, parts)
            return complex(*parts) if is_complex else parts[0]
        if kind == _ARRAY:
            array = Array()
            library.blasbench_call_array(pointer, key, array)
            return Operand(array)
        raise AttributeError(f"{self.routine} has no {name}; see blasbench list {self.routine}")


def _make_stream_current(call: Call, stack: contextlib.ExitStack) -> None:
    """Does so in each framework that has been imported. Triton uses the stream of PyTorch."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_available():
        stack.enter_context(torch.cuda.device(call.device))
        stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(call.stream, call.device)))
    if cupy:
        stack.enter_context(cupy.cuda.Device(call.device))
        stack.enter_context(cupy.cuda.ExternalStream(call.stream, call.device))


def _describe(error: BaseException) -> bytes:
    """Returns an exception's type and message on one line, with the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    place = f"{outside[0].filename}:{outside[0].lineno}: " if outside else ""
    return " ".join(f"{place}{type(error).__name__}: {error}".split()).encode(errors="replace")


class _Interpreter:
    """The one interpreter of this process. It keeps its devices open from run to run."""

    def __init__(self) -> None:
        self.library = _library()
        self.pointer = self.library.blasbench_open()
        if not self.pointer:
            raise MemoryError
        self.lock = threading.RLock()
        self.rows: Rows | None = None  # None between runs.
        self.is_in_function = self.is_interrupted = False
        # C keeps these callbacks, so they must stay alive.
        self.functions: dict[str, Any] = {}
        self.reader, self.writer = _Reader(self.read_row), _Writer(self.write)
        self.library.blasbench_on_row(self.pointer, self.reader, None)
        self.library.blasbench_on_output(self.pointer, self.writer, None)

    def read_row(self, row: int, _: int) -> None:
        library, fields = self.library, dict[str, Any]()
        getters: dict[int, Callable[..., object]] = {
            _BOOLEAN: lambda *field: bool(library.blasbench_row_boolean(*field)),
            _INTEGER: library.blasbench_row_integer,
            _NUMBER: library.blasbench_row_number,
            _STRING: lambda *field: library.blasbench_row_string(*field).decode(errors="replace"),
        }
        while name := library.blasbench_row_field(row, len(fields)):
            fields[name.decode()] = getters[library.blasbench_row_kind(row, name)](row, name)
        if self.rows is not None:
            self.rows.append(fields)

    def write(self, stream: int, text: int, length: int, _: int) -> None:
        file = sys.stdout if stream == 1 else sys.stderr
        file.write(ctypes.string_at(text, length).decode(errors="replace"))

    def call_function(self, function: Callable[[Call], object], pointer: int) -> int:
        call = Call(pointer)
        try:
            with contextlib.ExitStack() as stack:
                if call.stream:
                    _make_stream_current(call, stack)
                try:
                    self.is_in_function = True
                    result: Any = function(call)
                finally:
                    self.is_in_function = False
                if result is not None and self.library.blasbench_call_kind(pointer, b"result"):
                    number = complex(result)
                    self.library.blasbench_call_return(pointer, number.real, number.imag)
        except Unsupported as error:
            self.library.blasbench_call_refuse(pointer, str(error).encode(errors="replace"))
        except BaseException as error:  # No exception may pass through C.
            if isinstance(error, KeyboardInterrupt):
                self.cancel()
            self.library.blasbench_call_fail(pointer, _describe(error))
        call._pointer = None
        return 0

    def add(self, value: Impl | Callable[[Call], object], taken: dict[str, object]) -> str:
        """Adds a function as an implementation, under a name that no other in the run has."""
        impl = value if isinstance(value, Impl) else Impl(value)
        own_name = getattr(impl.function, "__name__", "python").strip("<>")
        name = first = impl.name or re.sub(r"\W", "_", own_name, flags=re.ASCII)
        while taken.setdefault(name, value) != value:
            name = f"{first}_{len(taken) + 1}"
        callback = _Function(lambda pointer, _: self.call_function(impl.function, pointer))
        flags = _ON_ANY_DEVICE | (_BLOCKS if impl.blocks else 0)
        add = self.library.blasbench_add_impl
        self.finish(Rows(), add(self.pointer, name.encode(), None, flags, callback, None))
        self.functions[name] = callback
        return name

    def cancel(self) -> None:
        self.is_interrupted = True
        self.library.blasbench_cancel(self.pointer)

    @contextlib.contextmanager
    def cancelled_by_ctrl_c(self) -> Iterator[None]:
        """Python handles no signal while C runs, so another thread waits for one."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def handle(*_: object) -> None:
            self.cancel()
            if self.is_in_function:
                raise KeyboardInterrupt

        def watch() -> None:
            while signal_number := os.read(read_end, 1):
                if signal_number[0] == signal.SIGINT:
                    self.cancel()

        read_end, write_end = os.pipe()
        os.set_blocking(write_end, False)
        signal.signal(signal.SIGINT, handle)
        earlier_end = signal.set_wakeup_fd(write_end)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier_end)
            os.close(write_end)
            watcher.join()
            os.close(read_end)
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def finish(self, rows: Rows, status: int) -> Rows:
        rows.status = status
        if status != 0:
            rows.reason = self.library.blasbench_error(self.pointer).decode(errors="replace")
        is_shown = any(row["status"] in ("error", "unsupported") for row in rows)
        if status == _USAGE or (status == _FAILED and not is_shown):
            raise Error(rows)
        return rows

    def run(self, entry_point: str, first: bytes, arguments: Iterable[Any]) -> Rows:
        with self.lock:
            if self.rows is not None:
                raise RuntimeError("a function that is being measured cannot start another run")
            taken: dict[str, object] = {}
            words = [self.add(x, taken) if _is_function(x) else str(x) for x in arguments]
            argv = (c_char_p * (len(words) + 1))(*map(os.fsencode, words))
            rows = self.rows = Rows()
            self.is_interrupted = False
            try:
                with self.cancelled_by_ctrl_c():
                    status = getattr(self.library, entry_point)(self.pointer, first, argv)
            finally:
                self.rows = None
            if status == _INTERRUPTED or self.is_interrupted:
                raise KeyboardInterrupt(rows)
            return self.finish(rows, status)


_interpreter = cache(_Interpreter)


def _is_function(value: object) -> bool:
    return isinstance(value, Impl) or callable(value)


def _lua_code(value: Any, key: object, taken: dict[str, object]) -> str:
    """Returns a value as Lua code. `key` is the name under which it was given."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if key == "impl" and _is_function(value):
        value = _interpreter().add(value, taken)
    if isinstance(value, Lua):
        return f"({value.code}\n)"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real):
        return repr(float(value)).replace("inf", "1/0").replace("nan", "0/0")
    if isinstance(value, numbers.Complex):
        return f"bb.complex(table.unpack{_lua_code([value.real, value.imag], key, taken)})"
    if isinstance(value, (str, os.PathLike)):
        return '"' + "".join(f"\\{byte:03}" for byte in os.fsencode(value)) + '"'
    if isinstance(value, Mapping):
        fields = (
            f"[{_lua_code(name, None, taken)}] = {_lua_code(item, name, taken)}"
            for name, item in value.items()
            if item is not None
        )
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, Iterable):
        return "{" + ", ".join(_lua_code(item, key, taken) for item in value) + "}"
    raise TypeError(f"{key} cannot be a {type(value).__name__}; write a function with Lua(...)")


_SWEEP = """local bb = require "blasbench" local spec = {}
if type(spec.impl) == "string" then spec.impl = {{ spec.impl }} end
if type(spec.impl) == "table" and spec.impl[1] then spec.impl = bb.load_impls(spec.impl) end
bb.sweep(spec)"""


def sweep(*options: object, **keys: Any) -> Rows:
    """Runs bb.sweep with these keys. `options` are those of a command, such as "--out=a.csv"."""
    with _interpreter().lock:
        return run_lua(_SWEEP.format(_lua_code(keys, None, {})), *options)


def run_preset(name: str, *arguments: object) -> Rows:
    """Runs a command such as "gemm". A function among the arguments stands for its name."""
    return _interpreter().run("blasbench_run_preset", name.encode(), arguments)


def run_file(path: str | os.PathLike[str], *arguments: object) -> Rows:
    """Runs a Lua script."""
    return _interpreter().run("blasbench_run_file", os.fsencode(path), arguments)


def run_lua(code: str, *arguments: object) -> Rows:
    """Runs Lua code, which can `require "blasbench"`."""
    return _interpreter().run("blasbench_run_string_with", code.encode(), arguments)
