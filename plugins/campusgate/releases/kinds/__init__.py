"""One module for each kind of release, named as specs name it, with one function: build(case: Case) -> Draft."""
