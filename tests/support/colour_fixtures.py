"""A real bundle that needs no training, and clips for it: each step is a colour of the picture."""

import subprocess

import pytest

# Blue, green, red. The recognizer answers NaN to "nan", and "dark" is a dead picture.
COLOURS = {
    "idle": (128, 128, 128),
    "base": (40, 40, 210),
    "wheel": (40, 210, 40),
    "cover": (210, 40, 40),
    "label": (40, 210, 210),
    "nan": (210, 40, 210),
    "dark": (0, 0, 0),
}
STEPS = ("base", "wheel", "cover", "label")
WITHOUT_WHEEL = ("base", "cover", "label")
SECONDS_A_STEP = 0.6


def colour_network(width, height):
    import numpy as np
    import onnx

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        colours (uint8[1,{height},{width},3] frame, float[1,1] state)
            => (float[1,{len(STEPS) + 1}] probabilities, float[1,1] next_state) {{
            pixels = Cast<to = 1>(frame)
            colour = ReduceMean<axes = [1, 2], keepdims = 1>(pixels)
            flat = Reshape(colour, one_colour)
            offsets = Sub(flat, palette)
            distances = ReduceL2<axes = [2], keepdims = 0>(offsets)
            off_marker = Sub(flat, marker)
            marker_distance = ReduceL2<axes = [2], keepdims = 0>(off_marker)
            clearance = Sub(marker_distance, margin)
            root = Sqrt(clearance)
            zero_or_nan = Sub(root, root)
            next_state = Add(state, zero_or_nan)
            logits = Sub(next_state, distances)
            probabilities = Softmax(logits)
        }}""")
    constants = {
        "one_colour": np.array([1, 1, 3], np.int64),
        "palette": np.array([[COLOURS[name] for name in ("idle", *STEPS)]], np.float32),
        "marker": np.array(COLOURS["nan"], np.float32),
        "margin": np.array(40, np.float32),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants.items())
    return model.SerializeToString()


def write_colour_bundle(folder, order=STEPS, rate=10, size=(32, 24)):
    """A bundle whose correct runs all keep `order`."""
    import numpy as np

    from prego_edge.bundle import writing_bundle
    from prego_edge.core.runs import Run, RunStep
    from prego_edge.core.segmenter import even_holds
    from prego_edge.vision.frames import Sampling
    from prego_edge.vision.inference.spec import REFERENCE, SPEC, RecognizerSpec, Variant
    from prego_edge.vision.motion import CALIBRATION, Calibration
    from prego_export.procedure import write_procedure

    sampling = Sampling(rate, *size)
    exact = {
        "frames": len(STEPS) + 1,
        "agreement": 1,
        "accuracy_loss": 0,
        "accurate": True,
        "tolerance": 0.01,
    }
    variant = Variant(file="colours.onnx", precision="fp32", backends=("cpu",), **exact)
    spec = RecognizerSpec(steps=STEPS, sampling=sampling, architecture="colours", variants=(variant,))
    frames = np.stack([np.full(spec.input_shape, COLOURS[name], np.uint8) for name in ("idle", *STEPS)])
    runs = [Run(f"run-{number}", tuple(map(RunStep, order))) for number in range(6)]
    with writing_bundle(folder) as draft:
        (draft / variant.file).write_bytes(colour_network(sampling.width, sampling.height))
        (draft / SPEC).write_text(spec.model_dump_json())
        (draft / CALIBRATION).write_text(
            Calibration(holds=even_holds(len(STEPS), 0.25).tolist()).model_dump_json()
        )
        np.savez(draft / REFERENCE, frame=frames, probabilities=np.eye(len(frames), dtype=np.float32))
        write_procedure(draft, runs, alarm_budget=0.05, previous=None)
    return folder


def with_texture(scene, picture):
    """With the same mean colour. A network taught for seconds tells textures apart, and not colours."""
    import numpy as np

    if scene not in STEPS:
        return picture
    rows, columns = np.indices(picture.shape[:2])
    cells = (rows // 4, columns // 4, rows // 10 + columns // 10, (rows + columns) // 10)[STEPS.index(scene)]
    is_turned = (cells % 2 == 1) & (rows >= len(picture) // 3)
    return np.where(is_turned[..., None], 2 * np.array(COLOURS[scene]) - picture, picture).astype(np.uint8)


def write_colour_clip(path, scenes=STEPS, fps=20, size=(160, 120), finish=lambda scene, picture: picture):
    """An H.264 clip of `scenes`, each the name of a colour, or (name, seconds). Stripes drift across it."""
    import numpy as np

    width, height = size
    timed = [(scene, SECONDS_A_STEP) if isinstance(scene, str) else scene for scene in scenes]
    names = [name for name, seconds in timed for _ in range(round(seconds * fps))]
    stripes = np.where(np.arange(width) * 4 // width % 2, 35, -35)[:, None]
    source = f"-f rawvideo -pix_fmt bgr24 -s {width}x{height} -r {fps} -i -"
    encoding = f"-c:v libx264 -preset ultrafast -pix_fmt yuv420p -g {fps // 2}"
    command = ["ffmpeg", "-v", "error", "-y", *source.split(), *encoding.split(), path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        for number, name in enumerate(names):
            row = COLOURS[name] + np.roll(stripes, number * width // 50, axis=0) * (name != "dark")
            ffmpeg.stdin.write(finish(name, np.tile(row.astype(np.uint8), (height, 1, 1))).tobytes())
    assert ffmpeg.returncode == 0
    return path


@pytest.fixture(scope="session")
def colour_bundle(tmp_path_factory):
    return write_colour_bundle(tmp_path_factory.mktemp("colours") / "bundle")


@pytest.fixture(scope="session")
def good_clip(tmp_path_factory):
    return write_colour_clip(tmp_path_factory.mktemp("clips") / "good.mp4")


@pytest.fixture(scope="session")
def faulty_clip(tmp_path_factory):
    """The wheel is skipped."""
    return write_colour_clip(tmp_path_factory.mktemp("clips") / "faulty.mp4", WITHOUT_WHEEL)
