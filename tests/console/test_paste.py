"""Steps, as they arrive from a spreadsheet's clipboard."""

import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_console.studio.paste import pasted_steps
from prego_edge.errors import PregoError

STEPS = [("Fit base", "Flat side down, then press."), ("Wheel", 'Use the 3" one;\nturn it twice.')]
ROWS = 'Fit base\tFlat side down, then press.\r\nWheel\t"Use the 3"" one;\nturn it twice."\r\n'
NUMBERED = "10\t" + ROWS.replace("\r\nWheel", "\r\n20\tWheel")


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        NUMBERED,
        "Step\tInstruction\n" + ROWS,
        "\ufeffCart, revision B\t\t\n\t\t\nStep\tOperation\tWork instruction\n" + NUMBERED,
        "Details\t\t\nNo.\tStep\tInstruction\n" + NUMBERED,
        "Nr.\tSchritt\tAnweisung\n" + NUMBERED,
        "Step\tHow to do it\n" + ROWS,
        "Tool\tDetails\tName\n\tFlat side down, then press.\tFit base\n"
        'Key\t"Use the 3"" one;\nturn it twice."\tWheel',
        'Fit base\tFlat side down, then press.\nWheel\tUse the 3" one;\n\tturn it twice.',
        'step,instruction\nFit base,"Flat side down, then press."\nWheel,"Use the 3"" one;\nturn it twice."',
    ],
)
def test_any_layout_gives_the_same_steps(text):
    assert pasted_steps(text) == STEPS


def test_typed_lines_are_names():
    names = [step.name for step in pasted_steps('1. Fit  base, gently\n\n- "Quick" clip\n3 screws')]
    assert names == ["Fit base, gently", '"Quick" clip', "3 screws"]


@pytest.mark.parametrize("text", [" \n", "1\t2\n3\t4", "Step\tInstruction"])
def test_cells_without_a_name_are_refused(text):
    with pytest.raises(PregoError, match="No step is named"):
        pasted_steps(text)


@given(st.lists(st.text('ab "\t\n,;1é', min_size=1).map(str.strip), min_size=1, max_size=5))
def test_an_instruction_comes_through_whatever_it_holds(instructions):
    steps = [(f"part {number}", text) for number, text in enumerate(instructions)]
    csv.writer(text := io.StringIO(), "excel-tab").writerows([("Step", "Instruction"), *steps])
    assert pasted_steps(text.getvalue()) == steps


@given(st.text())
def test_any_text_gives_named_steps_or_a_refusal(text):
    with suppress(PregoError):
        assert all(step.name for step in pasted_steps(text))
