"""numba's compiler, without the work that these kernels have no use for.

A first run waits for every loop that it needs. numba would optimise each function three times, and
make machine code even of those that are only ever compiled into others.
"""

import functools
import gc
import logging
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

_log = logging.getLogger(__name__)


class Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """numba would compile a function again for each constant that it is called with."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class Pipeline(Compiler):
    def compile_extra(self, func: Any) -> Any:
        _announce()
        flags, codegen = self.state.flags, self.state.targetctx.codegen()
        if not flags.nrt:
            kind = _Part if flags.no_cpython_wrapper else _Whole
            self.state.library = kind(codegen, func.__qualname__)
            self.state.library.enable_object_caching()
        # The compiler makes millions of objects, and few of them are garbage before it ends.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()


class _Whole(JITCodeLibrary):
    """Optimised once: the earlier rounds only prune counts of references, and it keeps none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Part(_Whole):
    """Left as it was written, for each of its callers to optimise."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Which keeps a copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no code for these.
        super()._finalize_final_module()


@functools.cache
def _announce() -> None:
    _log.info("compiling for this processor, which takes some seconds; later runs need not")
