"""A fork server's preload module, so that each consumer of a kill test starts with the model loaded."""

import faulthandler
import gc
import importlib
from functools import cache

from qe_pipelines.runtime.scorer_cache import ModelSettings
from qe_pipelines.streaming import loop
from tests.support.cli import make_posts, run_cli

STALL_SECONDS = 40

for module in ("cli.commands.stream", "connectors.kafka", "connectors.redis"):
    importlib.import_module(f"qe_pipelines.{module}")
importlib.import_module("tests.pipelines.streaming.test_unattended")
ModelSettings.load_scorer = cache(ModelSettings.load_scorer)
ModelSettings.from_options("starter").load_scorer().score(make_posts(30))
loop.FILES_BETWEEN_COMPACTIONS = 3  # so that many kills interrupt a compaction
gc.freeze()


def run_stream(command):
    faulthandler.dump_traceback_later(STALL_SECONDS)
    run_cli(*command)
