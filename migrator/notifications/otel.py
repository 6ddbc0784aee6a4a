"""Sends operations to an OpenTelemetry collector as spans, over OTLP/HTTP."""

import asyncio
import io
import os
from collections.abc import Sequence
from functools import partial

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from migrator.core.errors import OutageError
from migrator.core.operations import Operation, redact_attributes
from migrator.formats.redaction import Redactor
from migrator.text import public_url
from migrator.threads import DaemonThreadPool
from migrator.version import __version__

_TIMEOUT_SECONDS = 10
_CREDENTIAL_PROVIDERS = (
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER",
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER",
)


def _drop_body(response: requests.Response, **_: object) -> None:
    """Discards a response's body unread, so that an endless or slow one cannot stall the sender."""
    response.close()
    response.raw = io.BytesIO()


def _http_session() -> requests.Session | None:
    """Makes an HTTP session that reads only the status of a reply, or returns None if a credential provider makes one."""
    if any(map(os.environ.get, _CREDENTIAL_PROVIDERS)):
        return None
    session = requests.Session()
    session.hooks["response"].append(_drop_body)
    return session


class Collector:
    """The `Sender` for an OpenTelemetry collector."""

    batch_size = 500

    def __init__(self, endpoint: str, redact: Redactor) -> None:
        self._endpoint = endpoint
        self._redact = redact
        url = f"{endpoint.removesuffix('/v1/traces')}/v1/traces"
        self._exporter = OTLPSpanExporter(url, timeout=_TIMEOUT_SECONDS, session=_http_session())
        self._resource = Resource.create({"service.name": "migrator", "service.version": __version__})

    async def send(self, operations: Sequence[Operation]) -> None:
        spans = list(map(self._to_span, operations))
        # The exporter's own timeout starts again with each byte, so it may never end. It therefore runs under a
        # second timeout, on a thread that does not keep the process from exiting.
        thread = DaemonThreadPool("migrator-otel", 1)
        exported = asyncio.wrap_future(thread.submit(partial(self._exporter.export, spans)))
        thread.stop()
        try:
            result = await asyncio.wait_for(exported, 2 * _TIMEOUT_SECONDS)
        except TimeoutError:
            result = SpanExportResult.FAILURE
        if result is not SpanExportResult.SUCCESS:
            raise OutageError(f"The collector at {public_url(self._endpoint)} did not accept the spans.")

    def _to_span(self, operation: Operation) -> ReadableSpan:
        # A span's attributes cannot be nested.
        attributes = {
            name: value for name, value in operation.attributes.items() if not isinstance(value, dict)
        }
        context = SpanContext(
            trace_id=int(operation.trace_id, 16),
            span_id=int(operation.id, 16),
            is_remote=False,
            trace_flags=TraceFlags(TraceFlags.SAMPLED),
        )
        is_model_call = "gen_ai.operation.name" in attributes
        failed = "error.type" in attributes
        return ReadableSpan(
            operation.name,
            context,
            resource=self._resource,
            attributes=redact_attributes(attributes, self._redact),
            kind=SpanKind.CLIENT if is_model_call else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if failed else StatusCode.UNSET),
            start_time=int(operation.at * 1e9),
            end_time=int((operation.at + operation.seconds) * 1e9),
            instrumentation_scope=InstrumentationScope("migrator", __version__),
        )
