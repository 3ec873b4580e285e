"""Other names by which the page's search finds rows: topics, and ptxas's messages."""

from collections.abc import Container, Mapping

from capmatrix.report.page.data import Refusal, TopicWords
from capmatrix.table.names.refusals import name_in, refusal_index
from capmatrix.table.names.topics import vocabulary


def topics(features: Container[str]) -> list[TopicWords]:
    return [
        TopicWords(
            [name, *entry.aliases],
            entry.summary,
            [feature for feature in entry.features if feature in features],
        )
        for name, entry in vocabulary().topics.items()
    ]


def refusals(indices: Mapping[str, int]) -> list[Refusal]:
    """The messages that some of the page's forms draw."""
    by_name: dict[str | None, dict[str, list[int]]] = {}
    for message, ids in refusal_index().items():
        if forms := [indices[name] for name in ids if name in indices]:
            by_name.setdefault(name_in(message), {})[message] = forms
    return [Refusal(name, messages) for name, messages in by_name.items()]
