"""Which machine, GPU or tool is missing tonight, where that is why coverage was lost."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from capmatrix.results.compare.changes import EnvironmentChange
from capmatrix.results.compare.environment import gpu_names
from capmatrix.results.compare.history import History, Track
from capmatrix.results.compare.marks import LOST


class Absence(NamedTuple):
    kind: Literal["machine", "GPU", "tool"]
    reason: str
    machine: str = ""
    gpu: str = ""
    tool: str = ""
    version: str = ""
    """A missing machine also names the GPU or the tool that went with it."""

    @property
    def name(self) -> str:
        return self.gpu or f"{self.tool} {self.version}".strip()


def absence_behind(track: Track, history: History) -> Absence | None:
    """`track` is lost on the history's last night."""
    scope, tonight = track.scope, history.setups[history.last]
    if scope.kind == "execution":
        if _is_missing(track.machine, history):
            return _of_machine(track.machine)._replace(gpu=track.by)
        machine = tonight.machines.get(track.machine)
        # A machine lists no driver if no test asked for a GPU, which says nothing about its GPUs.
        if machine and machine.drivers and track.by not in gpu_names(machine.drivers):
            found = "; ".join(driver.found for driver in machine.drivers)
            return Absence("GPU", f"the GPU is gone; found {found}", machine.name, track.by)
        return None
    if not scope.version or scope.version in tonight.tools.get(scope.tool, ()):
        return None
    machines = history.setups[track.last_checked].machines.values()
    users = [it.name for it in machines if scope.tool == "ptxas" and scope.version in it.toolkits]
    if len(users) == 1 and _is_missing(users[0], history):
        return _of_machine(users[0])._replace(tool=scope.tool, version=scope.version)
    return Absence("tool", "there are no results with it", tool=scope.tool, version=scope.version)


def _is_missing(machine: str, history: History) -> bool:
    """A machine that another continues under a new name has no record, and is not missing."""
    record = history.machines.get(machine)
    return record is not None and record.marks.endswith(LOST)


def _of_machine(name: str) -> Absence:
    return Absence("machine", f"there are no results from {name}", name)


def is_absence(change: EnvironmentChange, absences: Collection[Absence]) -> bool:
    """Whether a change in the environment only says again that these are missing."""
    if any(it.kind == "machine" and it.machine == change.machine for it in absences):
        return True
    if change.after is not None:
        return False
    gone = {it.version for it in absences if it.tool == change.what}
    if change.what == "GPUs":
        gone = {it.gpu for it in absences if it.machine == change.machine}
    return gone.issuperset((change.before or "").split(", "))
