"""One completion from an OpenAI-compatible server."""

import json
import math
import os
import time
import urllib.error
import urllib.request
from collections import defaultdict
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any

from prego_edge import __version__
from prego_edge.anticipate.model import Unavailable
from prego_edge.anticipate.settings import Endpoint
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text

MAX_REPLY = 4 * MIB
LONGEST_RETRY_AFTER = 60
NEW_LENGTH_KEY = "max_completion_tokens"
SPACE_MARKS = str.maketrans("▁Ġ", "  ")  # of servers that show a tokenizer's own pieces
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
        # Cloudflare, which stands before many servers, turns Python's own name away.
        self._headers = {"Content-Type": "application/json", "User-Agent": f"prego/{__version__}"}
        self._length_key = "max_tokens"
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
            return _completion(json.loads(reply)["choices"][0], alternatives)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise PregoError(f"{self._endpoint.url}: the reply is not an OpenAI completion") from None

    def _post(self, path: str, body: dict[str, Any]) -> bytes:
        url = self._endpoint.url
        named = {self._length_key if key == "max_tokens" else key: value for key, value in body.items()}
        request = urllib.request.Request(f"{url}/{path}", json.dumps(named).encode(), self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return response.read(MAX_REPLY)
        except urllib.error.HTTPError as error:
            with error:
                # OpenAI's newer models ask for this name. Older servers would ignore it, and write on.
                if self._length_key != NEW_LENGTH_KEY and NEW_LENGTH_KEY.encode() in _start_of(error):
                    self._length_key = NEW_LENGTH_KEY
                    return self._post(path, body)
                raise _refusal(url, error.code, error.headers.get("Retry-After", "")) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise Unavailable(f"{url}: timeout: no answer within {self._timeout:g} s") from None
            raise Unavailable(
                f"{url}: no answer: {cause if isinstance(cause, OSError) else 'bad HTTP'}"
            ) from None


def _start_of(error: urllib.error.HTTPError) -> bytes:
    try:
        return error.read(4096)
    except (OSError, HTTPException):
        return b""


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
    hints = {401: "check the key", 403: "check the key's rights, and any firewall before the server"}
    return PregoError(
        f"{url}: refused (HTTP {status}); {hints.get(status, 'check the URL, and model and chat')}"
    )


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    try:
        if retry_after.isdecimal():
            return min(int(retry_after), LONGEST_RETRY_AFTER)
        return min(parsedate_to_datetime(retry_after).timestamp() - time.time(), LONGEST_RETRY_AFTER)
    except ValueError:
        return 0


def _completion(choice: dict[str, Any], asked: int) -> Completion:
    text = choice["message"]["content"] if "message" in choice else choice["text"]
    reported = choice.get("logprobs") or {}
    if reported.get("content"):  # chat, and llama.cpp's completions too
        pairs = [(each["token"], each["logprob"]) for each in reported["content"][0]["top_logprobs"]]
    else:
        top = (reported.get("top_logprobs") or [None])[0] or {}
        if _has_collisions(top, reported.get("tokens") or [str(text).strip(" ")], asked):
            return Completion(str(text), None)
        pairs = list(top.items())
    # Without a token, as at the end of the text, even a server that has them reports nothing.
    if text and not reported:
        return Completion(str(text), None)
    chances: dict[str, float] = defaultdict(float)
    for token, value in pairs:
        # Servers write minus infinity as null, or as a huge number. Two tokens may be spelt alike.
        if value is not None and -700 < value < 1:
            chances[str(token).translate(SPACE_MARKS)] += math.exp(value)
    return Completion(str(text or ""), {token: math.log(chance) for token, chance in chances.items()})


def _has_collisions(top: dict[str, float | None], chosen: list[str], asked: int) -> bool:
    """Whether a rare token has overwritten a likely one that is spelt alike, as in vLLM with Llama 2.

    Then the greedy choice is not the likeliest, or a key in a list that is short has a value below its rank.
    """
    listed = {token: value for token, value in top.items() if value is not None}
    values, first = list(listed.values()), next(iter(chosen), "")
    if first not in listed:
        return False
    is_ranked = first == next(iter(listed)) and len(top) < asked
    return listed[first] < max(values) - 0.01 or (is_ranked and values != sorted(values, reverse=True))
