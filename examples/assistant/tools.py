"""The assistant's tools. They work in the current directory, which goldgate makes anew for each trial."""

import ast
import operator
import sqlite3
from contextlib import closing
from pathlib import Path

DATABASE = "shop.db"

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}


def calculator(expression: str) -> str:
    """Work out an arithmetic expression."""

    def evaluate(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.UnaryOp(op=ast.USub()):
                return -evaluate(node.operand)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
        raise ValueError("only numbers and + - * / are allowed")

    return f"{evaluate(ast.parse(expression.strip(), mode='eval').body):.12g}"


def file_read(path: str) -> str:
    """Read a text file."""
    return _inside(path).read_text(encoding="utf-8")


def file_write(path: str, text: str) -> str:
    """Write a text file."""
    _inside(path).write_text(text, encoding="utf-8")
    return f"Saved {path}"


def sql_query(query: str) -> str:
    """Run a read-only SQL query on the tables users(name, city) and orders(user, total)."""
    with closing(sqlite3.connect(DATABASE)) as database:
        database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY)
        return "\n".join(", ".join(map(str, row)) for row in database.execute(query))


def _inside(path: str) -> Path:
    if not Path(path).resolve().is_relative_to(Path.cwd()):
        raise PermissionError(f"{path} is outside the working directory")
    return Path(path)


TOOLS = {tool.__name__: tool for tool in (calculator, file_read, file_write, sql_query)}
