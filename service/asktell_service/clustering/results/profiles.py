"""What sets each cluster apart, and its most typical rows."""

import numpy as np
import pyarrow as pa

from asktell_service.clustering.features.mapping import Features
from asktell_service.clustering.results.summaries import summarize
from asktell_service.clustering.shapes import Member, Profile, Trait
from asktell_service.readers.batches import row_values
from asktell_service.readers.options import Unit

TYPICAL_ROWS = 5
_SHOWN_COLUMNS = 32
_TRAITS = 5


class TypicalRows:
    """Keeps each cluster's rows nearest its centre, as the batches go by."""

    def __init__(self, k: int, features: Features) -> None:
        shown = features.inputs[:_SHOWN_COLUMNS]
        self._kinds = {c.name: "number" if c.categories is None else "text" for c in shown}
        self._to_beat = np.full(k, np.inf)
        self.members: list[list[Member]] = [[] for _ in range(k)]

    def add(self, batch: pa.RecordBatch, labelled: pa.RecordBatch, first_row: int) -> None:
        """`labelled` has the batch's labels, distances and ids; a dropped row's distance is NaN."""
        labels, distances = labelled["label"].to_numpy(), labelled["distance"].to_numpy()
        near = np.flatnonzero(distances < self._to_beat[labels])
        if not len(near):
            return
        near = near[np.lexsort((distances[near], labels[near]))]
        rank = np.arange(len(near)) - np.searchsorted(labels[near], labels[near])
        near = near[rank < TYPICAL_ROWS]
        values = row_values(batch.take(near), self._kinds)
        for row, found, cells in zip(near, labelled.take(near).to_pylist(), values, strict=True):
            members = self.members[found["label"]]
            members.append(
                Member(
                    row=first_row + row,
                    id=found.get("id"),
                    distance=found["distance"],
                    values=cells,
                )
            )
            members.sort(key=lambda member: member.distance)
            del members[TYPICAL_ROWS:]
            if len(members) == TYPICAL_ROWS:
                self._to_beat[found["label"]] = members[-1].distance


def profiles(
    centers: list[list[float]],
    deviations: np.ndarray,
    sizes: list[int],
    features: Features,
    typical: list[list[Member]],
    units: dict[str, Unit],
) -> list[Profile]:
    overall, rows = features.overall, sum(sizes)

    def traits(cluster: int) -> list[Trait]:
        return [
            Trait(
                column=features.names[i],
                value=centers[cluster][i],
                overall=overall[i],
                deviation=deviations[cluster, i],
            )
            for i in np.argsort(-np.abs(deviations[cluster]), kind="stable")[:_TRAITS]
        ]

    return [
        Profile(
            cluster=cluster,
            size=sizes[cluster],
            share=sizes[cluster] / rows,
            summary=summary,
            traits=traits(cluster),
            typical=typical[cluster],
        )
        for cluster, summary in enumerate(summarize(centers, deviations, features, units))
    ]
