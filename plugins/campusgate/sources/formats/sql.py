"""The rows of a query, which `sources.databases` fetches, are mapped as a plain table's are."""

from dataclasses import replace

from campusgate.sources.formats import table

FORMAT = replace(table.FORMAT, title="A query on a database")
