"""Prometheus metrics."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from prego_console.console import Console
from prego_console.history.results import verdict_totals
from prego_console.history.review import waiting
from prego_console.web.rendering import TheConsole
from prego_console.web.stations import station_states

router = APIRouter()


@router.get("/metrics", response_class=Response)
def metrics(console: TheConsole) -> Response:
    return Response(generate_latest(_Collector(console)), media_type=CONTENT_TYPE_LATEST)


class _Collector(Collector):
    def __init__(self, console: Console) -> None:
        self._console = console

    def collect(self) -> Iterator[Metric]:
        console, states = self._console, station_states(self._console)
        for name, meaning, values in (
            ("online", "The station is heard.", [each.state != "offline" for each in states]),
            ("checking", "The station is judging frames.", [each.state == "checking" for each in states]),
            ("problems", "Parts of it that need attention.", [len(each.problems) for each in states]),
            ("missing_events", "Events still to be fetched.", [each.missing_events for each in states]),
        ):
            gauge = GaugeMetricFamily(f"prego_station_{name}", meaning, labels=["station"])
            for state, value in zip(states, values, strict=True):
                gauge.add_metric([state.name], value)
            yield gauge
        verdicts = CounterMetricFamily(
            "prego_verdicts", "Cycles judged.", labels=["station", "mode", "result"]
        )
        review = GaugeMetricFamily("prego_review_waiting", "Cases that wait for review.", labels=["kind"])
        with console.engine.connect() as connection:
            for station, mode, result, total in verdict_totals(connection):
                verdicts.add_metric([station, mode, result], int(total))
            for kind, count in ({"alarm": 0, "unverified": 0, "pass": 0} | waiting(connection)).items():
                review.add_metric([kind], count)
        yield from (verdicts, review)
        yield GaugeMetricFamily(
            "prego_console_faults", "Parts of the console that fail.", len(console.floor.faults)
        )
        yield CounterMetricFamily(
            "prego_unreadable_messages", "Messages that were skipped.", console.broker.unreadable
        )
