"""Claims about learning to drive, tested: a study is a short declaration, and one runner runs them all."""

from copycar.studies.declaration import Arm, Laps, Study
from copycar.studies.runner import Outcome, run_studies

__all__ = ["Arm", "Laps", "Outcome", "Study", "run_studies"]
