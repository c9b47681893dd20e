"""An Airflow task that is retried only when trying again could help."""

import os
from datetime import datetime

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

import tablegate as tg


@task(retries=3)
def gate(ds: str | None = None) -> int | None:
    try:
        report = tg.Project.load(os.environ["TABLEGATE_PROJECT"]).run(today=str(ds))
        report.raise_for_outcome()
    # Bad data and a wrong project stay so. A `RunError`, such as a lost connection, is retried.
    except (tg.CheckFailed, tg.ProjectError) as failure:
        raise AirflowFailException(str(failure)) from failure
    return report.version


@dag(schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False)
def nightly() -> None:
    gate()


nightly_dag = nightly()
