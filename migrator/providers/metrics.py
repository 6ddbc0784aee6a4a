"""Reads an outside metric from Prometheus or from an HTTP check.

Whatever goes wrong comes back as a reason for having no evidence, and never as a number.
"""

import json
import math
import os
from typing import Any
from urllib.parse import urlencode

import httpx

from migrator.core.errors import MigratorError
from migrator.core.metric_readings import MetricAnswer
from migrator.core.metrics import Metric, Versions, fill_address, fill_query
from migrator.providers.transport import HttpTransport
from migrator.text import clip, printable, storable

_MAX_REPLY_BYTES = 1_000_000
_MOST_QUOTED = 200
_FORM = {"content-type": "application/x-www-form-urlencoded"}
_EMPTY_HINT = "no series has that name and those labels, or a range is too short for the scrape interval"


class _NoEvidenceError(Exception):
    """A metric has no usable value. The message says why."""


async def read_metric(metric: Metric, versions: Versions) -> MetricAnswer:
    """Asks the metric's server for its value."""
    try:
        return MetricAnswer(await _read_value(metric, versions))
    except (_NoEvidenceError, MigratorError) as error:
        return MetricAnswer(problem=storable(str(error).rstrip(".")))
    except (httpx.InvalidURL, UnicodeError):
        return MetricAnswer(problem="its address or its query cannot be sent")


def token_problem(metric: Metric) -> str | None:
    """Says why this process has no token for a metric that needs one, or returns None."""
    if metric.token_env is None:
        return None
    token = _token(metric)
    if not token:
        return f"`token_env` names {metric.token_env}, which is not set"
    if not (token.isascii() and token.isprintable()):
        return f"`token_env` names {metric.token_env}, which contains no valid token"
    return None


def _token(metric: Metric) -> str:
    return os.environ.get(metric.token_env or "", "").strip()


async def _read_value(metric: Metric, versions: Versions) -> float:
    if problem := token_problem(metric):
        raise _NoEvidenceError(problem)
    for placeholder in sorted(metric.placeholders):
        if not versions[placeholder]:
            raise _NoEvidenceError(f"the run has no {{{{{placeholder}}}}} yet")
    headers = {"accept": "application/json"}
    if token := _token(metric):
        headers["authorization"] = f"Bearer {token}"
    if metric.prometheus:
        headers |= _FORM
    url = fill_address(metric.address, versions)
    transport = HttpTransport(httpx.URL(url), headers, metric.timeout, metric.server, _MAX_REPLY_BYTES)
    try:
        if metric.prometheus:
            return await _read_prometheus(transport, metric, versions)
        return _read_http_check(await transport.get(url), metric)
    finally:
        await transport.close()


async def _read_prometheus(transport: HttpTransport, metric: Metric, versions: Versions) -> float:
    async def ask(key: str, query: str) -> float:
        form = urlencode({"query": fill_query(query, versions)})
        response = await transport.post(f"{metric.address.rstrip('/')}/api/v1/query", form)
        return _query_result(response, metric, f"`{key}`")

    # The volume comes first, since no traffic explains an empty or NaN ratio better than the ratio does.
    if metric.volume:
        _require_traffic(await ask("volume", metric.volume))
    return await ask("query", metric.query or "")


def _query_result(response: httpx.Response, metric: Metric, what: str) -> float:
    """Returns the one number in Prometheus's answer to a query."""
    if response.status_code in (400, 422):
        raise _NoEvidenceError(f"{metric.server} rejected {what}: {_rejection(response, metric)}")
    match _parse_json(response, metric):
        case {"warnings": [warning, *_]}:
            raise _NoEvidenceError(
                f"{what} came with a warning, so may be partial: {_quote(warning, metric)}"
            )
        case {"status": "success", "data": {"resultType": "vector", "result": list(series)}}:
            return _only_sample(series, what)
        case {"status": "success", "data": {"resultType": "scalar", "result": [_, value]}}:
            return _finite_number(value, what)
        case {"status": "success", "data": {"resultType": "matrix" | "string"}}:
            raise _NoEvidenceError(f"{what} gave a range or a text, and not one number")
    raise _NoEvidenceError(f"{metric.server} did not answer with the result of a query")


def _only_sample(series: list[Any], what: str) -> float:
    match series:
        case []:
            raise _NoEvidenceError(f"{what} gave an empty answer; {_EMPTY_HINT}")
        case [{"value": [_, value]}]:
            return _finite_number(value, what)
        case [_]:
            raise _NoEvidenceError(f"{what} is not a number")
    raise _NoEvidenceError(f"{what} gave several series; make them one with sum() or max()")


def _rejection(response: httpx.Response, metric: Metric) -> str:
    """Returns the reason that Prometheus gave for rejecting a query."""
    try:
        return _quote(json.loads(response.content)["error"], metric)
    except (ValueError, LookupError, TypeError, RecursionError):
        return f"status {response.status_code}"


def _quote(text: object, metric: Metric) -> str:
    """Makes a server's words fit to store and show. A proxy's error could repeat the token."""
    quoted = str(text)
    if token := _token(metric):
        quoted = quoted.replace(token, "[token]")
    return clip(printable(quoted), _MOST_QUOTED)


def _read_http_check(response: httpx.Response, metric: Metric) -> float:
    body = _parse_json(response, metric)
    if metric.volume:
        _require_traffic(_number_at(body, metric.volume))
    return _number_at(body, metric.value or "")


def _number_at(body: Any, path: str) -> float:
    """Returns the number at a path such as `checks.0.error_rate`."""
    found = body
    for key in path.split("."):
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        if not isinstance(found, dict) or key not in found:
            raise _NoEvidenceError(f"the answer has no `{path}`")
        found = found[key]
    return _finite_number(found, f"`{path}`")


def _parse_json(response: httpx.Response, metric: Metric) -> Any:
    """Returns the body of a successful answer. Its errors never quote the body, which could contain anything."""
    status = response.status_code
    if 300 <= status < 400:
        raise _NoEvidenceError(f"{metric.server} answered {status}, and redirects are not followed")
    if status in (401, 403):
        raise _NoEvidenceError(f"{metric.server} answered {status}; check `token_env`")
    if not response.is_success:
        raise _NoEvidenceError(f"{metric.server} answered {status}")
    try:
        return json.loads(response.content)
    except (ValueError, RecursionError):
        raise _NoEvidenceError(f"{metric.server} answered with something that is not JSON") from None


def _finite_number(value: Any, what: str) -> float:
    """Reads a number, text that spells one, or a boolean as 1 or 0."""
    try:
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        raise _NoEvidenceError(f"{what} is not a number") from None
    if math.isnan(number):
        raise _NoEvidenceError(f"{what} is NaN, as a ratio is when there is no traffic")
    if math.isinf(number):
        raise _NoEvidenceError(f"{what} is infinite, as after a division by zero")
    return number


def _require_traffic(volume: float) -> None:
    if volume <= 0:
        raise _NoEvidenceError("`volume` is not above zero, so there was no traffic to measure")
