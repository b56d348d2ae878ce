import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import polars as pl
import psycopg
import pytest

import fixfirst
from benchmarks import postgres
from fixfirst import Loop, Rules, TableError, cli, read_table

ODD = 'a "b"; DROP TABLE loans; --%s?&.x'
LOANS = """
    CREATE TABLE loans (id bigint PRIMARY KEY, amount numeric(10, 2), state varchar(2), note text);
    INSERT INTO loans VALUES (3, 7.25, 'NY', ''), (1, -19.99, 'OR', NULL), (2, 5.5, 'NY', 'x');
    CREATE VIEW recent AS SELECT * FROM loans
"""
POSITIVE = '[[rule]]\ncheck = "amount > 0"\nrepair.amount = ["-amount"]'


@pytest.fixture(scope="module")
def server():
    if postgres.programs() is None and not os.environ.get("FIXFIRST_REQUIRE_POSTGRES"):
        pytest.skip("PostgreSQL is not installed: there is no initdb on the PATH or in /usr/lib/postgresql")
    with postgres.server() as url:
        yield url


@pytest.fixture
def pg(server):
    run(server, f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; {LOANS}")
    return server


@pytest.fixture
def lite(tmp_path):
    run(url := f"sqlite:///{tmp_path}/the bank #1.db", LOANS)
    return url


@pytest.fixture(params=["pg", "lite"])
def url(request):
    return request.getfixturevalue(request.param)


def run(url, script):
    """The rows of a SELECT, through the plain driver."""
    selects = script.startswith("SELECT")
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return (connection.execute if selects else connection.executescript)(script).fetchall()
    with psycopg.connect(url) as connection:
        cursor = connection.execute(script)
        return cursor.fetchall() if selects else None


def tables(url):
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return sorted(n for (n,) in run(url, query if "sqlite" in url else "SELECT relname FROM pg_stat_user_tables"))


def types(url, table):
    query = (
        f"SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0"
    )
    return [name for (name,) in run(url, f"{query} ORDER BY attnum")]


def loans(url, **options):
    return Loop(url, **{"read": {"table": "loans"}, "rules": Rules.parse(POSITIVE)} | options)


def test_the_cleaned_table_and_its_changes_go_to_new_tables(url, tmp_path):
    before = run(url, "SELECT * FROM loans")
    loans(url, dir=tmp_path / "work")
    loop = Loop.open(tmp_path / "work")
    loop.export(url, table="clean")
    loop.export_changes(url, table="changes")
    rows = [(id, float(amount), *rest) for id, amount, *rest in run(url, "SELECT * FROM clean")]
    assert rows == [(1, 19.99, "OR", None), (2, 5.5, "NY", "x"), (3, 7.25, "NY", "")]
    assert run(url, 'SELECT "row", "column", "old", "new" FROM changes') == [(0, "amount", "-19.99", "19.99")]
    assert run(url, "SELECT * FROM loans") == before


def test_a_query_may_be_typed_as_people_do(url):
    for end in ("", ";\n", " -- the last"):
        query = f"WITH l AS (SELECT * FROM loans) SELECT id, id FROM l WHERE state LIKE 'N%' ORDER BY 1{end}"
        assert read_table(url, query=query).to_dict(as_series=False) == {"id": [2, 3], "id_2": [2, 3]}
    with pytest.raises(TableError, match="no rows"):
        Loop(url, read={"query": "SELECT * FROM loans WHERE id < 0"})


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM loans RETURNING *",
        "SELECT 1; DELETE FROM loans",
        "WITH gone AS (DELETE FROM loans RETURNING *) SELECT * FROM gone",
        "SELECT 1) AS a; COMMIT; BEGIN READ WRITE; DELETE FROM loans; COMMIT; SELECT * FROM (SELECT 1",
    ],
)
def test_a_query_cannot_write(url, query):
    with pytest.raises(TableError, match="read-only"):
        read_table(url, query=query)
    assert run(url, "SELECT count(*) FROM loans") == [(3,)]


def test_a_function_in_a_query_cannot_write(pg):
    run(pg, "CREATE SEQUENCE counter")
    with pytest.raises(TableError, match="read-only transaction"):
        read_table(pg, query="SELECT nextval('counter')")


@pytest.mark.parametrize("read", [{"table": "loans"}, {"table": "recent"}, {"query": "SELECT amount FROM recent"}])
def test_a_table_is_replaced_only_if_asked_and_the_input_never(url, read):
    run(url, "CREATE TABLE clean (kept int); INSERT INTO clean VALUES (1)")
    loop = loans(url, read=read)
    with pytest.raises(TableError, match="already has a table 'clean'"):
        loop.export(url, table="clean")
    assert run(url, "SELECT * FROM clean") == [(1,)]
    loop.export(url, table="clean", replace=True)
    assert run(url, "SELECT count(*) FROM clean") == [(3,)]
    respelled = url.replace("postgresql:", "postgres:"), "LOANS" if "sqlite" in url else "public.loans"
    with pytest.raises(TableError, match="is the input"):
        loop.export(respelled[0], table=respelled[1], replace=True)


