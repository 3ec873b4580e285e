"""The runner's pytest plugin: `-p capmatrix.runner.plugin`."""

pytest_plugins = [
    f"{__name__}.{module}"
    for module in (
        *("configure", "files", "left_out", "stages"),
        *("collection", "fixtures", "reports", "workers"),
    )
]
