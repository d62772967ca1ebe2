"""How the tests are spread over several workers."""

from xdist.scheduler import LoadFileScheduling

PAGES = "tests/docs/test_examples.py::test_the_examples_run"


class Scheduling(LoadFileScheduling):
    """A file's tests stay on one worker, since they share fixtures. Each page of the manual is a unit of its own.

    Units with the most tests go first, so the pages come last and fill whichever worker is free.
    """

    def _split_scope(self, nodeid):
        return nodeid if nodeid.startswith(PAGES) else super()._split_scope(nodeid)
