"""Operations as OpenTelemetry spans, over OTLP/HTTP."""

import asyncio
from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from migrator.core.errors import OutageError
from migrator.core.operations import Operation
from migrator.core.redaction import Redactor
from migrator.core.text import public_url
from migrator.core.version import __version__


class Collector:
    batch = 500

    def __init__(self, endpoint: str, redact: Redactor) -> None:
        self._endpoint, self._redact = endpoint, redact
        self._exporter = OTLPSpanExporter(f"{endpoint.removesuffix('/v1/traces')}/v1/traces", timeout=10)
        self._resource = Resource.create({"service.name": "migrator", "service.version": __version__})

    async def send(self, operations: Sequence[Operation]) -> None:
        if (
            await asyncio.to_thread(self._exporter.export, list(map(self._span, operations)))
            is not SpanExportResult.SUCCESS
        ):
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
