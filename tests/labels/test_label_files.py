import json
from datetime import time, timedelta
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.errors import PregoError
from prego_export.labels import Box
from prego_export.labels.checks import tidy
from prego_export.labels.folder import read_labels
from prego_export.labels.label_studio import read_timeline
from prego_export.labels.table import read_table, seconds

STEPS = [(0.5, 12.25, "fit wheel"), (61.0, 75.5, "screw")]


def spans(segments):
    return [(round(each.start, 3), round(each.end, 3), each.step) for each in segments]


def table(tmp_path, text):
    path = tmp_path / "run.csv"
    path.write_bytes(text.encode())
    return spans(tidy(read_labels(path, tmp_path / "run.mp4", 80), 80))


@pytest.mark.parametrize(
    "text",
    [
        "start,end,step\n0.5,12.25,fit wheel\n61,75.5,screw\n",
        "\ufeffStart;End;Step\r\n0,5;12,25;fit wheel\r\n61;75,5;screw\r\n",
        'start,end,step\n"0,5","12,25","fit wheel"\n61,"75,5",screw',
        "sep=;\nLine 1, bay 4\nSTART (s);END (s);STEP\n0:00,5;0:12,25;fit wheel\n;;\n1:01;1:15,5;screw\n",
        "note\tstep\tstart_time\tend_time\nok\t screw \t00:01:01\t00:01:15.5\n\tfit  wheel\t.5\t12.25 s\n",
        "start,end,step\n[s],[s],\n0.5,12.25,fit\u00a0wheel\n61,75.5,screw\u200b\n",
        "start,end,step,\n0,0.5,idle,\n0.5,12.25,fit wheel,\nstart,end,step,\n61,75.5,screw,\n",
        "step,label,start,end\n1,fit wheel,0.5,12.25\n2,screw,61,75.5\n",
        "Step #,Description,Start,Duration\nStep 1,fit wheel,0.5,11.75\nStep 2,screw,61,14.5\n",
        "start (ms),end (ms),step\n500,12250,fit wheel\n61000,75500,screw\n",
        "Observation id,Description,Subject,Behavior,Start (s),Stop (s),Duration (s),Comment start\n"
        "run,line 4,Al,fit wheel,0.500,12.250,11.750,\nrun,line 4,Al,screw,61.000,75.500,14.500,\n",
        "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - msec\tDuration - ss.msec\tdefault\n"
        "00:00:00.500\t0.5\t12250\t11.75\tfit wheel\n00:01:01.000\t61.0\t75500\t14.5\tscrew\n",
    ],
)
def test_tables_as_spreadsheets_save_them_read_alike(tmp_path, text):
    assert table(tmp_path, text) == STEPS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,10,a\n9,12,b", r"run.csv:3: 'b' starts at 9 s and overlaps 'a'.*run.csv:2"),
        ("0,10,a\n70,95,b", r"run.csv:3: it ends at 95 s, past the video's end"),
        ("5,4,a", r"run.csv:2: it ends at 4 s, not after"),
        ("0,soon,a", r"run.csv:2: end is 'soon'"),
        ("0,1:75,a", r"run.csv:2: end is '1:75'"),
        ("0,nan,a", r"run.csv:2: end is 'nan'"),
        ("0,5,12,25,a", r"run.csv:2: more cells than headings"),
        ("0,5,", r"run.csv:2: a step needs a name"),
        ('0,5,"a\n5,9,b', r"a quote left open"),
    ],
)
def test_a_slip_is_named_with_its_row(tmp_path, rows, message):
    with pytest.raises(PregoError, match=message):
        table(tmp_path, f"start,end,step\n{rows}\n")


@pytest.mark.parametrize(
    "cell", ["1,251.467", "1.251,467", "1\u00a0251,467", "1'251.467", "\uff11,251\uff0e467"]
)
def test_grouped_thousands(cell):
    assert seconds(cell) == 1251.467


def test_a_unit_that_is_not_time_is_not_taken_for_seconds(tmp_path):
    with pytest.raises(PregoError, match="in seconds"):
        table(tmp_path, "start (frames),end (frames),step\n0,50,a\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step,Arbeit,start,end\n1,a,0,5\n2,b,5,9\n", "'step' only numbers the rows. If 'Arbeit' names"),
        ("who,what,start,end\nAl,a,0,5\n", "no column names the steps; .* who, what"),
    ],
)
def test_a_doubtful_column_of_names_is_asked_about(tmp_path, text, message):
    with pytest.raises(PregoError, match=message):
        table(tmp_path, text)


def test_numbers_may_be_the_names_of_steps(tmp_path):
    text = "start,end,step,operator,note\n0,5,1,Al,slow\n5,9,2,Al,fast\n"
    assert table(tmp_path, text) == [(0, 5, "1"), (5, 9, "2")]