def test_no_result_lands_in_the_saved_work_or_on_the_database_file(lite, tmp_path):
    loop = loans(lite, dir=tmp_path / "work")
    (journal,) = (path for path in (tmp_path / "work").glob("journal*") if "-" not in path.name)
    with pytest.raises(fixfirst.WorkError, match="saved work"):
        loop.export(f"sqlite:///{journal}", table="clean")
    with pytest.raises(TableError, match="never written to"):
        loop.protect(lite.removeprefix("sqlite:///"))


def test_any_name_and_any_text_survive(url):
    texts = ["", None, "\\.", "\\N", "NULL", 'a,"b"\r\nc', " é😀 ", "\ufeffx", None]
    for frame in (pl.DataFrame({ODD: texts}), pl.DataFrame({ODD: texts, "select\n2": range(9)})):
        Loop(frame).export(url, table=ODD, replace=True)
        assert read_table(url, table=ODD).equals(frame)
    assert tables(url) == [ODD, "loans"]


def test_postgres_types_survive(pg, tmp_path):
    cells = {
        "bigint": ["9223372036854775807", "-9007199254740993"],
        "numeric(30,10)": ["12345678901234567890.0123456789", "0.1"],
        "numeric": ["1.50", "123456789012345678901234567890123456789012345.6"],
        "numeric(4,0)": ["12", "-3"],
        "real": ["0.1", "NaN"],
        "double precision": ["0.30000000000000004", "-Infinity"],
        "timestamp with time zone": ["2024-03-31 01:30:00.123456+05:30", "1999-12-31 23:59:59-08"],
        "timestamp(3) without time zone": ["2024-02-29 12:00:00.5", "1000-01-01"],
        "timestamp without time zone": ["0044-03-15 12:00 BC", "infinity"],
        "date": ["2024-02-29", "infinity"],
        "time without time zone": ["12:00:00.25", "00:00"],
        "interval": ["1 mon -2 days 03:00", "0"],
        "boolean": ["t", "f"],
        "bytea": ["\\x00ff", "\\x"],
        "character(3)": ["a", ""],
        "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"] * 2,
        "jsonb": ['{"a": [1, null]}', "null"],
        "integer[]": ["{1,NULL}", "{}"],
        '"Mood"': ["sad", "glad"],
    }
    rows = [", ".join(f"'{pair[at]}'" for pair in cells.values()) for at in (0, 1)]
    columns = ", ".join(f"c{at} {name}" for at, name in enumerate(cells))
    run(pg, f"""CREATE TYPE "Mood" AS ENUM ('sad', 'glad'); CREATE TABLE t ({columns})""")
    run(pg, f"INSERT INTO t VALUES ({rows[0]}), ({rows[1]}); INSERT INTO t DEFAULT VALUES")
    unusual = f"{pg}?options=-c%20TimeZone%3DAsia/Kolkata%20-c%20DateStyle%3DGerman%20-c%20extra_float_digits%3D0"
    frame = Loop(unusual, read={"table": "t"}, dir=tmp_path / "work").cleaned()
    assert frame.dtypes[:4] == [pl.Int64, pl.Decimal(30, 10), pl.String, pl.Decimal(4, 0)]
    assert frame["c6"].dt.hour().to_list() == [1, 13, None]
    Loop.open(tmp_path / "work").export(pg, table="copy")
    assert types(pg, "copy") == list(cells)
    assert run(pg, "SELECT copy::text FROM copy") == run(pg, "SELECT t::text FROM t")


def test_a_frame_gets_the_types_of_its_dtypes(pg):
    row = [
        2**62,
        Decimal("1.50"),
        True,
        date(2024, 2, 29),
        datetime(2024, 1, 1, tzinfo=UTC),
        -timedelta(1, 1),
        b"\0",
        [1],
    ]
    Loop(pl.DataFrame([row], orient="row")).export(pg, table="t")
    assert run(pg, "SELECT * FROM t") == [tuple(row)]


def test_a_repair_that_does_not_fit_widens_its_column_alone(pg):
    text = """[[map]]\ncolumn = "state"\nvalues.OR = "Oregon"\n[[map]]\ncolumn = "amount"\nvalues."7.25" = "7.255" """
    with pytest.warns(UserWarning, match="'state' is written as text"):
        loans(pg, rules=Rules.parse(text)).export(pg, table="clean")
    assert types(pg, "clean") == ["bigint", "numeric", "text", "text"]
    assert run(pg, "SELECT max(amount), max(state) FROM clean") == [(Decimal("7.255"), "Oregon")]


def test_sqlite_cells_keep_their_own_types(lite):
    run(lite, "CREATE TABLE t (a INTEGER, b NUMERIC, c TEXT, d BLOB, e REAL)")
    run(lite, "INSERT INTO t VALUES (9007199254740993, 1, '007', x'00', 0.1 + 0.2), ('n/a', 2.5, '', NULL, 1e300)")
    Loop(lite, read={"table": "t"}).export(lite, table="copy")
    assert repr(run(lite, "SELECT * FROM copy")) == repr(run(lite, "SELECT * FROM t"))
    Loop(pl.DataFrame({"a": [Decimal("12345678901234567.89")]})).export(lite, table="long")
    assert run(lite, "SELECT * FROM long") == [("12345678901234567.89",)]


