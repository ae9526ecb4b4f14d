"""Process-wide settings of the `qe` command and its workers: exit codes, logging, memory and threads."""

import atexit
import gc
import logging
import os
import warnings

EXIT_SUCCESS, EXIT_FAILURE, EXIT_QUALITY_GATE, EXIT_INTERRUPTED = 0, 1, 3, 130  # argparse uses 2


def configure_logging() -> None:
    """Write this project's INFO records and other libraries' errors to the current `sys.stderr`."""
    # On a Python newer than Beam's wheels, cron would mail this warning every night.
    warnings.filterwarnings("ignore", "This version of Apache Beam has not been sufficiently tested")
    logging.basicConfig(level=logging.ERROR)
    # Beam warns about unused connectors, and logs exceptions that the command reports itself.
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    for logger in map(logging.getLogger, ("qe_core", "qe_pipelines")):
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False


def configure_gc() -> None:
    """Collect less often: scanning the objects that Beam and Numba import takes a third of a short run."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def limit_threads() -> None:
    """Limit native thread pools to one thread, because worker processes already use every core."""
    import pyarrow
    from threadpoolctl import threadpool_limits

    for library in ("OMP", "OPENBLAS", "MKL"):  # for libraries not loaded yet, and for child processes
        os.environ[f"{library}_NUM_THREADS"] = "1"
    threadpool_limits(1)
    pyarrow.set_cpu_count(1)
