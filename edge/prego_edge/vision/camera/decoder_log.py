"""What the decoders print. OpenCV tells neither why a camera did not open nor that a frame is damaged."""

import os
import re
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from http.client import HTTPException, responses
from urllib.parse import unquote, urlsplit

# Only these sentences are passed on. The text itself can quote a password.
CAUSES = {
    rb"401 ?\(?(Unauthorized|authorization)|Unauthorized": "the camera refused the user name or password",
    rb"403 ?\(?Forbidden": "the camera forbids access to this stream",
    rb"404 ?\(?(Not|File not|Stream not)": "the camera has no stream at this path",
    rb"failed: 453|(failed:|HTTP error) (429|503)": "the camera is busy, or has too many viewers",
    rb"(failed:|HTTP error) 400": "the camera turns the request down; check the path, and other viewers",
    rb"(failed:|HTTP error) 5\d\d": "the camera reports an error of its own",
    rb"Could not find decoder|Unsupported codec": "the camera's codec is not supported; set it to H.264",
    rb"No cameras available": "the board finds no CSI camera",
    rb"text/html": "this is a web page; use the address of the stream that it shows",
    rb"Connection refused": "the connection was refused",
    rb"No route to host|Network is unreachable": "the host cannot be reached",
    rb"Failed to resolve": "the host name is unknown",
    rb"Device or resource busy": "another program is using the camera",
    rb"\[tls @": "TLS fails; check the scheme and port of the address",
}
DAMAGE = re.compile(
    rb"error while decoding MB|decode_slice_header error"  # H.264
    rb"|Could not find ref|outside the valid range|Error parsing NAL"  # H.265
    rb"|error y=|overread|Premature end of JPEG|premature end of data segment|bad Huffman code"  # JPEG
)


class DecoderLog:
    """Takes over this process's standard error."""

    def __init__(self) -> None:
        self._pipe, theirs = os.pipe2(os.O_NONBLOCK)
        os.dup2(theirs, sys.stderr.fileno())
        os.close(theirs)
        # With a level set, OpenCV sends FFmpeg's errors to a buffered stdout, or drops them.
        os.environ.pop("OPENCV_FFMPEG_LOGLEVEL", None)
        os.environ.pop("OPENCV_FFMPEG_DEBUG", None)

    def report_damage(self) -> bool:
        return DAMAGE.search(self._since_last_asked()) is not None

    def cause(self) -> str | None:
        return _cause_in(self._since_last_asked())

    def _since_last_asked(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._pipe, 1 << 16)
        return b""


def http_cause(address: str, timeout: float) -> str | None:
    """Ask the camera again: FFmpeg prints an HTTP status only at a level of logging that OpenCV hides."""
    url = urlsplit(address)
    plain = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if url.username:
        logins.add_password(None, plain, unquote(url.username), unquote(url.password or ""))
    handlers = urllib.request.HTTPDigestAuthHandler(logins), urllib.request.HTTPBasicAuthHandler(logins)
    try:
        with urllib.request.build_opener(*handlers).open(plain, timeout=timeout) as answer:
            return _cause_in(answer.headers.get_content_type().encode())
    except urllib.error.HTTPError as error:
        with error:
            return _cause_in(f"HTTP error {error.code} {responses.get(error.code)}".encode())
    except (OSError, HTTPException, ValueError):
        return None


def _cause_in(text: bytes) -> str | None:
    return next((cause for said, cause in CAUSES.items() if re.search(said, text, re.IGNORECASE)), None)
