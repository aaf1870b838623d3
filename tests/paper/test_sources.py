"""The benchmark readers, on small files in the authors' formats."""

import json
from dataclasses import replace

import pytest

from prego_edge.bundle.runfile import read_runs
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.paper.benchmark import ASSEMBLY, MINIROAD, OADTR, TRUE, read_benchmarks
from prego_export.paper.sources.importing import import_benchmarks
from tests.support.programs import export, refusal

CORRECT = "nusar-2021_action_both_9001-a21_9001_user_id_2021-02-01_100000"
FAULTY = "nusar-2021_action_both_9002-c02a_9002_user_id_2021-02-01_110000"
CORRECT_ROWS = "10,20,attach,dump bed,chassis,correct,\n20,30,attach,wheel,chassis,correct,\n"
FAULTY_ROWS = (
    "10,20,attach,base,chassis,correct,\n"
    "20,30,attach,base,cabin,correct,\n"
    "30,40,attach,roof,cabin,mistake,wrong order\n"
    "40,50,detach,roof,cabin,correction,\n"
    "50,60,detach,base,cabin,mistake,shouldn't have happened\n"
)
HEAD = "subject_id,str_GoPro_ts,end_GoPro_ts,str_GoPro_frame,end_GoPro_frame"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def assembly_files(faulty=FAULTY_ROWS):
    return {f"mistakes/annots/{CORRECT}.csv": CORRECT_ROWS, f"mistakes/annots/{FAULTY}.csv": faulty}


def tent_files(errors=((2, 900, 4, -1), (2, 150, 0, -1), (2, 420.0, 1, 2))):
    actions = [
        (2, -1, 7),
        (2, 100, 4),
        (2, 400, 2),
        (2, 200, 10),
        (2, 300, 10),
        (2, 900, 9),
        (8, 1, 4),
        (8, 9, 4),
    ]
    time = "00:00:04:29,00:00:05:17"
    return {
        "tent/Synchronised_action_label.txt": f"{HEAD},action_label\n"
        + "".join(f"{who},{time},{frame},{frame + 50},{action}\n" for who, frame, action in actions),
        "tent/Synchronised_error_label.txt": f"{HEAD},error_label_main,error_label_sub,action_label\n"
        + "".join(f"{who},{time},{frame},{frame + 9},{main},{sub},2\n" for who, frame, main, sub in errors),
    }


def paper_files(benchmark):
    """`benchmark` as the paper's repository keeps it."""
    toys = benchmark.name == ASSEMBLY
    classes, prompts, kinds = benchmark.steps[::-1], {}, {}
    for run in benchmark.train:
        *before, last = run.names
        block = f"Input Sequence:\n {', '.join(['-1', *before])}\nNext Symbol:\n {last}\n---\n"
        heading = f"Sequence type: {run.variant}\n" if toys else ""
        prompts.setdefault(run.procedure, {"alpha": ""})["alpha"] += heading + block
    truth = {run.run: run for run in benchmark.tests[TRUE]}
    for run in truth.values():
        kinds.setdefault(run.procedure, []).append(run.variant or "")
    files = {
        "data_info/video_list.json": {
            benchmark.name.upper(): {"class_index": classes, "test_session_set": []}
        },
        "utils/toys.json": kinds,
        f"{'assembly' if toys else 'epictents'}_context_prompt_train.json": prompts
        if toys
        else prompts["tent"],
    }
    for steps, name in ((MINIROAD, "miniROAD"), (OADTR, "OadTR")):
        files[f"predictions/output_{name}_{benchmark.name}.json"] = {
            ("nusar-2021_action_both_" if toys else "") + run.run: {
                "pred": [classes.index(step) for step in run.names],
                "gt": [classes.index(step) for step in truth[run.run].names],
            }
            for run in benchmark.tests[steps]
        }
    return files


def small_paper_files(**changes):
    return {
        "video_list.json": {"ASSEMBLY101-O": {"class_index": ["attach-roof", "attach-base"]}},
        "toys.json": {"dumper": ["a21"], "excavator": ["c02a"]},
        "output_miniROAD_Assembly101-O.json": {FAULTY: {"gt": [1, 0], "pred": [0, 1]}},
    } | {f"{name}.json": content for name, content in changes.items()}


def only(folder):
    ((benchmark, _),) = import_benchmarks(folder)
    return benchmark


def labels(run):
    return [(step.step, step.mistake) for step in run.steps]


def test_assembly101_is_split_by_mistakes_and_cut_at_the_first(tmp_path):
    benchmark = only(write(tmp_path, assembly_files()))
    (train,), (test,) = benchmark.train, benchmark.tests[TRUE]
    assert labels(train) == [("attach-dump_bed", None), ("attach-wheel", None)]
    assert labels(test) == [("attach-base", None), ("attach-roof", "wrong_order")]
    assert (train.variant, test.variant) == ("a21", "c02a")


@pytest.mark.parametrize(
    "saved",
    [
        "Toy c02a\n\nstart,end,verb,this,that,label,remark\n" + FAULTY_ROWS,
        FAULTY_ROWS.replace(",", ";").upper(),
        FAULTY_ROWS.replace(" ", "\N{NO-BREAK SPACE}").replace("0,", "0.0,"),
        "\ufeff" + FAULTY_ROWS.replace(",\n", "\r\n\r\n"),
    ],
)
def test_a_table_saved_another_way_reads_the_same(tmp_path, saved):
    clean = only(write(tmp_path / "clean", assembly_files()))
    assert only(write(tmp_path / "saved", assembly_files(saved))) == clean


