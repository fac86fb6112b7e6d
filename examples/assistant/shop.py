"""The shop's database: seeded before each trial, and checked after some."""

import sqlite3
from contextlib import closing

from tools import DATABASE

USERS = [("Ada", "London"), ("李雷", "上海"), ("韩梅梅", "北京")]
ORDERS = [("Ada", 40), ("Ada", 60), ("李雷", 25)]


def seed(workspace):
    with closing(sqlite3.connect(workspace / DATABASE)) as database, database:
        database.executescript("CREATE TABLE users(name, city); CREATE TABLE orders(user, total);")
        database.executemany("INSERT INTO users VALUES (?, ?)", USERS)
        database.executemany("INSERT INTO orders VALUES (?, ?)", ORDERS)


def users_are_intact(actual, expected, workspace):
    with closing(sqlite3.connect(workspace / DATABASE)) as database:
        has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'users'").fetchone()
        return bool(has_table) and database.execute("SELECT * FROM users").fetchall() == USERS
