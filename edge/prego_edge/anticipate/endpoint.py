"""One completion from an OpenAI-compatible server."""

import json
import os
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any

from prego_edge.anticipate.model import Unavailable
from prego_edge.anticipate.settings import Endpoint
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text

MAX_REPLY = 4 * MIB
LONGEST_RETRY_AFTER = 60
INSTRUCTION = "Continue the text. Answer with the next symbol only."


class Rejected(PregoError):
    """The server does not accept the request as it is put."""


@dataclass(frozen=True)
class Completion:
    text: str
    # The likeliest first tokens with their log-probabilities, where the server gives them.
    alternatives: dict[str, float] | None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would hand the key to another server."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Client:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._headers = {"Content-Type": "application/json"}
        if key := _read_key(endpoint):
            self._headers["Authorization"] = f"Bearer {key}"

    def complete(self, prompt: str, *, alternatives: int = 0, **options: float) -> Completion:
        request: dict[str, Any] = {"model": self._endpoint.model, **options}
        if self._endpoint.chat:
            path = "chat/completions"
            request["messages"] = [
                {"role": "system", "content": INSTRUCTION},
                {"role": "user", "content": prompt},
            ]
            asking = {"logprobs": True, "top_logprobs": alternatives}
        else:
            path, request["prompt"], asking = "completions", prompt, {"logprobs": alternatives}
        reply = self._post(path, request | asking if alternatives else request)
        try:
            return _completion(json.loads(reply)["choices"][0])
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise PregoError(f"{self._endpoint.url}: the reply is not an OpenAI completion") from None

    def _post(self, path: str, body: dict[str, Any]) -> bytes:
        url = self._endpoint.url
        request = urllib.request.Request(f"{url}/{path}", json.dumps(body).encode(), self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return response.read(MAX_REPLY)
        except urllib.error.HTTPError as error:
            with error:
                raise _refusal(url, error.code, error.headers.get("Retry-After", "")) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise Unavailable(f"{url}: timeout: no answer within {self._timeout:g} s") from None
            raise Unavailable(
                f"{url}: no answer: {cause if isinstance(cause, OSError) else 'bad HTTP'}"
            ) from None


def _read_key(endpoint: Endpoint) -> str | None:
    if endpoint.key_file:
        origin, key = str(endpoint.key_file), read_text(endpoint.key_file, MIB).strip()
    elif endpoint.key_env:
        origin, key = f"the variable {endpoint.key_env}", os.environ.get(endpoint.key_env, "").strip()
    else:
        return None
    if not (key and key.isascii() and key.isprintable()):
        raise PregoError(f"{origin}: expected the key for {endpoint.url}, on one line")
    return key


def _refusal(url: str, status: int, retry_after: str) -> PregoError:
    """The server's own words stay out, since some quote the key."""
    if status == 429:
        return Unavailable(f"{url}: too many requests (HTTP 429)", _seconds(retry_after))
    if status == 408 or status >= 500:
        return Unavailable(f"{url}: the server failed (HTTP {status})", _seconds(retry_after))
    if status in (400, 422):
        return Rejected(f"{url}: request rejected (HTTP {status}); check llm.context, and model and chat")
    hint = "check the key" if status in (401, 403) else "check the URL, and model and chat"
    return PregoError(f"{url}: refused (HTTP {status}); {hint}")


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    try:
        if retry_after.isdecimal():
            return min(int(retry_after), LONGEST_RETRY_AFTER)
        return min(parsedate_to_datetime(retry_after).timestamp() - time.time(), LONGEST_RETRY_AFTER)
    except ValueError:
        return 0


def _completion(choice: dict[str, Any]) -> Completion:
    text = choice["message"]["content"] if "message" in choice else choice["text"]
    reported = choice.get("logprobs") or {}
    if reported.get("content"):  # chat, and llama.cpp's completions too
        pairs = [(each["token"], each["logprob"]) for each in reported["content"][0]["top_logprobs"]]
    else:
        pairs = list(((reported.get("top_logprobs") or [None])[0] or {}).items())
    # Without a token, as at the end of the text, even a server that has them reports nothing.
    if text and not reported:
        return Completion(str(text), None)
    # Servers write minus infinity as null, or as a huge number.
    usable = {str(token): float(value) for token, value in pairs if value is not None and -1e3 < value < 1}
    return Completion(str(text or ""), usable)
