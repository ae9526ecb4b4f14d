"""An LLM as an estimator: it lists each row's errors in the style of MQM, one request for each row."""

import hashlib
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from qe_core.base.schema import Finding
from qe_core.base.serialization import get_default_cache_directory
from qe_core.checks.terminology import find_source_terms
from qe_core.clients.chat import ChatClient
from qe_core.clients.response_cache import ResponseCache
from qe_core.config.judge import API_KEY_VARIABLE, JUDGE_STATUS, TOKEN_COUNTERS, JudgeSettings
from qe_core.data.posts import Posts
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, Prediction
from qe_core.estimators.llm_judge import prompt
from qe_core.estimators.llm_judge.answer import Judgement, parse_answer

_CACHE_FORMAT = 1


class LlmJudge:
    """Reads whole rows with their markup. A row without a usable answer has the score 1 and no finding."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._client = ChatClient(settings.endpoint, settings.name, settings.timeout, API_KEY_VARIABLE)
        cache_directory = settings.cache_directory or get_default_cache_directory() / "judge"
        self._cache, self._cache_text = ResponseCache(Path(cache_directory)), settings.cache_text
        # One pool for all callers, so that `concurrency` bounds the whole process.
        self._pool = ThreadPoolExecutor(settings.concurrency, "judge")
        self._request_locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return {JUDGE_STATUS: pa.string()} | dict.fromkeys(TOKEN_COUNTERS, pa.int64())

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        posts, policy = context.posts, context.policy
        self._cache.evict_expired()
        texts = (side.text.to_pylist() for side in (posts.source, posts.target))
        terms = find_source_terms(posts, policy)
        judgements, *token_counts = zip(
            *self._pool.map(partial(self._judge_row, posts), *texts, terms), strict=True
        )
        scores, findings = np.ones(len(posts)), []
        for row, judgement in enumerate(judgements):
            for error in judgement.errors:
                score = prompt.SEVERITY_SCORES[error.severity] if policy.is_enabled(error.code) else 1.0
                scores[row] = min(scores[row], score)
                if score < policy.review_below:
                    message = f"Judge, {error.severity}: {error.explanation or 'no explanation.'}"
                    findings.append(Finding(row, error.code, error.side, error.start, error.end, message))
        values = ([judgement.status for judgement in judgements], *token_counts)
        return Prediction(
            scores, None, findings, dict(zip(self.output_fields, map(pa.array, values), strict=True))
        )

    def _judge_row(self, posts: Posts, source: str, target: str, terms: list) -> tuple[Judgement, int, int]:
        """Return the judgement, and the input and output tokens that it used: none if it was cached."""
        messages, item_key = prompt.make_messages(posts.pair, source, target, terms)
        request = (_CACHE_FORMAT, self._client.url, self._client.model, messages, prompt.ANSWER_SCHEMA)
        key = hashlib.sha256(msgspec.json.encode(request)).hexdigest()
        with self._lock:
            request_lock = self._request_locks.setdefault(key, threading.Lock())
        with request_lock:  # a duplicate waits for the first request's answer
            if cached := self._cache.get(key):
                return msgspec.json.decode(cached, type=Judgement), 0, 0
            completion = self._client.complete(messages, prompt.ANSWER_SCHEMA)
            judgement = Judgement(completion.status)
            if completion.status == "ok":
                judgement = parse_answer(completion.content, item_key, source, target)
            for error in () if self._cache_text else judgement.errors:
                error.explanation = ""
            if judgement.status != "unavailable":  # every other outcome was paid for
                self._cache.put(key, msgspec.json.encode(judgement))
        return judgement, completion.input_tokens, completion.output_tokens
