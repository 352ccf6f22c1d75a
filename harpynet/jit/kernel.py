"""The numba decorators, and the cache of their machine code.

Kernels compute and nothing else: they allocate no arrays, check no bounds and hold no GIL.
Reference counting is off, which makes a call between them ten times cheaper. A kernel calls
only helpers of its own package and of those around it, since the cache is keyed on their sources.
"""

import atexit
import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from harpynet.errors import InputError
from harpynet.storage.archive import read_arrays, write_arrays
from harpynet.storage.bundled import cache_folder
from harpynet.storage.cache import evict_old_kernels

# ── Inlining ──────────────────────────────────────────────────────────────────────────────────────
# Makes kernels quicker to compile, which is most of the very first run.
#
# Numba would optimise each helper and turn it into machine code, and then do both again where it
# is inlined. It would compile a helper once for each mix of integer types among its arguments, and
# spell out every array of a NamedTuple at every call.


class _HelperDispatcher(CPUDispatcher):
    """Takes all integers as int64, but for uint64, which does not fit."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_HelperCompiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(_widened, arguments)), keywords)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.Tuple([_widened(part) for part in kind])
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


class _HelperCompiler(Compiler):
    """Stops at LLVM's intermediate code, which is all that a kernel takes from a helper."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _Intermediate(state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Intermediate(JITCodeLibrary):
    codegen: Any = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(name=f"Reference{target._code}")


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


def _refer(_: Any, fields: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(fields)(fields), emit


# A NamedTuple as one pointer, with the same fields. It lasts as long as the kernel that made it.
by_reference: Any = intrinsic(_refer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)
def _read_field(_: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


# ── The decorators and their cache ────────────────────────────────────────────────────────────────

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _cached(numba.njit(nogil=True, **_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel of finite numbers, whose sums may be taken in any order, and so many at a time."""
    return _cached(numba.njit(nogil=True, fastmath=True, **_OPTIONS)(function))


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It is inlined, so the call costs nothing.

    Numba mixes integers of all widths, which a type checker would not allow its callers to.
    """
    return _HelperDispatcher(function, {"nopython": True, **_INLINED})


class _CheckedCache(FunctionCache):
    """Keeps each compiled form in an archive of its own, whose name says what it is for.

    Numba's own files have no checksum, so it would run damaged code. They also share an index,
    in which two processes can give one file to two signatures. Only its choice of folder is kept.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's method first loads all of the compiler, which takes longer than decoding a short
        # file. Code without reference counting needs none of it.
        with contextlib.suppress(Exception):  # damaged, or naming a class that has since moved
            code = read_arrays(self._path_for(signature, context.codegen()))["code"]
            return self._impl.rebuild(context, pickle.loads(code.data))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            code = np.frombuffer(dumps(self._impl.reduce(compiled)), np.uint8)
            path = self._path_for(signature, compiled.codegen)
            with contextlib.suppress(OSError, InputError):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_arrays(path, {"code": code})

    def _path_for(self, signature: Any, codegen: Any) -> Path:
        key = [_described(kind) for kind in signature], codegen.magic_tuple()
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.npz")


def _described(kind: Any) -> object:
    """A type's name leaves out the names of a tuple's fields, which another package may reorder."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class.__name__, kind.fields, [_described(part) for part in kind]
    return str(kind)


def _cached(dispatcher: Any) -> Any:
    package = Path(inspect.getfile(dispatcher.py_func)).parent
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(_in_use(cache_folder(), _digest(package, config.BOUNDSCHECK)))
    try:
        with contextlib.suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _CheckedCache(dispatcher.py_func)
    finally:
        config.CACHE_DIR = users_folder
    return dispatcher


@functools.cache
def _in_use(cache: Path, digest: str) -> Path:
    """The folder of some kernels. Unused ones go at exit, once all that are used are marked."""
    with contextlib.suppress(OSError):
        os.utime(folder := cache / "kernels" / digest)
    _evict_at_exit(cache)
    return folder


@functools.cache
def _evict_at_exit(cache: Path) -> None:
    atexit.register(evict_old_kernels, cache)


@functools.cache
def _digest(package: Path, bounds_checked: object) -> str:
    """Numba notices edits to a kernel's own file only, and no change of bounds checking."""
    jit = Path(__file__).parent
    around = [folder for folder in package.parents if jit.parent in folder.parents]
    sources = [path for folder in (jit, package, *around) for path in sorted(folder.glob("*.py"))]
    contents = b"".join(path.read_bytes() for path in sources)
    build = bounds_checked, numba.__version__, np.__version__
    return hashlib.sha256(contents + repr(build).encode()).hexdigest()[:16]


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger(__name__).info("compiling parts of the decoder that the cache lacks")


# ── Intrinsics ────────────────────────────────────────────────────────────────────────────────────
# Hints to the processor and the compiler. None changes a result.
#
# Much of a kernel's time can go on waiting for memory, and on branches guessed wrong.

_intrinsic: Any = intrinsic  # its type stub counts the typing context among the arguments
_READ_INTO_NEAREST_CACHE = [ir.IntType(32)(flag) for flag in (0, 3, 1)]


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching a row that will be read soon. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = context.make_array(signature.args[0])(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(rows.strides, 0))
        address = builder.gep(builder.bitcast(rows.data, cgutils.voidptr_t), [offset])
        arguments = [address, *_READ_INTO_NEAREST_CACHE]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, arguments)

    return types.void(array, types.int64), emit


@_intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, for a condition that is too random to branch on."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@_intrinsic
def larger(_: Any, one: Any, other: Any) -> Any:
    """`max` of two finite floats, in a form that lets a loop take many at a time."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
        maximum = cgutils.get_or_insert_function(builder.module, kind, "llvm.maxnum.f32")
        return builder.call(maximum, values, fastmath=["fast"])

    return types.float32(types.float32, types.float32), emit
