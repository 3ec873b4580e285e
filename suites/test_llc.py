"""Hold llc against the table and ptxas. Only `capmatrix audit` runs these."""

from capmatrix.runner.audit.stage import Audit


def test_target(audit: Audit) -> None:
    audit.check_target()


def test_intrinsics(audit: Audit, family: str) -> None:
    audit.check_family(family)
