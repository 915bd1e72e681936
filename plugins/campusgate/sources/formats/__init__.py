"""One module for each export format, named as specs name it. Each has two functions:

files(source) -> list[Path]    every file that `load` will read
load(source, intake) -> None   maps their rows onto the canonical tables
"""