def test_mistakes_are_named(url, tmp_path):
    for options, message in (
        ({"table": "laons"}, "no table 'laons'. It has .*loans"),
        ({}, "Say what to read"),
        ({"query": "SELECT nothing_ FROM loans"}, "nothing_"),
        ({"table": "loans", "delimiter": ";"}, "for reading a file"),
    ):
        with pytest.raises(TableError, match=message):
            Loop(url, read=options)
    with pytest.raises(fixfirst.WorkError, match="not in a database"):
        loans(url, dir=url)
    with pytest.raises(TableError, match="Name the table"):
        loans(url).export(url)
    with pytest.raises(TableError, match="is a file"):
        loans(url).export(tmp_path / "clean.csv", table="clean")
    with pytest.raises(TableError, match="no database at"):
        read_table(f"sqlite:///{tmp_path}/absent.db", table="loans")
    assert not (tmp_path / "absent.db").exists()


def test_a_name_too_long_for_postgres_is_refused(pg):
    with pytest.raises(TableError, match="63 bytes"):
        loans(pg).export(pg, table="x" * 64)


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2?#", "hun ter2", "12/hunter2", "hun%40ter2%zz"])
def test_an_unreachable_server_is_named_without_the_password(password, capsys, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/bank"
        url = f"postgresql://ann:{password}@{place}"
        with pytest.raises(TableError, match=f"Cannot connect to postgresql://ann@{place}: .*refused.*server runs"):
            read_table(url, table="loans")
        assert cli.main(["start", url, "--table", "loans", "--dir", str(tmp_path / "work")]) == 2
        assert cli.main(["status", url]) == 2
        assert cli.main(["rules", "suggest", url.replace("postgresql", "mysql")]) == 2
        with pytest.raises(SystemExit):
            cli.main(["status", "work", url])
    assert "ter2" not in "".join(capsys.readouterr())


def test_a_wrong_password_is_named(pg):
    with pytest.raises(TableError, match="password authentication failed") as caught:
        read_table(pg.replace(urlsplit(pg).password, "hunter2"), table="loans")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("as_parameter", [False, True])
def test_the_commands_keep_the_password_to_themselves(pg, as_parameter, tmp_path, monkeypatch, capsys):
    password = urlsplit(pg).password
    url = f"{pg.replace(f':{password}', '')}?password={password}" if as_parameter else pg
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.toml").write_text(POSITIVE)
    export = ["export", "loans.fixfirst", "-o", url, "--table", "clean", "--changes-table", "changes"]
    for arguments, code in (
        (["start", url, "--table", "loans", "--rules", "rules.toml"], 0),
        (["start", url, "--table", "loans", "--rules", "rules.toml", "--json"], 0),
        ([*export, "--report", "report.html"], 0),
        (export, 2),
        ([*export, "--replace", "--json"], 0),
        (
            [
                "apply",
                "loans.fixfirst",
                url,
                "--table",
                "recent",
                "-o",
                url,
                "--out-table",
                "next",
                "--report",
                "n.html",
            ],
            0,
        ),
        (["apply", "loans.fixfirst", url, "--table", "clean", "-o", url, "--out-table", "loans", "--replace"], 2),
        (["rules", "check", url, "--table", "loans", "-o", url, "--out-table", "failing"], 1),
        (["rules", "repair", url, "--query", "SELECT * FROM loans", "-o", url, "--out-table", "repaired"], 0),
    ):
        assert cli.main(arguments) == code, arguments
    assert tables(pg) == ["changes", "clean", "failing", "loans", "next", "repaired"]
    assert password not in "".join(capsys.readouterr())
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


STALLING = """
import pathlib, sys, time
import polars as pl
from fixfirst.tables import database
from fixfirst.tables.layout import Layout

def frames():
    yield pl.DataFrame({"n": range(300_000), "text": "x" * 20})
    pathlib.Path(sys.argv[2]).touch()
    time.sleep(60)

database.write(frames, sys.argv[1], Layout())
"""


@pytest.mark.parametrize("table", ["new", "old"])
def test_a_killed_export_leaves_no_half_table(url, table, tmp_path):
    run(url, "CREATE TABLE old (kept int); INSERT INTO old VALUES (1)")
    halfway = tmp_path / "halfway"
    with subprocess.Popen([sys.executable, "-c", STALLING, f"{url}?table={table}&replace=true", halfway]) as process:
        while not halfway.exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    assert halfway.exists()
    if url.startswith("sqlite"):
        with pytest.raises(TableError, match="cut short"):
            read_table(url, table="old")
    assert tables(url) == ["loans", "old"]
    assert read_table(url, table="old").rows() == [(1,)]
