"""PREGO on the device: recognize steps, judge them, publish mistakes."""

import os

__version__ = "0.1.0"

# Unless this is set before it is imported, ONNX Runtime keeps a device id and reports usage to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
