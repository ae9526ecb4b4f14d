"""A prefix of each public data set, for smoke tests of the benchmarks."""

import gzip
import shutil
from itertools import islice

import pyarrow.parquet as pq

CORPUS_LINE_COUNT = 600  # of each corpus
LABELLED_ROW_COUNT = 300  # of each labelled file


def write_sample(data_directory, directory):
    shutil.copytree(data_directory, directory, copy_function=_copy_prefix, dirs_exist_ok=True)
    return directory


def _copy_prefix(source, destination):
    if source.endswith(".tsv.gz"):
        with gzip.open(source) as input_file, gzip.open(destination, "wb") as output_file:
            output_file.writelines(islice(input_file, CORPUS_LINE_COUNT))
    elif source.endswith(".parquet"):
        table = pq.read_table(source)
        # The benchmark is sorted by set, so a prefix would have only the first.
        step = max(len(table) // LABELLED_ROW_COUNT, 1) if "set" in table.column_names else 1
        pq.write_table(table[::step][:LABELLED_ROW_COUNT], destination)
    else:
        shutil.copyfile(source, destination)
