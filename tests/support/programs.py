"""The two programs, run as a user runs them."""

import json
import subprocess
import sys


def _run(package, arguments, check, before=None, **options):
    """`before` is Python to run in the program's process first."""
    program = ["-c", f"{before}\nfrom {package}.cli import main\nmain()"] if before else ["-m", package]
    command = [sys.executable, *program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


def edge(*arguments, check=True, **options):
    return _run("prego_edge", arguments, check, **options)


def export(*arguments, check=True, **options):
    return _run("prego_export", arguments, check, **options)


def replay(*arguments):
    return [json.loads(line) for line in edge("replay", *arguments).stdout.splitlines()]


def of_type(events, wanted):
    return [event for event in events if event["type"] == wanted]


def refusal(program, *arguments, **options):
    """The one line with which `program` turns down bad input."""
    done = program(*arguments, check=False, **options)
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr
