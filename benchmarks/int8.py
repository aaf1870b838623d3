"""PREGO's INT8 conversion beside ONNX Runtime's own quantizer: accuracy, speed, and TensorRT's verdict.

    python -m benchmarks.int8 [BUNDLE]

The bundle is one made from the hand-wash runs. Each file is calibrated on the same frames of those,
and scored on run 009, at another sink.
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization as ort

from benchmarks.harness import data_folder, race
from benchmarks.models import handwash_bundle
from benchmarks.recognizer_paper import labelled_frames
from prego_edge.bundle import Bundle
from prego_edge.errors import PregoError
from prego_edge.vision.inference import cpu
from prego_edge.vision.inference.backend import FRAME, PROBABILITIES, STATE, relative_error, run_sequence
from prego_edge.vision.inference.recognizer import read_spec
from prego_export.onnx import int8
from prego_export.onnx.equalize import equalized
from prego_export.onnx.export import CALIBRATION_FRAMES, LITERAL_QDQ, Samples
from tests.support.tensorrt_rtx import build_with_tensorrt

SYMMETRIC = {"ActivationSymmetric": True, "WeightSymmetric": True, "QuantizeBias": False}
# As ONNX Runtime's manual advises for each.
FORMS = {
    "CPU": {
        "activation_type": ort.QuantType.QUInt8,
        "op_types_to_quantize": ["Conv", "Relu", "Add", "MaxPool"],
    },
    "TensorRT": {
        "activation_type": ort.QuantType.QInt8,
        "op_types_to_quantize": ["Conv"],
        "extra_options": SYMMETRIC | {"OpTypesToExcludeOutputQuantization": ["Conv"]},
    },
}


class Frames(ort.CalibrationDataReader):
    def __init__(self, model, frames):
        state = np.zeros([size.dim_value for size in model.graph.input[1].type.tensor_type.shape.dim], "f4")
        self._inputs = iter([{FRAME: frame[None], STATE: state} for frame in frames])

    def get_next(self):
        return next(self._inputs, None)


def contenders(model, frames, form):
    """Each one's name, and a function that writes its file."""

    def stock(source, path):
        options = {"per_channel": True, **FORMS[form]}
        ort.quantize_static(
            onnx.load_from_string(source.SerializeToString()), path, Frames(model, frames), **options
        )

    convert = int8.to_cpu_int8 if form == "CPU" else int8.to_tensorrt_int8
    yield "PREGO", partial(onnx.save, convert(model, frames))
    yield "ONNX Runtime", partial(stock, model)
    yield "ONNX Runtime, after PREGO's equalization", partial(stock, equalized(model, frames))


def main(folder):
    bundle = Bundle.open(Path(sys.argv[1]) if sys.argv[1:] else handwash_bundle())
    spec, fp32 = read_spec(bundle), bundle.file("recognizer.fp32.onnx")
    calibration = Samples(labelled_frames(data_folder("handwash/runs"), spec)[0]).spread(CALIBRATION_FRAMES)
    frames, labels = labelled_frames(data_folder("handwash/incomplete"), spec)
    files = {("CPU", "FP32"): fp32}
    for form in FORMS:
        for name, write in contenders(onnx.load(fp32), calibration, form):
            write(files.setdefault((form, name), folder / f"{len(files)}.onnx"))
    sessions = {
        key: cpu.CpuSession(file, 1, cpu.SETTINGS if key[0] == "CPU" else LITERAL_QDQ)
        for key, file in files.items()
    }
    outputs = {key: run_sequence(session, frames) for key, session in sessions.items()}
    turns = {
        key: partial(run_sequence, each, frames[:50]) for key, each in sessions.items() if key[0] == "CPU"
    }
    seconds = race(turns, rounds=9, per=50)
    expected = outputs["CPU", "FP32"]
    for key, found in outputs.items():
        named, right = found[PROBABILITIES].argmax(1), expected[PROBABILITIES].argmax(1)
        cost = (
            f"{1000 * statistics.median(seconds[key]):.2f} ms"
            if key in seconds
            else tensorrts_verdict(files[key])
        )
        print(
            f"{': '.join(key)}: {np.mean(named == labels):.1%} of {len(labels)} frames right, "
            f"{np.mean(named == right):.1%} as FP32, error {relative_error(found, expected):.1%}; {cost}"
        )


def tensorrts_verdict(file):
    try:
        return f"builds, {len(build_with_tensorrt(file)) / 2**20:.1f} MiB"
    except PregoError as error:
        return str(error)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
