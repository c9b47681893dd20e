"""The project of `tablegate.yaml`, written in Python. It prints the rows of each table."""

import json
from pathlib import Path

import polars as pl

import tablegate as tg

__owner__ = "flights@example.com"
HERE = Path(__file__).parent


def read(name: str) -> pl.DataFrame:
    return pl.read_csv(
        HERE / "data" / name, null_values=["NA"], try_parse_dates=True, infer_schema_length=None
    )


airports = tg.Table(
    "airports",
    external={"path": "data/airports.csv", "null_values": ["NA"]},
    expect=[tg.PrimaryKeyNamed("faa")],
)

weather_rules = tg.DataQuality(
    table="weather",
    classifiers=[tg.IsBetween(["wind_speed"], min_val=0, max_val=150)],
    operators=[tg.Filter(tg.AnyFailed(none_is_ok=True), to_table="weather_rejected")],
)

flight_rules = tg.DataQuality(
    table="flights",
    classifiers=[
        tg.IsIn(["origin"], values=["EWR", "JFK", "LGA"], tags=["critical"]),
        tg.IsNotNull(["dep_time"], tags=["flown"]),
        tg.Matches(["tailnum"], pattern="^N[0-9]{1,5}[A-Z]{0,2}$", tags=["clean"]),
    ],
    operators=[
        tg.Fail(tg.AnyFailed(tags=["critical"]), threshold=tg.RowCountThreshold(1)),
        tg.Fail(tg.AnyFailed(tags=["flown"]), threshold=tg.PercentThreshold(20)),
        tg.Filter(tg.AnyFailed(tags=["flown"]), to_table="cancelled"),
        tg.Filter(
            tg.AnyFailed(tags=["clean"], none_is_ok=True),
            to_table="flights_rejected",
            include_quality_columns="criteria",
        ),
        tg.Summary(),
    ],
)


@tg.publisher(["weather", "flights"], on_tables=[weather_rules, flight_rules])
def fetch() -> tuple[pl.DataFrame, pl.DataFrame]:
    return read("weather.csv"), read("flights.csv.gz")


@tg.dataset(
    "flights",
    expect=[
        tg.PrimaryKeyNamed(["time_hour", "carrier", "flight"]),
        tg.EveryDaySince("time_hour", start_date="2013-02-01", end_date="2013-02-14"),
        tg.ForeignKey("dest", target_table="airports", target_column="faa", criticality="warning"),
    ],
)
class Flight:
    tailnum: str | None = tg.field().meta(tags=["PII"])


@tg.meta(owner="ml@example.com")
@tg.featureset("plane_features")
class PlaneFeatures:
    tailnum: str = tg.F(key=True, id=1)
    mean_delay: float = tg.F(id=2)
    windy_departures: int = tg.F(id=3)

    @tg.extractor()
    @staticmethod
    def delays() -> str:
        return "SELECT tailnum, avg(dep_delay) AS mean_delay FROM flights GROUP BY tailnum"

    @tg.extractor()
    @staticmethod
    def wind() -> str:
        return """
            SELECT tailnum, count(*) AS windy_departures
            FROM flights JOIN weather USING (origin, time_hour)
            WHERE wind_speed > 20 GROUP BY tailnum
        """


if __name__ == "__main__":
    objects = [airports, fetch, Flight, PlaneFeatures]
    report = tg.Project(objects, owner=__owner__, folder=HERE, time_zone="America/New_York").run()
    report.raise_for_outcome()
    print(json.dumps(report.row_counts))
