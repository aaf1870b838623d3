"""The package's copyright file: each component that it carries, with its licence and its source."""

import re
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from prego_edge.errors import PregoError

_XORG = "https://gitlab.freedesktop.org/xorg/lib"
# The libraries inside PyAV's wheel, whose metadata does not name them: the start of a file's name, and
# the component, its licence and its source.
LIBRARIES = {
    "libav|libsw": (
        "FFmpeg",
        "LGPL-3.0-or-later; GPL as linked with x264 and x265",
        "https://ffmpeg.org/releases/",
    ),
    "libx264": ("x264", "GPL-2.0-or-later", "https://code.videolan.org/videolan/x264"),
    "libx265": ("x265", "GPL-2.0-or-later", "https://bitbucket.org/multicoreware/x265_git"),
    "libSvtAv1": ("SVT-AV1", "BSD-3-Clause-Clear", "https://gitlab.com/AOMediaCodec/SVT-AV1"),
    "libdav1d": ("dav1d", "BSD-2-Clause", "https://code.videolan.org/videolan/dav1d"),
    "libvpx": ("libvpx", "BSD-3-Clause", "https://chromium.googlesource.com/webm/libvpx"),
    "libwebp|libsharpyuv": ("libwebp", "BSD-3-Clause", "https://chromium.googlesource.com/webm/libwebp"),
    "libvmaf": ("VMAF", "BSD-2-Clause-Patent", "https://github.com/Netflix/vmaf"),
    "libvpl": ("libvpl", "MIT", "https://github.com/intel/libvpl"),
    "libopus": ("Opus", "BSD-3-Clause", "https://gitlab.xiph.org/xiph/opus"),
    "libmp3lame": ("LAME", "LGPL-2.0-or-later", "https://sourceforge.net/projects/lame/"),
    "libopencore-amr": ("OpenCORE AMR", "Apache-2.0", "https://sourceforge.net/projects/opencore-amr/"),
    "libasound": ("alsa-lib", "LGPL-2.1-or-later", "https://github.com/alsa-project/alsa-lib"),
    "libgnutls": ("GnuTLS", "LGPL-2.1-or-later", "https://gitlab.com/gnutls/gnutls"),
    "libnettle|libhogweed": (
        "Nettle",
        "LGPL-3.0-or-later OR GPL-2.0-or-later",
        "https://ftp.gnu.org/gnu/nettle/",
    ),
    "libgmp": ("GMP", "LGPL-3.0-or-later OR GPL-2.0-or-later", "https://ftp.gnu.org/gnu/gmp/"),
    "libunistring": (
        "libunistring",
        "LGPL-3.0-or-later OR GPL-2.0-or-later",
        "https://ftp.gnu.org/gnu/libunistring/",
    ),
    "libdrm": ("libdrm", "MIT", "https://gitlab.freedesktop.org/mesa/drm"),
    "libxcb": ("libxcb", "MIT", f"{_XORG}/libxcb"),
    "libXau": ("libXau", "MIT-open-group", f"{_XORG}/libxau"),
}
# Components that a wheel has compiled in, and does not name in its own notices.
COMPILED_IN = {
    "llama-cpp-python": ("llama.cpp and ggml", "MIT", "https://github.com/ggml-org/llama.cpp"),
    "pyyaml": ("LibYAML", "MIT", "https://github.com/yaml/libyaml"),
}
# Where a wheel's metadata links only to its manual.
SOURCES = {
    "onnxruntime": "https://github.com/microsoft/onnxruntime",
    "protobuf": "https://github.com/protocolbuffers/protobuf",
}
INTRODUCTION = """\
This package carries the components below. PREGO's own files, in prego_edge, are not among them.
Paths are under {packages}. The GNU and Apache licences are in /usr/share/common-licenses.
The recipe and versions of the libraries in av.libs are at https://github.com/PyAV-Org/pyav-ffmpeg.
"""


def copyright_text(packages: Path, installed_at: str) -> str:
    wheels = sorted(distributions(path=[str(packages)]), key=lambda wheel: wheel.name.lower())
    entries = [entry for wheel in wheels if wheel.name != "prego" for entry in _wheel_entries(wheel)]
    return "\n".join([INTRODUCTION.format(packages=installed_at), *entries, *_library_entries(packages)])


def _wheel_entries(wheel: Distribution) -> Iterator[str]:
    name = re.sub("[-_.]+", "-", wheel.name).lower()
    notices = [
        str(file) for file in wheel.files or () if re.search("LICEN|COPYING|NOTICE", file.name.upper())
    ]
    yield _entry(
        f"{wheel.name} {wheel.version}", _licence(wheel), SOURCES.get(name) or _source(wheel), notices
    )
    if name in COMPILED_IN:
        yield _entry(*COMPILED_IN[name], [f"inside {wheel.name}"])


def _licence(wheel: Distribution) -> str:
    """Wheels state it in any of three fields, and some put its whole text in the second."""
    fields = wheel.metadata
    classified = [
        each.split(" :: ")[-1] for each in fields.get_all("Classifier", []) if each.startswith("License")
    ]
    stated = [*fields.get_all("License-Expression", []), *fields.get_all("License", []), *classified]
    return re.split(r"\n|  ", stated[0].strip())[0] if stated else "not stated"


def _source(wheel: Distribution) -> str:
    links = (link.split(", ", 1) for link in wheel.metadata.get_all("Project-URL", []))
    repository = next((url for label, url in links if label.lower().startswith(("source", "repo"))), None)
    return repository or f"https://pypi.org/project/{wheel.name}/{wheel.version}/#files"


def _library_entries(packages: Path) -> Iterator[str]:
    files: dict[tuple[str, str, str], list[str]] = {}
    for library in sorted(packages.glob("*.libs/*")):
        component = next((each for start, each in LIBRARIES.items() if re.match(start, library.name)), None)
        if component is None:
            raise PregoError(
                f"{library.relative_to(packages)}: its licence is not known; use the pinned wheels"
            )
        files.setdefault(component, []).append(str(library.relative_to(packages)))
    return (_entry(*component, own) for component, own in files.items())


def _entry(component: str, licence: str, source: str, files: list[str]) -> str:
    return (
        f"Component: {component}\nLicense: {licence}\nSource: {source}\nFiles: "
        + "\n       ".join(files)
        + "\n"
    )
