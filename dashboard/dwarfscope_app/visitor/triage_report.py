"""What came of opening or dropping files in Triage, and the sentences that say so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dwarfscope._util.errors import clipped
from dwarfscope.triage.rows import Row


def counted(number: int, one: str = "row", many: str = "rows") -> str:
    """A number with its noun, as in "1 row" and "1,200 rows"."""
    return f"{number:,} {one if number == 1 else many}"


def named(rows: Sequence[Row]) -> str:
    """The names of the first few rows."""
    names = ", ".join(clipped(row.get("name") or row.get("file", "")) for row in rows[:3])
    return names + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")


@dataclass
class Report:
    """Collected from one action of the user's until the next."""

    fitted: int = 0
    opened: int = 0  # rows that came from results or another sheet
    renamed: int = 0
    failed: list[Row] = field(default_factory=list)
    known: list[Row] = field(default_factory=list)  # had their rows already
    notes: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    protected: list[Row] = field(default_factory=list)  # not replaced, until the user agrees
    retries: list[Callable[[], None]] = field(default_factory=list)  # these replace them

    def summary(self) -> str:
        """The text for the status line; empty if nothing has happened."""
        sentences = list(self.refusals)
        if self.fitted:
            sentences.append(f"Fitted {counted(self.fitted, 'spectrum', 'spectra')}.")
        if self.failed:
            sentences.append(f"{len(self.failed):,} failed: {named(self.failed)}.")
        if self.opened:
            sentences.append(f"Opened {counted(self.opened)}.")
        if self.renamed:
            sentences.append(f"Renamed {counted(self.renamed)}.")
        if self.known:
            sentences.append(f"Already on the sheet: {named(self.known)}.")
        if self.protected:
            sentences.append(f"Left {counted(len(self.protected))} unchanged.")
        return " ".join([*sentences, *self.notes])

    def question(self) -> str:
        """Asks whether to replace the protected rows; empty if there are none."""
        if not self.protected:
            return ""
        return (
            f"Replace {counted(len(self.protected))} ({named(self.protected)})? The sheet has a "
            "refinement, a result, a name or values that would be lost. Marks and notes stay."
        )
