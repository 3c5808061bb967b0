"""Whether a binning index is a true index of some records: it finds each one, and claims nothing else."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import groupby, pairwise
from operator import itemgetter

from verify.compare.indexes.bins import BinIndex, Layout, Sequence
from verify.compare.indexes.spans import Span


def fits(index: BinIndex, spans: Iterable[Span]) -> bool:
    """The index's offsets must count unpacked bytes, as those of the spans do."""
    unvisited = dict(enumerate(index.sequences))
    unplaced = 0
    for number, records in groupby(spans, key=itemgetter(0)):
        if number < 0:
            unplaced += sum(1 for _ in records)
        elif number not in unvisited or not _Walk(index.layout, unvisited.pop(number)).fits(records):
            return False
    is_rest_empty = not any(any(sequence) for sequence in unvisited.values())
    return is_rest_empty and index.unplaced in (None, unplaced)


class _Walk:
    """Along the records of one sequence."""

    def __init__(self, layout: Layout, sequence: Sequence) -> None:
        self._layout = layout
        self._sequence = sequence
        self._unmet_edges = {
            (number, edge) for number, bin in sequence.bins.items() for chunk in bin.chunks for edge in chunk
        }
        # For each record that reaches further than all before it: the last window it touches, and its offset.
        self._reach: list[int] = []
        self._offsets: list[int] = []

    def fits(self, records: Iterable[Span]) -> bool:
        counts, shift, furthest = [0, 0], self._layout.shift, -1
        run_windows, run_bin, run_start, run_stop = None, 0, 0, 0
        for _, begin, end, start, stop, is_mapped in records:
            counts[not is_mapped] += 1
            begin = begin if begin > 0 else 0
            last = end - 1 if end > begin else begin
            if (windows := (begin >> shift, last >> shift)) != run_windows:
                if run_windows and not self._is_found(run_bin, run_start, run_stop):
                    return False
                run_windows, run_bin, run_start = windows, self._layout.bin_of(begin, last + 1), start
                if windows[1] > furthest:
                    self._reach.append(furthest := windows[1])
                    self._offsets.append(start)
            run_stop = stop
        sequence = self._sequence
        return (
            self._is_found(run_bin, run_start, run_stop)
            and not self._unmet_edges
            and sequence.extent in (None, (self._offsets[0], run_stop))
            and sequence.counts in (None, tuple(counts))
            and self._are_chunks_in_order()
            and self._are_shortcuts_true()
        )

    def _is_found(self, number: int, start: int, stop: int) -> bool:
        """Writers fold a small bin into its parent, so any bin above a record's own may hold it."""
        while number >= 0:
            chunks = self._sequence.bins[number].chunks if number in self._sequence.bins else []
            at = bisect_right(chunks, start, key=itemgetter(0))
            if at and stop <= chunks[at - 1][1]:
                begin, end = chunks[at - 1]
                self._unmet_edges -= {(number, edge) for edge in (begin, end) if edge in (start, stop)}
                return True
            number = number - 1 >> 3
        return False

    def _are_chunks_in_order(self) -> bool:
        edges = ([edge for chunk in bin.chunks for edge in chunk] for bin in self._sequence.bins.values())
        return all(earlier <= later for each in edges for earlier, later in pairwise(each))

    def _are_shortcuts_true(self) -> bool:
        """Each offset from which a search may start is that of the first record to reach its window.

        For a window that no record touches, some writers repeat the offset before it.
        """
        bins, windows = self._sequence.bins, self._sequence.windows
        if windows and len(windows) != self._reach[-1] + 1:
            return False
        firsts = [
            (self._layout.first_window(n), bin.first) for n, bin in bins.items() if bin.first is not None
        ]
        for window, offset in (*enumerate(windows), *firsts):
            at = bisect_left(self._reach, window)
            if offset not in (*self._offsets[max(0, at - 1) : at + 1], 0 if at == 0 else None):
                return False
        return True
