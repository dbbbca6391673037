"""`treekit plugins`."""

from treekit.cli.messages import format_aligned, print_message, print_result


def plugins() -> None:
    """List the recipes and strategies that are installed."""
    from treekit.hooks import registry

    entries = sorted(registry.list_entries(), key=lambda entry: entry.kind)
    rows = [("KIND", "NAME", "PACKAGE", "SUMMARY"), *((e.kind, e.name, e.package, e.summary) for e in entries)]
    print_result(format_aligned(rows))
    for package, message in registry.get_failures().items():
        print_message(f"Warning: the plugins of {package} did not load: {message}")
