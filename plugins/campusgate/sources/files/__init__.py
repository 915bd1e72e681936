"""The parts of the reader: archives, text, the layout of a table, numbers, workbooks and JSON."""
