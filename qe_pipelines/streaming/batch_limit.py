"""The size of a micro-batch, derived from the measured cost of the previous one.

The cost of a message varies a thousandfold with its length, the model and a judge, so no fixed count fits.
"""

from qe_pipelines.connectors.brokers import BatchLimit

TARGET_BATCH_SECONDS = 2.0
INITIAL_LIMIT = BatchLimit(message_count=32, byte_count=16_000)
MAX_GROWTH_FACTOR = 8
MAX_BATCH_BYTES = 8 << 20


def get_next_limit(previous: BatchLimit, seconds: float, max_message_count: int) -> BatchLimit:
    """Scale `previous`, the actual size of a batch that took `seconds`, towards TARGET_BATCH_SECONDS.

    >>> get_next_limit(BatchLimit(100, 20_000), 8.0, 4_000)
    BatchLimit(message_count=25, byte_count=5000)
    """
    factor = TARGET_BATCH_SECONDS / max(seconds, TARGET_BATCH_SECONDS / MAX_GROWTH_FACTOR)
    return BatchLimit(
        max(1, min(int(previous.message_count * factor), max_message_count)),
        max(1, min(int(previous.byte_count * factor), MAX_BATCH_BYTES)),
    )
