"""The only module that imports ONNX Runtime, whose telemetry it switches off.

Left alone, ONNX Runtime stores a device identifier as it is imported, and reports to Microsoft.
Importing harpynet throws the switch, so that it also comes before any import of ONNX Runtime by
another library, and holds in every worker process.
"""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harpynet.errors import OptionError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession as Session

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def switch_off_telemetry() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as ONNX Runtime is imported
    # If the program imported it first, only later events can be stopped.
    if disable := getattr(sys.modules.get("onnxruntime"), "disable_telemetry_events", None):
        disable()


def session(graph: bytes | Path, device: str = "cpu", *, arena: bool = True) -> "Session":
    """Each run uses the caller's thread alone, and any number of threads may run it at once.
    With `arena`, the session keeps the memory of its largest run, for the next one."""
    provider, settings = _provider(device)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan, and keep, memory for every length
    options.enable_cpu_mem_arena = arena
    options.log_severity_level = 3
    if provider == _CPU:
        return onnxruntime.InferenceSession(graph, options, [_CPU], enable_fallback=False)
    try:
        onnxruntime.preload_dlls()  # finds CUDA's libraries where pip puts them
        # The CPU runs the operators that have no kernel for the device.
        providers = [(provider, settings), _CPU]
        made = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    except Exception as error:  # its errors have no base in common
        raise _unusable(device, str(error).strip().partition("\n")[0]) from None
    if provider not in made.get_providers():  # it carries on without a provider that fails to load
        raise _unusable(device, "CUDA's libraries did not load")
    return made


def check_device(device: str) -> None:
    """Refuses what `session` is sure to refuse, so that nothing is downloaded for it first."""
    if device != "cpu":
        _provider(device)


def _provider(device: str) -> tuple[str, dict[str, str]]:
    switch_off_telemetry()
    import onnxruntime

    switch_off_telemetry()  # builds for Windows that report through ETW ignore the variable
    name = device.strip().lower()
    if name == "cpu":
        return _CPU, {}
    if not (gpu := re.fullmatch(r"cuda(?::([0-9]+))?", name)):
        raise OptionError(f"this model cannot run on the device {device!r}; try cpu or cuda")
    if _CUDA not in onnxruntime.get_available_providers():
        raise OptionError(
            f"the device {device!r} needs ONNX Runtime's GPU build; run: pip uninstall "
            'onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    return _CUDA, {"device_id": gpu[1] or "0"}


def _unusable(device: str, cause: str) -> OptionError:
    return OptionError(
        f"the device {device!r} cannot be used ({cause}); check the driver with nvidia-smi, and "
        'run: pip install "onnxruntime-gpu[cuda,cudnn]"'
    )
