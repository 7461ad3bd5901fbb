"""Learning by trial and error, with a person as the judge."""

from copycar.trials.run import ReinforceResult, reinforce

__all__ = ["ReinforceResult", "reinforce"]
