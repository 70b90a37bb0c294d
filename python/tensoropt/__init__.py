"""Makes an ONNX model smaller, and legal for the backend that must run it.

Each function runs the tensoropt program, so no version of onnx or onnxruntime in this process can clash with it.
"""

from ._commands import CheckResult, Violation, check, diagnose, diff, inspect, optimize, report, verify
from ._errors import CheckError, Error, InputError, InternalError, ModelWarning, TargetError, VerificationError

__all__ = [
    "CheckError",
    "CheckResult",
    "Error",
    "InputError",
    "InternalError",
    "ModelWarning",
    "TargetError",
    "VerificationError",
    "Violation",
    "check",
    "diagnose",
    "diff",
    "inspect",
    "optimize",
    "report",
    "verify",
]
