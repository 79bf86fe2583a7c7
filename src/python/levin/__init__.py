"""Fine-tunes, pretrains and runs text encoders.

>>> result = levin.finetune(train="tickets.csv", output="runs/tickets")
>>> levin.load("runs/tickets").predict(["My card has not come."])
"""

from levin._audit import audit
from levin._core import version as _version
from levin._distill import Distillation, MeasuredModel, distill
from levin._export import export
from levin._messages import Error, InputError, LevinWarning
from levin._model import Model, load
from levin._results import Entity, Estimate, Guess, Prediction, RankedText, Result, Suspect
from levin._training import evaluate, finetune, pretrain

__version__: str = _version()

__all__ = [
    "Distillation",
    "Entity",
    "Error",
    "Estimate",
    "Guess",
    "InputError",
    "LevinWarning",
    "MeasuredModel",
    "Model",
    "Prediction",
    "RankedText",
    "Result",
    "Suspect",
    "audit",
    "distill",
    "evaluate",
    "export",
    "finetune",
    "load",
    "pretrain",
]
