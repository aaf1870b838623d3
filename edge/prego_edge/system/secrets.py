"""Keeping passwords and keys out of logs, errors and payloads."""

import re
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
# A shorter secret is masked inside addresses only: the holes in other words would spell it out.
SHORTEST = 4
# Up to the last "@", since people paste passwords into addresses without encoding them.
_LOGIN = re.compile(r"(?<=:/)/?[^\s:/]*:(\S*)@")
_SECRET_PARAMETER = re.compile(r"[?&;_](?:pass\w*|pwd|token|\w*key|secret|auth)=([^&;\s]+)", re.IGNORECASE)

_secrets: tuple[str, ...] = ()


def hide(secret: str) -> None:
    """From now on `mask` removes `secret`, raw or encoded."""
    global _secrets
    forms = {secret, unquote(secret)}
    forms |= {encoded for form in forms for encoded in (quote(form, safe=""), quote(form), quote_plus(form))}
    forms = {form for form in forms if len(form) >= SHORTEST}
    _secrets = tuple(sorted({*_secrets, *forms}, key=len, reverse=True))


def hide_in_url(url: str) -> None:
    """Hide the password and the keys in an address, however badly it is formed."""
    login, at, _ = url.rpartition("@")
    if at:
        hide(login.split(":/", 1)[-1].partition(":")[2])
    for value in _SECRET_PARAMETER.findall(url):
        hide(value)


def mask(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return _LOGIN.sub(lambda login: f"{login[0][: login.start(1) - login.start()]}{MASK}@", text)
