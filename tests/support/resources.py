from qe_core.resources.store import RESOURCE_LOADERS
from qe_core.text.tokens import tokenize
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.registry import RESOURCE_BUILDERS


def build_resource(kind, directory, *texts, languages=("en", "fr"), tokenizer=tokenize, **settings):
    """Build a resource of `kind` from one text or two aligned ones, and load it from its files."""
    sides = [tokenizer(lines) for lines in texts]
    directory.mkdir(exist_ok=True)
    inputs = BuildInputs(languages[: max(len(sides), 1)], lambda: sides[0], lambda: sides, None, None)
    RESOURCE_BUILDERS[kind].build(inputs, directory, **settings)
    return RESOURCE_LOADERS.get(kind).load(directory)
