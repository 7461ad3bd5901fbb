"""What is wrong with the data, and what a model really learnt."""

from copycar.doctor.finding import Finding, Severity
from copycar.doctor.inspection import Inspection, inspect

__all__ = ["Finding", "Inspection", "Severity", "inspect"]
