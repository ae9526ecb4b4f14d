"""Runs a Beam pipeline inside this process.

The runner is always the in-memory FnApiRunner. `DirectRunner` would first try to download Prism, and its
parallel modes listen on every network interface.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

# Beam pickles a pipeline's functions. Generators and sockets cannot be pickled, so they are passed by key.
_endpoints: dict[int, tuple[Iterable, Callable[[Any], object]]] = {}
_keys = count()


def run_in_process(
    elements: Iterable, transform: beam.PTransform, on_result: Callable[[Any], object] = id
) -> None:
    """Apply a linear `transform` to `elements`, and call `on_result` with each output.

    The runner fuses the steps, so an element's output is delivered before the next element is requested.
    """
    key = next(_keys)
    _endpoints[key] = elements, on_result
    try:
        pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
        results = pipeline | beam.Impulse() | "Generate" >> beam.FlatMap(_iter_elements, key) | transform
        results | "Deliver" >> beam.Map(_deliver_result, key)
        pipeline.run().wait_until_finish()
    except Exception as error:
        # Beam raises a copy with the step's name appended, sometimes of another type.
        if " [while running " in str(error) and error.__context__:
            raise error.__context__ from None
        raise
    finally:
        del _endpoints[key]


def _iter_elements(_: bytes, key: int) -> Iterator[Any]:
    yield from _endpoints[key][0]


def _deliver_result(result: Any, key: int) -> None:
    _endpoints[key][1](result)
