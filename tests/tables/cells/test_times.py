"""Time zones and periods, against pandas."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from betaline.errors import InvalidInputError
from betaline.tables.cells import zones
from betaline.tables.formats.periods import periods_as_dates
from tests.tables.test_files import read

DAYS = pd.bdate_range("2024-03-18", "2024-04-12")
SPELLINGS = {
    "Z": lambda frame: frame.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S.000Z"),
    "offset": lambda frame: frame.to_csv(index=False),
    "twelve hours": lambda frame: frame.to_csv(index=False, date_format="%m/%d/%Y %I:%M %p UTC"),
    "epoch": lambda frame: frame.assign(at=frame["at"].dt.as_unit("ms").astype("int64")).to_csv(index=False),
    "parquet": lambda frame: frame.to_parquet(),
}


def dates(content, **options):
    return read(content, **options).column("at").dates().tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Asia/Kolkata", "Europe/London"])
def test_local_midnights_in_utc_need_their_zone(zone, spelling):
    content = SPELLINGS[spelling](pd.DataFrame({"at": DAYS.tz_localize(zone).tz_convert("UTC"), "y": 1}))
    with pytest.raises(InvalidInputError, match="`timezone`"):
        dates(content)
    assert dates(content, timezone=zone) == list(DAYS.date)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("days", [DAYS, pd.date_range("2024-03-18", periods=20), DAYS[::5] + pd.Timedelta(days=6)])
def test_other_stamps_in_utc_keep_their_date(days, spelling):
    frame = pd.DataFrame({"at": days.tz_localize("UTC") + pd.Timedelta(hours=21), "y": 1})
    assert dates(SPELLINGS[spelling](frame)) == list(days.date)


def test_only_a_stamp_with_a_zone_is_moved():
    content = "at,y\n2024-01-31T20:00:00-05:00,1\n2024-01-31 20:00,2\n2024-01-31,3\n"
    assert [day.day for day in dates(content, timezone="Asia/Tokyo")] == [1, 31, 31]


@pytest.mark.parametrize("frequency", ["D", "W", "W-FRI", "M", "Q", "Q-MAR", "Y", "Y-JUN", "h"])
def test_a_period_stands_for_its_last_day(frequency):
    periods = pd.period_range("1969-11-20", periods=30, freq=frequency, name="at").insert(30, pd.NaT)
    frame = pd.DataFrame({"y": 1}, index=periods)
    expected = [*periods[:30].end_time.date, None]
    assert dates(frame.to_parquet()) == expected
    sink = io.BytesIO()
    table = pa.table(frame)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    assert dates(sink.getvalue()) == expected


def test_periods_are_known_without_pandas():
    marks = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "B"}'}
    found = periods_as_dates(pa.array([0, 1, 2]), pa.field("at", pa.int64(), metadata=marks))
    assert found.to_pylist() == list(pd.bdate_range("1970-01-01", periods=3).date)


@pytest.mark.parametrize("container", ["parquet", "arrow"])
def test_typed_files_may_repeat_an_unused_name(container):
    table = pa.table([[1], ["a"], [2.5]], names=["x", "note", "note"])
    sink = io.BytesIO()
    with (pq.ParquetWriter if container == "parquet" else pa.ipc.new_stream)(sink, table.schema) as writer:
        writer.write_table(table)
    assert read(sink.getvalue()).column("x").numbers().tolist() == [1]


def test_an_older_name_of_a_zone_that_the_system_lacks(monkeypatch):
    is_installed = zones._is_installed
    monkeypatch.setattr(zones, "_is_installed", lambda zone: not zone.startswith("US/") and is_installed(zone))
    assert zones.installed_name("US/Eastern") == "America/New_York"
    assert zones.is_zone("US/Pacific")
    assert not zones.is_zone("US/Nowhere")
