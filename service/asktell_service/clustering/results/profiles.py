"""What sets each cluster apart, and its most typical rows."""

import itertools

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
_CANDIDATE = np.dtype([("label", "i4"), ("distance", "f8"), ("row", "i8")])


class TypicalRows:
    """Keeps each cluster's rows nearest its centre, as the batches go by."""

    def __init__(self, k: int, features: Features) -> None:
        shown = features.inputs[:_SHOWN_COLUMNS]
        self._kinds = {c.name: "number" if c.categories is None else "text" for c in shown}
        self._to_beat = np.full(k, np.inf)
        self._nearest = np.zeros(0, _CANDIDATE)
        self._taken: list[tuple[np.ndarray, pa.RecordBatch, pa.RecordBatch]] = []  # with their rows

    def add(self, batch: pa.RecordBatch, labelled: pa.RecordBatch, first_row: int) -> None:
        """`labelled` has the batch's labels, distances and ids; a dropped row's distance is NaN."""
        labels, distances = labelled["label"].to_numpy(), labelled["distance"].to_numpy()
        near = np.flatnonzero(distances < self._to_beat[labels])
        if not len(near):
            return
        new = np.rec.fromarrays([labels[near], distances[near], first_row + near], dtype=_CANDIDATE)
        both = np.concatenate([self._nearest, new])
        both = both[np.lexsort((both["distance"], both["label"]))]
        rank = np.arange(len(both)) - np.searchsorted(both["label"], both["label"])
        self._nearest, last = both[rank < TYPICAL_ROWS], both[rank == TYPICAL_ROWS - 1]
        self._to_beat[last["label"]] = last["distance"]
        rows = self._nearest["row"][self._nearest["row"] >= first_row]
        # A batch of JSON rows may lack all of them, and with no column it would lose its length.
        shown = batch.select([name for name in batch.schema.names if name in self._kinds] or [0])
        self._taken.append((rows, shown.take(rows - first_row), labelled.take(rows - first_row)))

    def members(self) -> list[list[Member]]:
        """By cluster, the nearest first. Rows become Python objects only here, and all at once."""
        found: dict[int, Member] = {}
        for _, alike in itertools.groupby(self._taken, lambda taken: taken[1].schema):
            numbers, shown, labelled = zip(*alike, strict=True)
            rows = np.concatenate(numbers)
            kept = np.isin(rows, self._nearest["row"])
            values = row_values(pa.concat_batches(shown).filter(kept), self._kinds)
            places = pa.concat_batches(labelled).filter(kept).to_pylist()
            for row, place, cells in zip(rows[kept].tolist(), places, values, strict=True):
                found[row] = Member(
                    row=row, id=place.get("id"), distance=place["distance"], values=cells
                )
        members: list[list[Member]] = [[] for _ in self._to_beat]
        for label, _, row in self._nearest.tolist():
            members[label].append(found[row])
        return members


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
