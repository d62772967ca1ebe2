"""The `betaline` command in a process that is forked with its imports done, which saves over a second each time."""

import multiprocessing
import os

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("alembic.command", "alembic.config", "jinja2", "joblib", "pandas", "pyarrow.parquet", "uvicorn", "pytest"),
        *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg", "matplotlib.figure"),
        *("scipy.linalg", "scipy.optimize", "scipy.special", "scipy.stats", "betaline.api.app", "betaline.cli"),
    ]
)


class Forked:
    """It is used as a `subprocess.Popen` is. `stdout` and `stderr` are the paths of files to append to."""

    def __init__(self, arguments, environment, stdout, stderr):
        process = _context.Process(target=_run, args=(arguments, environment, stdout, stderr), daemon=True)
        process.start()
        self._process, self.pid, self.terminate, self.kill = process, process.pid, process.terminate, process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds):
        self._process.join(seconds)
        assert self.poll() is not None, "the command did not end"
        return self.poll()


def _run(arguments, environment, *outputs):
    from betaline.cli import main

    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    main(arguments, prog_name="betaline")
