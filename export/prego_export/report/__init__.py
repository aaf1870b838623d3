"""The report that an engineer signs off."""

from prego_export.report.findings import Findings
from prego_export.report.page import write_report
from prego_export.report.trial import Trial

__all__ = ["Findings", "Trial", "write_report"]
