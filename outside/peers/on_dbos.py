"""Ten recorded steps that do nothing, on DBOS with SQLite. Takes the port to serve on."""

import sys

import front
from dbos import DBOS

DBOS(config={"name": "ten", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "WARNING"})


@DBOS.step()
def nothing(step: int) -> int:
    return step


@DBOS.workflow()
def ten() -> str:
    for step in range(10):
        nothing(step)
    return "done"


DBOS.launch()
front.serve(int(sys.argv[1]), ten)