def test_a_workbook_is_read_whatever_format_its_times_have(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on line 4"])
    sheet = book.create_sheet("labels")
    for row in [
        ["Step", "Label", "Start", "End"],
        [1, "fit wheel", 0.5, time(0, 0, 12, 250_000)],
        [],
        [2, "screw", timedelta(seconds=61), "1:15,5"],
    ]:
        sheet.append(row)
    book.save(path := tmp_path / "run.xlsx")
    assert spans(read_labels(path, tmp_path / "run.mp4", 80)) == STEPS
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(PregoError, match="'labels' and 'labels Copy' both hold labels"):
        read_labels(path, tmp_path / "run.mp4", 80)
    path.write_text("start,end,step")
    with pytest.raises(PregoError, match=r"not a readable \.xlsx workbook"):
        read_labels(path, tmp_path / "run.mp4", 80)


@pytest.mark.parametrize(
    "text",
    [
        "start,end,step,x,y,width,height\n0,5,a,0.25,0.5,0.125,0.5\n5,9,b,,,,\n",
        "Start;End;Step;Left;Top;W;H\n0;5;a;0,25;0,5;0,125;0,505\n5;9;b\n",
        "start,end,step,xmin,ymin,xmax,ymax\n0,5,a,0.25,0.5,0.375,1\n5,9,b,,,,\n",
        "start,end,step,x_center,y_center,w,h\n0,5,a,0.3125,0.75,0.125,0.5\n5,9,b,,,,\n",
        "x,y,width,height,start,end,step\n25%,50 %,12.5%,50%,0,5,a\n-,-,-,-,5,9,b\n",
        "start,end,step,x (%),y (%),width (%),height (%)\n0,5,a,25,50,12.5,50\n5,9,b,NA,NA,NA,NA\n",
    ],
)
def test_the_units_box_is_read_where_a_row_has_one(text):
    assert [each.box for each in read_table(Path("run.csv"), text)] == [Box(0.25, 0.5, 0.125, 0.5), None]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ("120,80,64,48", "looks like pixels"),
        ("0.8,0.1,0.4,0.2", "reaches outside the picture"),
        ("-0.2,0.1,0.4,0.2", "reaches outside the picture"),
        ("0.1,0.1,0,0.2", "has no area"),
        ("0.1,0.1,0.2,", "height is ''"),
    ],
)
def test_a_box_that_cannot_be_right_is_named_with_its_row(tmp_path, box, message):
    with pytest.raises(PregoError, match=rf"run\.csv:2: .*{message}"):
        table(tmp_path, f"start,end,step,x,y,width,height\n0,5,a,{box}\n")


@given(st.integers(0, 10_000_000), st.sampled_from(".,"))
def test_every_spelling_of_a_time_is_the_same_time(milliseconds, point):
    whole, fraction = divmod(milliseconds, 1000)
    clocks = (
        whole,
        f"{whole // 60}:{whole % 60:02}",
        f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}",
    )
    assert {seconds(f"{clock}{point}{fraction:03}") for clock in clocks} == {milliseconds / 1000}


@given(st.text('0123456789,;:."\n\t ae-', max_size=60))
def test_any_table_is_read_in_order_or_refused_with_its_row(rows):
    try:
        steps = tidy(read_table(Path("run.csv"), f"start,end,step\n{rows}"), 100)
    except PregoError as error:
        assert str(error).startswith("run.csv:")
    else:
        times = [time for step in steps for time in (step.start, step.end)]
        assert times == sorted(times)


def test_a_label_studio_project_export_gives_each_video_its_task():
    def region(step, start, end):
        return {"ranges": [{"start": start, "end": end}], "timelinelabels": [step]}

    videos = {"/data/upload/3/0a1b2c3d-run_1.mp4": region("a", 1, 30), "/my_run_1.mp4": region("b", 31, 60)}
    full = [
        {"data": {"video": video}, "annotations": [{"result": [{"value": value}]}]}
        for video, value in videos.items()
    ]
    brief = [{"video": video, "videoLabels": [value]} for video, value in videos.items()]
    for export in map(json.dumps, (full, brief)):
        assert spans(read_timeline(Path("p.json"), export, "run 1.mp4", 30)) == [(0, 1, "a")]
        assert spans(read_timeline(Path("p.json"), export, "my_run_1.mp4", 30)) == [(1, 2, "b")]
        with pytest.raises(PregoError, match=r"0 of its tasks are for other\.mp4"):
            read_timeline(Path("p.json"), export, "other.mp4", 30)


def test_label_studios_own_sample(data):
    segments = read_labels(data / "annotation-files/label-studio-timeline.json", Path("run.npy"), 1)
    assert spans(segments) == [(0, 0.4, "Car"), (0.16, 0.6, "croquet_ball")]
    with pytest.raises(PregoError, match=r"region 2: .* overlaps 'Car'"):
        tidy(segments, 1)


def test_one_label_for_each_frame(data):
    segments = read_labels(data / "annotation-files/frame-labels-coffee-1.txt", Path("run.mp4"), 917 / 15)
    assert spans(tidy(segments, 917 / 15)) == [
        (2.533, 13.267, "take_cup"),
        (13.267, 25.2, "pour_coffee"),
        (25.2, 51.667, "pour_milk"),
    ]


@pytest.mark.parametrize("pattern", ["via3-*.json", "via3-*.csv", "elan-story.eaf", "cvat-*", "boris-*"])
def test_other_tools_files_are_told_what_is_supported(data, pattern):
    [path] = (data / "annotation-files").glob(pattern)
    with pytest.raises(PregoError, match=r"not a supported label file.*CSV.*Label Studio"):
        read_labels(path, Path("run.npy"), 100)