def test_epic_tent_is_split_by_subject_and_cut_at_the_earliest_procedural_error(tmp_path):
    benchmark = only(write(tmp_path, tent_files()))
    (train,), (test,) = benchmark.train, benchmark.tests[TRUE]
    assert labels(train) == [("instruction", None)] * 2
    assert labels(test) == [("instruction", None), ("spread_tent", None), ("insert_support", "procedural")]


@pytest.mark.parametrize("which", [0, 1])
def test_the_papers_repository_gives_the_published_lists(tmp_path, data, which):
    def unlabelled(runs):
        return [(replace(run, steps=()), run.names, [bool(s.mistake) for s in run.steps]) for run in runs]

    published = read_benchmarks(data)[which]
    imported = only(write(tmp_path, paper_files(published)))
    for steps, runs in published.tests.items():
        assert unlabelled(imported.tests[steps]) == unlabelled(runs)
    assert [(run.procedure, run.variant, run.steps) for run in imported.train] == [
        (run.procedure, run.variant, run.steps) for run in published.train
    ]


def test_the_annotations_complete_the_papers_repository(tmp_path):
    download = write(tmp_path / "download", assembly_files() | tent_files() | small_paper_files())
    export("import-benchmark", download, "-o", tmp_path / "lists")
    assembly, tent = read_benchmarks(tmp_path / "lists")
    assert [run.procedure for run in assembly.train] == ["dumper"]
    assert labels(assembly.tests[MINIROAD][0]) == [("attach-roof", None), ("attach-base", "wrong_order")]
    assert list(tent.tests) == [TRUE]

    before = (tmp_path / "lists/assembly101-o/test.jsonl").read_text()
    other = write(tmp_path / "other", assembly_files())
    assert "test_miniroad.jsonl" in refusal(export, "import-benchmark", other, "-o", tmp_path / "lists")
    assert (tmp_path / "lists/assembly101-o/test.jsonl").read_text() == before


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "holds no benchmark; clone one of these"),
        (assembly_files(""), r"110000\.csv: has no rows"),
        (assembly_files("1,2,attach,base,chassis,correct,\n3,4,attach\n"), r"csv:2: expected the columns"),
        (assembly_files("1,2,attach,base,chassis,fine,\n"), r"csv:1: expected a verb"),
        (assembly_files(CORRECT_ROWS), "no test runs of Assembly101-O"),
        (assembly_files() | {f"copy/{FAULTY}.csv": CORRECT_ROWS}, "differs from"),
        (tent_files(errors=[(2, 150, 0, -1)]), "test subject 2 has no procedural error"),
        (tent_files(errors=[(2, 150, "order", -1)]), r"label\.txt:2: expected whole numbers"),
        ({"Synchronised_action_label.txt": ""}, r"has no Synchronised_error_label\.txt"),
        (small_paper_files(), "no training runs of Assembly101-O"),
        (small_paper_files(toys="{"), r"toys\.json: Invalid JSON"),
        (small_paper_files(toys={"car": ["a23"]}), "does not list toy c02a"),
        (small_paper_files(video_list={"ASSEMBLY101-O": {"class_index": ["one"]}}), "class 1 is not in"),
        (small_paper_files(assembly_context_prompt_train={"car": {"alpha": "hello"}}), "car: not a block"),
    ],
)
def test_a_bad_download_is_refused_with_its_cause(tmp_path, files, message):
    with pytest.raises(PregoError, match=message):
        import_benchmarks(write(tmp_path, files))


def test_captaincook_is_sorted_into_correct_faulty_and_other_runs(tmp_path):
    def recording(name, *steps, activity=5):
        annotations = [
            {
                "description": text,
                "start_time": at,
                "end_time": at + (at >= 0),
                "errors": [{"tag": tag}] if tag else [],
            }
            for text, at, tag in steps
        ]
        has_error = any(tag for *_, tag in steps)
        return {
            "recording_id": name,
            "activity_id": activity,
            "is_error": has_error,
            "step_annotations": annotations,
        }

    weigh, boil = "Weigh -Weigh the beans (0.8oz-0.12 oz)", "Boil-Boil water"
    recordings = [
        recording("5_1", (boil, 9.004, None), (weigh, 2, None)),
        recording("5_2", (weigh, -1, "Missing Step"), (boil, 2, "Order Error")),
        recording("5_3", (weigh, 1, "Measurement Error")),
        recording("4_1", (boil, 1, None), activity=4),
    ]
    write(tmp_path, {"in/annotation_json/error_annotations.json": recordings})
    export("import-benchmark", tmp_path / "in", "-o", tmp_path / "out")
    runs = {file.stem: read_runs(file) for file in (tmp_path / "out/captaincook4d").glob("*/*")}
    weigh, boil = "Weigh the beans (0.8oz-0.12 oz)", "Boil water"
    assert runs == {
        "correct": [Run("5_1", (RunStep(weigh, 2, 3), RunStep(boil, 9, 10)), "coffee")],
        "faulty": [Run("5_2", (RunStep(boil, 2, 3, "wrong_order"),), "coffee", missing=(weigh,))],
        "other": [Run("5_3", (RunStep(weigh, 1, 2),), "coffee")],
    }
