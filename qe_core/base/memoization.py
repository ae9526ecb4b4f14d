"""Memoization whose results live as long as the batch that they were computed from."""

from collections.abc import Callable
from functools import wraps
from itertools import compress
from operator import attrgetter
from typing import Any, Protocol


class Decorator(Protocol):
    def __call__[Function: Callable](self, function: Function, /) -> Function: ...


def cached_on(owner: str, *, ignore: str = "") -> Decorator:
    """Store a function's results in the `cache` dict of one of its positional arguments.

    Args:
        owner: The parameter that has the cache, or a path from one, such as "posts.target.tokens".
        ignore: A parameter that `owner` determines. It is left out of the key, and need not be hashable.
    """
    owner_name, _, attribute_path = f"{owner}.cache".partition(".")
    get_cache = attrgetter(attribute_path)

    def decorate(function: Any) -> Any:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        owner_index, in_key = names.index(owner_name), [name not in (owner_name, ignore) for name in names]

        @wraps(function)
        def get_or_compute(*args: Any, **kwargs: Any) -> Any:
            cache, key = get_cache(args[owner_index]), (function, *compress(args, in_key), *kwargs.items())
            if key not in cache:
                cache[key] = function(*args, **kwargs)
            return cache[key]

        return get_or_compute

    return decorate
