"""YAML files that people type, with errors that name the line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text

MAX_BYTES = 8 * MIB
MAX_DEPTH = 32
MAX_VALUES = 500_000

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[int | str, ...]


class YamlFile:
    """A parsed file that remembers the line of every key.

    Values stay text until a model types them, so a step named `off` or a station `010` keeps its name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Key, int] = {(): 1}
        text = read_text(path, MAX_BYTES)
        try:
            self._check_size(text)
            root = yaml.compose(text, Loader=yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            unseen = set("".join(text.split("\n")[line - 1 : line])) & set("\t\N{NO-BREAK SPACE}")
            hint = "; this line has a tab or a no-break space, so type plain spaces" if unseen else ""
            raise PregoError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
        except yaml.YAMLError:
            raise PregoError(f"{path}: not valid YAML: it contains control characters") from None
        self.data = {} if root is None else self._value(root, ())

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data, context={"folder": self.path.parent})
        except ValidationError as error:
            raise self.error(*first_problem(error)) from None

    def error(self, key: Sequence[int | str], message: str) -> PregoError:
        """An error at the line of `key`, or of the nearest block around it."""
        key = tuple(key)
        while key not in self._lines:
            key = key[:-1]
        return PregoError(f"{self.path}:{self._lines[key]}: {message}")

    def _check_size(self, text: str) -> None:
        """On the stream of events, before any tree is built."""
        depth = nodes = 0
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            nodes += isinstance(event, yaml.NodeEvent)
            if depth > MAX_DEPTH:
                raise PregoError(f"{self.path}: nested more than {MAX_DEPTH} levels deep")
            if nodes > 2 * MAX_VALUES + 1:  # a value may have a key
                raise PregoError(f"{self.path}: over the limit of {MAX_VALUES:,} values")

    def _value(self, node: yaml.Node, key: Key) -> Any:
        # An alias can make a small file deep or large.
        if len(key) > MAX_DEPTH or len(self._lines) > MAX_VALUES:
            raise self.error(key, f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == "tag:yaml.org,2002:null" else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*key, index)) for index, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for name, item in node.value:
            where = f"{self.path}:{name.start_mark.line + 1}"
            if not isinstance(name, yaml.ScalarNode):
                raise PregoError(f"{where}: a key must be plain text")
            if name.value in mapping:
                raise PregoError(f"{where}: {name.value}: given twice")
            mapping[name.value] = self._child(name, item, (*key, name.value))
        return mapping

    def _child(self, label: yaml.Node, node: yaml.Node, key: Key) -> Any:
        self._lines[key] = label.start_mark.line + 1
        return self._value(node, key)
