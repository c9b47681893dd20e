"""A data quality gate: it judges every row, checks each table, and publishes all tables or none.

import tablegate as tg

result = tg.gate(orders, classifiers=[tg.IsBetween(["amount"], min_val=0, max_val=10_000)])
result.kept, result.rejected
"""

from tablegate import rules
from tablegate._classes import F, dataset, extractor, featureset, field
from tablegate._classifiers import classifier
from tablegate._errors import CheckFailed, Error, ProjectError, RunError
from tablegate._frames import Rows
from tablegate._functions import publisher, stream_publisher, subscriber, transformer
from tablegate._gate import Gate, GateResult, gate
from tablegate._native import __version__
from tablegate._objects import DataQuality, Subscriber, Table, meta
from tablegate._project import Options, Project
from tablegate._report import (
    Anomaly,
    Delivery,
    ExpectationResult,
    Failure,
    Report,
    RunWarning,
    TableReport,
    VerdictReport,
)
from tablegate._values import (
    Classifier,
    Criteria,
    Expectation,
    Operator,
    PercentThreshold,
    RowCountThreshold,
    Scale,
    Threshold,
)
from tablegate.rules import *

__all__ = [
    "Anomaly",
    "CheckFailed",
    "Classifier",
    "Criteria",
    "DataQuality",
    "Delivery",
    "Error",
    "Expectation",
    "ExpectationResult",
    "F",
    "Failure",
    "Gate",
    "GateResult",
    "Operator",
    "Options",
    "PercentThreshold",
    "Project",
    "ProjectError",
    "Report",
    "RowCountThreshold",
    "Rows",
    "RunError",
    "RunWarning",
    "Scale",
    "Subscriber",
    "Table",
    "TableReport",
    "Threshold",
    "VerdictReport",
    "__version__",
    "classifier",
    "dataset",
    "extractor",
    "featureset",
    "field",
    "gate",
    "meta",
    "publisher",
    "stream_publisher",
    "subscriber",
    "transformer",
]
__all__ += rules.__all__
