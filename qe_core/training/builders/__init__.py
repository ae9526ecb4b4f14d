"""Builders write the resources that `qe_core.resources` loads. `registry` lists them."""

from collections.abc import Callable
from dataclasses import dataclass

from qe_core.data.segments import Segments
from qe_core.resources import Resources
from qe_core.text.tokens import Tokens


@dataclass(frozen=True)
class BuildInputs:
    """What a resource is built from. Text is read and tokenized only when a builder requests it."""

    languages: tuple[str, ...]
    get_text: Callable[[], Tokens]  # all of the corpus in the resource's one language
    get_bitext: Callable[[], tuple[Tokens, Tokens]]  # aligned, in the order of `languages`
    get_labelled_segments: Callable[[], Segments]  # the training rows with all their columns
    resources: Resources
