"""Output directories, written so that a reader sees one complete result or none."""

from qe_pipelines.outputs.partitions import list_files
from qe_pipelines.outputs.results import Result, find_results, get_partition_directory, open_result

__all__ = ["Result", "find_results", "get_partition_directory", "list_files", "open_result"]
