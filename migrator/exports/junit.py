"""A report for a CI system. A check that did not run is an error or a skip there, and never a pass."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from migrator.core.reports import Verdict
from migrator.exports.report_data import ReportData
from migrator.text import printable

_TAGS = {Verdict.REVIEW: "failure", Verdict.BLOCK: "failure", Verdict.INCONCLUSIVE: "error"}


def _text(text: str) -> str:
    """XML cannot hold control characters, even as references."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def render(dossier: ReportData) -> str:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name=_text(dossier.title))
    properties = SubElement(suite, "properties")
    for name, value in (
        *dossier.facts.items(),
        ("checks", dossier.tally),
        *(
            (f"cause {row.id}", f"{row.summary} ({row.firmness}; {row.decision}; {row.sessions})")
            for row in dossier.causes
        ),
        *(item for m in dossier.manifests for item in m.summary.items()),
    ):
        SubElement(properties, "property", name=name.lower(), value=_text(value))

    def case(kind: str, name: str, tag: str | None, message: str, body: str = "") -> None:
        made = SubElement(suite, "testcase", classname=f"migrator.{kind}", name=_text(name))
        if tag:
            SubElement(made, tag, message=_text(message)).text = _text(body)
        else:
            SubElement(made, "system-out").text = _text(message)

    if dossier.failure:
        case("run", "the run completed", "failure", dossier.failure)
    if dossier.unchecked or not dossier.entries:
        case(
            "run",
            "every session that moved was verified",
            "skipped",
            f"{dossier.unchecked:,} were not; {dossier.tally}",
        )
    for entry in dossier.entries:
        findings = entry.report.serious if entry.report else []
        body = "\n".join(
            f"Turn {f.turn_index}, {f.severity}: {f.description} {' / '.join(f.evidence)}" for f in findings
        )
        case(entry.kind, entry.session_id, _TAGS.get(entry.verdict), f"{entry.word}: {entry.reason}", body)
    paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in paths.items()}
    indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(suites, "unicode")
