"""The report that an engineer signs off."""

from prego_export.report.findings import Findings, reliable_motions
from prego_export.report.page import write_report
from prego_export.report.trial import Trial, TriedUnit

__all__ = ["Findings", "Trial", "TriedUnit", "reliable_motions", "write_report"]
