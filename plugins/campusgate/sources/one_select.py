"""Checks that a spec's query is one SELECT, by parsing it in the dialect of the database that will run it."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.tokens import Token, TokenType

from campusgate.errors import BadInput

# Where sqlglot's name for a dialect is not SQLAlchemy's.
DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
FOLDING = {"postgresql", "oracle", "snowflake"}  # which change the case of unquoted names
OPENINGS = {TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN}
WRITING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)
QUOTED = {TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}
# SQL Server needs no semicolon between statements. To it `SELECT 1 DELETE FROM t` is two, while sqlglot takes the
# second word for an alias. All of these are reserved there, so no SELECT has them unquoted.
SQL_SERVER_COMMANDS = re.compile(
    "ALTER|BACKUP|BEGIN|BREAK|CHECKPOINT|CLOSE|COMMIT|CONTINUE|CREATE|DBCC|DEALLOCATE|DECLARE|DELETE|DENY|DROP|EXEC"
    "|EXECUTE|GOTO|GRANT|INSERT|KILL|OPEN|OPENDATASOURCE|OPENQUERY|OPENROWSET|PRINT|RAISERROR|RECONFIGURE|RESTORE"
    "|RETURN|REVERT|REVOKE|ROLLBACK|SAVE|SET|SETUSER|SHUTDOWN|TRUNCATE|UPDATE|UPDATETEXT|WAITFOR|WHILE|WRITETEXT",
    re.IGNORECASE,
)
MYSQL_EXECUTABLE_COMMENT = re.compile(r"/\*M?!")
REFUSAL = "sources: query: write one SELECT statement"


def one_select(query: str, backend: str) -> str:
    """The query without its final semicolon. Raises `BadInput` unless it is one SELECT that neither writes nor locks.

    `backend` is SQLAlchemy's name for the database. The parser's own messages are withheld, since they quote the
    query, which may name a student.
    """
    return _parsed(query, backend)[0]


def tables_in(query: str, backend: str) -> list[tuple[str, str, str]]:
    """The database, schema and name of each table that the query reads, in the case in which the server keeps them."""
    statement = _parsed(query, backend)[1]
    sources = (source for scope in traverse_scope(statement) for source in scope.sources.values())
    tables = [source for source in sources if isinstance(source, exp.Table) and source.name]
    if backend in FOLDING:
        tables = [normalize_identifiers(table, dialect=DIALECTS.get(backend, backend)) for table in tables]
    return sorted({(table.catalog, table.db, table.name) for table in tables})


def _parsed(query: str, backend: str) -> tuple[str, exp.Query]:
    name = DIALECTS.get(backend, backend)
    dialect = (sqlglot.Dialect.get(name) or sqlglot.Dialect)()
    try:
        tokens = dialect.tokenize(query)
    except sqlglot.TokenError:
        raise BadInput(f"{REFUSAL}. A quotation or a comment in it is never closed.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        query = query[: tokens.pop().start]
    if not tokens or tokens[0].token_type not in OPENINGS or _has_second_statement(query, tokens, name):
        raise BadInput(f"{REFUSAL}.")
    try:
        (statement,) = dialect.parser().parse(tokens, query)
    except sqlglot.ParseError as error:
        place = "".join(f" at line {first['line']}, column {first['col']}" for first in error.errors[:1])
        raise BadInput(f"{REFUSAL}. It cannot be parsed{place}. If it is valid, put it in a view.") from None
    if not isinstance(statement, exp.Query) or statement.find(*WRITING):
        raise BadInput(f"{REFUSAL}, which neither writes nor locks.")
    return query.strip(), statement


def _has_second_statement(query: str, tokens: list[Token], dialect: str) -> bool:
    """Whether the server could find a statement in the query besides the one that the parser sees."""
    if dialect == "mysql" and MYSQL_EXECUTABLE_COMMENT.search(query):
        return True
    bare = [token for token in tokens if token.token_type not in QUOTED]
    if dialect == "tsql" and any(SQL_SERVER_COMMANDS.fullmatch(token.text) for token in bare):
        return True
    return any(token.token_type == TokenType.SEMICOLON for token in bare)
