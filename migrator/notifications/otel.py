"""Operations as OpenTelemetry spans, over OTLP/HTTP."""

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
from migrator.core.operations import Operation
from migrator.formats.redaction import Redactor
from migrator.text import public_url
from migrator.threads import Workers
from migrator.version import __version__

_SECONDS = 10
_CREDENTIAL_PROVIDERS = (
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER",
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER",
)


def _drop_body(response: requests.Response, **_: object) -> None:
    response.close()
    response.raw = io.BytesIO()


def _session() -> requests.Session | None:
    """Make a session that reads only a reply's status. None where a credential provider brings its own."""
    if any(map(os.environ.get, _CREDENTIAL_PROVIDERS)):
        return None
    session = requests.Session()
    session.hooks["response"].append(_drop_body)
    return session


class Collector:
    batch = 500

    def __init__(self, endpoint: str, redact: Redactor) -> None:
        self._endpoint, self._redact = endpoint, redact
        url = f"{endpoint.removesuffix('/v1/traces')}/v1/traces"
        self._exporter = OTLPSpanExporter(url, timeout=_SECONDS, session=_session())
        self._resource = Resource.create({"service.name": "migrator", "service.version": __version__})

    async def send(self, operations: Sequence[Operation]) -> None:
        spans = list(map(self._span, operations))
        # The exporter's timeout starts again with each byte. A thread that it leaves waiting must not delay an exit.
        thread = Workers("migrator-otel", 1)
        exported = asyncio.wrap_future(thread.submit(partial(self._exporter.export, spans)))
        thread.stop()
        try:
            result = await asyncio.wait_for(exported, 2 * _SECONDS)
        except TimeoutError:
            result = SpanExportResult.FAILURE
        if result is not SpanExportResult.SUCCESS:
            raise OutageError(f"The collector at {public_url(self._endpoint)} did not take the spans.")

    def _span(self, operation: Operation) -> ReadableSpan:
        attributes = operation.attributes
        return ReadableSpan(
            operation.name,
            SpanContext(
                int(operation.trace_id, 16), int(operation.id, 16), False, TraceFlags(TraceFlags.SAMPLED)
            ),
            resource=self._resource,
            attributes=self._redact(attributes),
            kind=SpanKind.CLIENT if "gen_ai.operation.name" in attributes else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if "error.type" in attributes else StatusCode.UNSET),
            start_time=int(operation.at * 1e9),
            end_time=int((operation.at + operation.seconds) * 1e9),
            instrumentation_scope=InstrumentationScope("migrator", __version__),
        )
