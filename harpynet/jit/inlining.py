"""Makes kernels quicker to compile, which is most of the very first run.

Numba would optimise each helper and turn it into machine code, and then do both again where it
is inlined. It would compile a helper once for each mix of integer types among its arguments, and
spell out every array of a NamedTuple at every call.
"""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class HelperDispatcher(CPUDispatcher):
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
