"""The rows of a query, which `sources.databases` fetches, are mapped as a plain table's are."""

from campusgate.sources.formats import Format, table

FORMAT = Format("A query on a database", table.read, immutable=True)
