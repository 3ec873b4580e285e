"""The sections around the matrix: failures, changes, known issues and skips."""

from collections.abc import Container, Sequence
from functools import partial

from capmatrix.report.page.entries import (
    CELLS_SHOWN,
    MAX_NAME,
    Link,
    PageEntry,
    PageSection,
    facts_of,
    link_to,
    links_to_forms,
    non_empty,
    section,
    short_list,
)
from capmatrix.report.page.failures import FailureEntries
from capmatrix.report.page.wording import clipped
from capmatrix.report.runs.audit import AuditTopic, topic_order
from capmatrix.report.runs.failures import FailureGroup
from capmatrix.report.runs.sentences import conflict_sentence, first_and_count
from capmatrix.report.runs.triage import Triage
from capmatrix.report.words import counted
from capmatrix.results.compare.changes import EnvironmentChange
from capmatrix.results.schema import Conflict, KnownIssue, Results, Skip


def failure_sections(triage: Triage, results: Results, shown: Container[str]) -> list[PageSection]:
    """What is wrong tonight. `shown` holds the forms that have a row in the matrix."""
    entries = FailureEntries(triage.history, shown, results.selection.tables)
    if triage.history.nights:
        new = [entries.section("New failures", "bad", triage.new)]
    else:
        new = [entries.section(title, "bad", own) for title, own in _by_topic(triage.new).items()]
    return non_empty(
        section("Errors", "bad", triage.errors, _message_entry),
        *new,
        section("Other failures", "bad", triage.messages, _message_entry),
        entries.loss_section("Lost coverage", triage.newly_lost),
        entries.section("Still failing", "bad", triage.standing),
        section(
            "Conflicting evidence", "bad", triage.conflicts, partial(_conflict_entry, shown=shown)
        ),
        entries.section("Flaky: passed at the second try", "warning", triage.flaky),
    )


def _by_topic(failures: Sequence[FailureGroup]) -> dict[str, list[FailureGroup]]:
    audits: dict[AuditTopic, list[FailureGroup]] = {}
    for failure in failures:
        if failure.cells and (finding := failure.cells[0].audit):
            audits.setdefault(AuditTopic(finding.compiler, finding.cause), []).append(failure)
    return {
        "Disagreements with the table": [
            it for it in failures if it.cells and not it.cells[0].audit
        ],
        "Failed tests": [failure for failure in failures if failure.tests],
        **{f"Audit: {topic}": audits[topic] for topic in sorted(audits, key=topic_order)},
    }


def change_sections(triage: Triage, shown: Container[str]) -> list[PageSection]:
    """The changes other than new failures and losses, which are among the failures."""
    return non_empty(
        section("Environment", "plain", triage.environment, _environment_entry),
        FailureEntries(triage.history, shown).section("Fixed", "good", triage.fixed),
    )


def other_sections(results: Results, shown: Container[str]) -> list[PageSection]:
    skips: dict[object, list[Skip]] = {}
    for skip in sorted(results.skips, key=lambda skip: skip.stage != "execution"):
        skips.setdefault((skip.stage, skip.reason), []).append(skip)
    return non_empty(
        section(
            "Known issues",
            "warning",
            results.known_issues,
            partial(_known_issue_entry, shown=shown),
        ),
        section("Tests that did not end", "warning", results.unfinished, _message_entry),
        section("Skipped", "plain", list(skips.values()), partial(_skip_entry, shown=shown)),
    )


def _conflict_entry(conflict: Conflict, shown: Container[str]) -> PageEntry:
    links, more = links_to_forms(conflict.forms, shown, conflict.target, conflict.toolkit)
    title = clipped(first_and_count(conflict.forms), MAX_NAME)
    return PageEntry(title, clipped(conflict_sentence(conflict)), links=links, more=more)


def _environment_entry(change: EnvironmentChange) -> PageEntry:
    sides = (clipped(side or "none", MAX_NAME) for side in (change.before, change.after))
    what = f"{change.machine}: {change.what}" if change.machine else change.what
    return PageEntry(clipped(what, MAX_NAME), " → ".join(sides))


def _message_entry(text: str) -> PageEntry:
    title = clipped(text.partition("\n")[0], MAX_NAME)
    return PageEntry(title, words=clipped(text) if title != text else "")


def _known_issue_entry(issue: KnownIssue, shown: Container[str]) -> PageEntry:
    address = issue.link or ""
    # Any other scheme, such as javascript:, must not become a link.
    is_web = address.startswith(("https://", "http://")) and address == clipped(address)
    links = [Link(clipped(address), address if is_web else None)] if address else []
    links += (link_to(cell, shown) for cell in issue.disagreements[:CELLS_SHOWN])
    return PageEntry(
        clipped(issue.name, MAX_NAME),
        clipped(issue.reason),
        facts_of([("Tests", short_list(issue.tests))]),
        links=links,
        more=max(len(issue.disagreements) - CELLS_SHOWN, 0),
    )


def _skip_entry(group: Sequence[Skip], shown: Container[str]) -> PageEntry:
    forms = list(dict.fromkeys(form for skip in group for form in skip.forms))
    targets = list(dict.fromkeys(target for skip in group for target in skip.targets))
    facts = [
        ("Targets", ", ".join(targets)),
        ("Toolkits", ", ".join(dict.fromkeys(skip.toolkit for skip in group if skip.toolkit))),
        ("Machines", ", ".join(dict.fromkeys(name for skip in group for name in skip.machines))),
    ]
    amount = counted(len(forms), "form") if forms else counted(len(targets), "target")
    title = f"{group[0].stage}, {amount}" if forms or targets else "left out"
    return PageEntry(
        title, clipped(group[0].reason), facts_of(facts), "", *links_to_forms(forms, shown)
    )
