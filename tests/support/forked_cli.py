"""A fork server imports this module once, so that its `qe` processes start without loading anything."""

import sys
from functools import cache

import qe_core
import qe_pipelines.batch.pipeline
import qe_pipelines.cli.commands.score  # noqa: F401
from tests.support.cli import make_posts, run_cli

_load_starter = cache(lambda load=qe_core.load: load("starter"))
_load_starter().score(make_posts(20))


def run_with_starter(*args):
    qe_core.load = lambda *args, **options: _load_starter()
    sys.exit(run_cli(*args, "--model", "starter"))
