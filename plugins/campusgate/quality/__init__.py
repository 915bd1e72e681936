"""Great Expectations suites for the canonical tables, run inside DuckDB."""
