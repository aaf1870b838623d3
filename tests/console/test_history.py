"""What is stored and counted, on SQLite and on PostgreSQL."""

import base64
import random
import time
from datetime import datetime, timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sqlalchemy import func, select, text

from prego_console.history import review, tables
from prego_console.history.coverage import Coverage
from prego_console.history.database import open_database
from prego_console.history.logins import Logins
from prego_console.history.pictures import PictureStore
from prego_console.history.readiness import rate
from prego_console.history.recorder import Recorder
from prego_console.history.results import Selection, products, results, selected_rows, verdict_totals
from prego_console.history.units import serials_from, unit_by_cycle, unit_by_serial
from prego_edge.errors import PregoError
from prego_edge.transport.pictures import Picture
from tests.support.console_fixtures import Line, store


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request, tmp_path):
    url = request.getfixturevalue("postgresql")() if request.param == "postgresql" else None
    engine = open_database(tmp_path, url)
    yield engine
    engine.dispose()


def figures(engine, **selection):
    with engine.connect() as connection:
        return results(connection, Selection(**selection), 0.05)


def record(engine, folder, serial):
    with engine.connect() as connection:
        return unit_by_serial(connection, PictureStore(engine, folder), serial)


def mark(engine, kind, marks):
    with engine.begin() as connection:
        for case in review.listed(connection, kind, "open"):
            if case.serial in marks:
                assert review.set_mark(connection, case.id, marks[case.serial], "kim")


def test_the_migrations_give_the_schema_and_a_newer_one_is_refused(engine, tmp_path):
    with engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        connection.execute(text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(PregoError, match="newer PREGO"):
        open_database(tmp_path, None if engine.name == "sqlite" else str(engine.url))


@pytest.mark.parametrize("seed", range(2))
def test_repeats_order_and_restarts_change_nothing(engine, tmp_path, seed):
    line, chance = Line(), random.Random(seed)
    sent = [*line.unit("A"), *(failed := line.unit("B", "fail", alarm="wheel"))]
    sent += line.unit("B", replaces=failed[0]["cycle"]) + line.unit("C", alarm="wheel")
    sent += line.unit("D", "unverified") + line.unit("E", procedure="crane")
    heard = sent + chance.choices(sent, k=40)
    chance.shuffle(heard)
    for start in range(0, len(heard), 7):
        store(Recorder(engine), heard[start : start + 7])

    assert Recorder(engine).coverage == {"st1": Coverage(newest=len(sent))}
    assert [each.result for each in record(engine, tmp_path, "B").attempts] == ["fail", "pass"]
    found = figures(engine)
    assert found.verdicts == {"pass": 4, "fail": 1, "unverified": 1}
    assert (found.first_pass_yield.count, found.first_pass_yield.of) == (2, 4)
    assert found.alarms == {"wheel": {"open": 2}}
    assert found.step_times["step-1"].median == pytest.approx(8, rel=0.05)
    assert found.cycle_time.median == pytest.approx(12, rel=0.05)
    assert figures(engine, product="crane", station="st1").verdicts == {"pass": 1}
    assert not figures(engine, station="st2").verdicts and not figures(engine, mode="shadow").verdicts
    with engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.events)) == len(sent)
        assert products(connection) == ["cart", "crane"]
        assert ("st1", "live", "pass", 4) in verdict_totals(connection)
        assert len(list(selected_rows(connection, tables.verdicts, Selection()))) == 6


@pytest.mark.parametrize("is_fail_first", [False, True])
def test_a_pass_that_is_taken_back_is_no_first_pass(engine, is_fail_first):
    line = Line()
    passed = line.unit("A")
    failed = line.unit("A", "fail", alarm="wheel", replaces=passed[0]["cycle"])
    store(Recorder(engine), failed + passed if is_fail_first else passed + failed)
    assert list(figures(engine).first_attempts.values()) == [{"fail": 1}]


