"""The schema. A change here needs a migration in `migrations/versions`. Times are seconds since 1970."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()

ALL_STATIONS = ""

events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("station", Text, nullable=False),
    Column("numbering", Integer, nullable=False),  # how often the station's `seq` had begun again
    Column("seq", BigInteger, nullable=False),
    Column("cycle", Text),
    Column("time", Double, nullable=False),
    Column("payload", Text, nullable=False),
    Index("events_of_cycle", "station", "cycle"),
)

stations = Table(
    "stations",
    metadata,
    Column("name", Text, primary_key=True),
    Column("coverage", JSON, nullable=False),
)

serials = Table(
    "serials",
    metadata,
    Column("serial", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("cycle", Text, primary_key=True),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("station", Text, nullable=False),
    Column("cycle", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("time", Double, nullable=False),
    Column("day", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("product", Text, nullable=False),
    Column("variant", Text),
    Column("serial", Text),
    Column("result", Text, nullable=False),
    Column("reason", Text),
    Column("bundle", Text),
    Column("replaces", Text),
    Column("seconds", Double),
    Column("first_pass", Boolean, nullable=False),
    Index("verdicts_of_cycle", "station", "cycle"),
    Index("verdicts_of_station", "station", "time"),
    Index("verdicts_replacing", "station", "replaces"),
    Index("verdicts_by_time", "time"),
)

# Alarms, `unverified` verdicts and sampled passes: all that comes up for review.
cases = Table(
    "cases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("station", Text, nullable=False),
    Column("cycle", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("time", Double, nullable=False),
    Column("mode", Text, nullable=False),
    Column("serial", Text),
    Column("step", Text),
    Column("message", Text),
    Column("mistake", Text),
    # These four come from the cycle's verdict, once there is one.
    Column("verdict", Text),
    Column("result", Text),
    Column("day", Text),
    Column("product", Text),
    Column("mark", Text, nullable=False),  # open, real or false
    Column("marked_by", Text),
    Column("marked_at", Double),
    Index("cases_of_cycle", "station", "cycle"),
    Index("cases_to_review", "mark", "kind", "time"),
    Index(
        "cases_in_results", "mode", "kind", "day", "station", "product", "step", "mark", "result", "verdict"
    ),
)

# Counts by day, kept up as the events come, so that results need not read those again.
tallies = Table(
    "tallies",
    metadata,
    Column("measure", Text, primary_key=True),
    Column("mode", Text, primary_key=True),
    Column("station", Text, primary_key=True),  # or ALL_STATIONS
    Column("day", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("total", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("who", Text, nullable=False),
    Column("station", Text, nullable=False),
    Column("cycle", Text),
    Column("command", Text, nullable=False),
    Column("mistake", Text),
    Column("reason", Text),
    Column("obeyed", Boolean),  # null if no answer came
    Index("actions_of_cycle", "station", "cycle"),
)

pictures = Table(
    "pictures",
    metadata,
    Column("name", Text, primary_key=True),
    Column("expires", Double, nullable=False),
    Index("pictures_by_expiry", "expires"),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("expires", Double, nullable=False),
)
