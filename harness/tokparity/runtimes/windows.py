"""What Windows has in place of signals and process groups: NTSTATUS exit codes and Job Objects.

The calls go through ctypes, since pywin32 would be a large dependency for six of them.
"""

import ctypes
import sys
from functools import cache
from typing import Any

CREATION_FLAGS = 0x4 | 0x200
"""CREATE_SUSPENDED holds a process until it is in a job, and CREATE_NEW_PROCESS_GROUP keeps Ctrl-C from it."""

_CRASHES = {
    0x80000003: "STATUS_BREAKPOINT",
    0xC0000005: "STATUS_ACCESS_VIOLATION",
    0xC0000006: "STATUS_IN_PAGE_ERROR",
    0xC0000017: "STATUS_NO_MEMORY",
    0xC000001D: "STATUS_ILLEGAL_INSTRUCTION",
    0xC0000094: "STATUS_INTEGER_DIVIDE_BY_ZERO",
    0xC00000FD: "STATUS_STACK_OVERFLOW",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",  # Also how abort() ends.
    0xE06D7363: "CPP_EXCEPTION",  # No NTSTATUS, but MSVC's code for an exception that nothing caught.
}
NOT_STARTED = {
    0xC000007B: "STATUS_INVALID_IMAGE_FORMAT",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000139: "STATUS_ENTRYPOINT_NOT_FOUND",
    0xC0000142: "STATUS_DLL_INIT_FAILED",
}
"""These errors of the loader tell of a broken install, and are no finding about a tokenizer."""

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x100 | 0x1


def crash_name(code: int) -> str | None:
    """Name the crash that an exit code stands for, or return None for a code that the program chose."""
    is_system_error = code >> 16 == 0xC000 and code not in NOT_STARTED
    return _CRASHES.get(code, f"0x{code:08X}" if is_system_error else None)


class _BasicLimits(ctypes.Structure):
    """The layout of Windows' JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("process_limit", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling", ctypes.c_uint32 * 2),
    )


class _Limits(ctypes.Structure):
    """The layout of Windows' JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (("basic", _BasicLimits), ("io_counters", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


@cache
def _kernel() -> Any:
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        return kernel
    raise OSError("only Windows has Job Objects")


class Job:
    """A Job Object holds a process and all that it starts. Windows ends them when this process dies."""

    def __init__(self, pid: int) -> None:
        kernel, limits = _kernel(), _Limits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        self._handle = job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        process = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        setting = (_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
        is_ready = job and process and kernel.SetInformationJobObject(job, *setting)
        held = is_ready and kernel.AssignProcessToJobObject(job, process)
        if process:
            kernel.CloseHandle(process)
        if not held:
            self.end()
            raise OSError(f"Windows refuses to put process {pid} into a job")

    def end(self) -> None:
        if self._handle:
            _kernel().TerminateJobObject(self._handle, 1)
            _kernel().CloseHandle(self._handle)
            self._handle = ctypes.c_void_p()