def test_the_latest_verdict_stands_whatever_the_clock_says_or_the_station_forgot(engine, tmp_path):
    line, recorder, serial = Line(), Recorder(engine), "Ü/1\0"
    store(recorder, line.unit(serial, "unverified"))
    line.time = datetime.now(timezone.utc) - timedelta(hours=1)
    store(recorder, line.unit(serial))
    stored = "Ü/1\N{REPLACEMENT CHARACTER}"
    assert record(engine, tmp_path, stored).result == "pass"
    wiped = [each | {"cycle": "anew"} for each in Line().unit(serial, "fail", alarm="wheel")]
    store(recorder, wiped)
    assert record(engine, tmp_path, stored).result == "fail"
    with engine.connect() as connection:
        assert serials_from(connection, "Ü", 5) == [stored]


def test_each_play_of_a_video_is_an_attempt_of_its_own(engine, tmp_path):
    line = Line()
    plays = [line.unit(None), *(line.unit(None, "fail", alarm="wheel") for _ in range(2))]
    store(Recorder(engine), [each | {"cycle": "build"} for play in plays for each in play[1:]])
    with engine.connect() as connection:
        attempts = unit_by_cycle(connection, PictureStore(engine, tmp_path), "st1", "build").attempts
        assert review.steps_before(connection, attempts[-1].alarms[0].id) == ["step-0", "step-1"]
    assert [(each.result, len(each.steps), len(each.alarms)) for each in attempts] == [
        ("pass", 2, 0),
        *[("fail", 2, 1)] * 2,
    ]


def test_a_trial_is_ready_once_it_has_shown_enough(engine):
    line, recorder = Line(mode="shadow"), Recorder(engine, sample=1)
    store(recorder, line.unit("real", "fail", alarm="wheel") + line.unit("false", "fail", alarm="lid"))
    store(recorder, line.unit("good"))
    assert "review 2 alarms" in figures(engine, mode="shadow").trial.lacking
    mark(engine, "alarm", {"real": "real", "false": "false"})
    mark(engine, "pass", {"good": "false"})
    store(recorder, [each for number in range(20) for each in line.unit(f"first-{number}")])
    assert figures(engine, mode="shadow").trial.lacking == [
        "build 88 more correct units without a false alarm"
    ]
    store(recorder, [each for number in range(87) for each in line.unit(f"then-{number}")])
    assert figures(engine, mode="shadow").trial.lacking == ["build 1 more correct unit without a false alarm"]
    store(recorder, line.unit("last"))
    assert figures(engine, mode="shadow").trial.lacking == []
    mark(engine, "pass", {"last": "real"})
    assert "1 faulty unit passed" in figures(engine, mode="shadow").trial.lacking[0]


def test_a_picture_is_deleted_when_its_time_is_up(engine, tmp_path):
    pictures = PictureStore(engine, tmp_path)
    for subject, days in (("../old", 1e-9), ("new", 1)):
        pictures.add(
            Picture(station="st1", kind="step", subject=subject, keep_days=days, data=base64.b64encode(b"x"))
        )
    time.sleep(0.01)
    pictures.delete_expired()
    assert pictures.url("st1", "step", "new") and not pictures.url("st1", "step", "../old")
    assert len(list(tmp_path.rglob("*.jpg"))) == 1


def test_a_new_password_ends_a_users_sessions(engine):
    logins = Logins(engine)
    logins.add("kim", "operator", "first password")
    assert not logins.by_password("kim", "wrong") and not logins.by_password("nobody\0", "first password")
    token = logins.begin_session(logins.by_password("kim", "first password"))
    assert logins.by_session(token) == ("kim", "operator")
    logins.add("kim", "engineer", "second password")
    assert logins.by_session(token) is None


@given(st.lists(st.integers(1, 40)))
def test_coverage_knows_what_is_missing(numbers):
    coverage, seen = Coverage(), set()
    for seq in numbers:
        coverage = coverage.with_event(seq, is_new=seq not in seen)
        seen.add(seq)
    missing = [seq for first, last in coverage.missing for seq in range(first, last + 1)]
    assert missing == sorted(set(range(1, max(seen, default=0))) - seen)


@pytest.mark.parametrize(("count", "of"), [(0, 10), (3, 80), (7, 7)])
def test_the_interval_is_wilsons(count, of):
    ours = rate(count, of)
    assert (ours.low, ours.high) == pytest.approx(
        binomtest(count, of).proportion_ci(method="wilson"), abs=1e-4
    )
