from types import SimpleNamespace

from qe_core.base.memoization import cached_on


def test_results_are_cached_per_owner_and_arguments():
    calls = []

    @cached_on("batch.tokens", ignore="unhashable")
    def multiply(factor, batch, unhashable):
        calls.append(factor)
        return factor * batch.value

    first, second = (SimpleNamespace(value=value, tokens=SimpleNamespace(cache={})) for value in (1, 10))
    arguments = [(2, first), (2, first), (3, first), (2, second)]
    assert [multiply(factor, batch, []) for factor, batch in arguments] == [2, 2, 3, 20]
    assert calls == [2, 3, 2]
