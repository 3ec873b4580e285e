"""Hold the table against ptxas, and against the GPU.

The runner's plugin repeats each test for every target, and for every family if it takes one. The
others cover all families at once, since starting their tool costs more than one family's work.
A test fails when the stage leaves a disagreement in its record.
"""

from capmatrix.runner import stages
from capmatrix.runner.cache import Cache
from capmatrix.runner.execute import execute_forms
from capmatrix.runner.record import Record
from capmatrix.runner.sass import check_sass
from capmatrix.runner.trial import Trial


def test_target(record: Record) -> None:
    stages.check_target(record)


def test_gating(batches: Cache, record: Record) -> None:
    batches.run(stages.check_gating, record)


def test_illegal(batches: Cache, record: Record, family: str) -> None:
    batches.run(stages.check_illegal, record, family)


def test_build(batches: Cache, record: Record, family: str) -> None:
    batches.run(stages.build_forms, record, family)


def test_sass(batches: Cache, record: Record) -> None:
    batches.run(check_sass, record, disassembles=True)


def test_execute(trial: Trial, family: str) -> None:
    execute_forms(trial, family)
