"""Ready answers to common questions. Each is a short model, and a command of the same name."""

from plainbayes.analyses.bidding import bid
from plainbayes.analyses.comparing import compare
from plainbayes.analyses.detecting import detect
from plainbayes.analyses.planning import plan
from plainbayes.analyses.pooling import pool
from plainbayes.analyses.regression import regress
from plainbayes.analyses.result import Result
from plainbayes.analyses.serial_numbers import serials
from plainbayes.analyses.unseen_species import species

__all__ = ["Result", "bid", "compare", "detect", "plan", "pool", "regress", "serials", "species"]
