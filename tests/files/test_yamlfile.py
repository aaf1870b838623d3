import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.yamlfile import YamlFile


class Lamp(StrictModel):
    watts: float
    lit: bool = False


class Station(StrictModel):
    name: str
    lamps: tuple[Lamp, ...] = ()


def parse(folder, text):
    (folder / "s.yaml").write_text(text)
    return YamlFile(folder / "s.yaml").parse(Station)


@pytest.mark.parametrize("name", ["010", "off", "1.10", "12:30", "2027-01-02"])
def test_a_name_stays_as_typed(tmp_path, name):
    station = parse(tmp_path, f"name: {name}\nlamps:\n- {{watts: 5, lit: yes}}")
    assert station == Station(name=name, lamps=[Lamp(watts=5, lit=True)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nlamps:\n- watts: 1\n- lit: no\n  watts: many", "s.yaml:5: lamps.1.watts: .*valid number"),
        ("\nnmae: a", "s.yaml:2: nmae: unknown key"),
        ("name: a\nlamps:\n- lit: no", "s.yaml:3: lamps.0.watts: required"),
        ("name: a\nname: b", "s.yaml:2: name: given twice"),
        ("name: a\n\tlamps: []", "s.yaml:2: not valid YAML"),
        ("name: &a [*a]", "over the limit"),
        ("name: " + "[" * 32, "nested more than 32"),
        ("name: " + "[" * 5000, "nest"),
    ],
)
def test_an_error_names_the_keys_own_line(tmp_path, text, message):
    with pytest.raises(PregoError, match=message):
        parse(tmp_path, text)


@given(st.lists(st.sampled_from([*"-:[]{}?&*!|'\"#%\n \0", "name: ", "lamps: ", "watts: ", "a", "1"])))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, pieces):
    folder = tmp_path_factory.getbasetemp()
    try:
        assert isinstance(parse(folder, "".join(pieces)).name, str)
    except PregoError as error:
        assert str(error).startswith(str(folder / "s.yaml"))
