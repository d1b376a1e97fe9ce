"""Queries that are compiled to SQL once. Compiling them anew took two fifths of the CPU of a judgment.

This overrides three methods that Django does not document, so keep it for what runs with every judgment.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cache, wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, QuerySet

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")


class _Argument(Expression):
    """Stands for an argument while the query is compiled."""

    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def compiled(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Turn a function that builds a query into one that returns its rows.

    `build` gets stand-ins for its arguments, so it may do nothing with them but filter by them. Pass them by
    position: numbers, texts or times, and never None.
    """

    @cache
    def prepare(vendor: str) -> tuple[Any, Any, str, tuple[Any, ...]]:
        """Compile for one kind of database. On PostgreSQL too, an archive is unpacked in SQLite."""
        queryset = build(*map(_Argument, range(len(signature(build).parameters))))  # type: ignore[call-arg,arg-type]
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        compiler.get_converters = lambda _: converters
        return queryset, compiler, sql, parameters

    @wraps(build)
    def rows(*arguments: Any) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        template, shared, sql, parameters = prepare(connection.vendor)
        queryset, compiler = template.all(), copy(shared)
        values = [
            connection.ops.adapt_unknown_value(arguments[each.position])
            if isinstance(each, _Argument)
            else each
            for each in parameters
        ]
        compiler.connection = connection  # each thread has its own
        compiler.as_sql = lambda: (sql, values)
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)

    return rows  # type: ignore[return-value]
