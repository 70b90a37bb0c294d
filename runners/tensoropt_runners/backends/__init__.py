"""One module for each backend. Importing it loads the backend, once, before any case is forked.

version() -> str                 the backend and its version, on one line
run(case: Case) -> list[Any]     the outputs in the model's order; the working folder is the case's own
warm_up() -> None                optional: work that every case would repeat, done before the first
"""
