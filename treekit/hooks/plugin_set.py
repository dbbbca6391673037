"""The plugins of one fit, by their role in the recipe."""

from collections.abc import Collection, Mapping, Sequence

from treekit.hooks.tags import get_tags


class PluginSet(dict[str, object]):
    """Plugins by role. `default_roles` are the roles that the recipe filled, as opposed to the user."""

    def __init__(self, plugins: Mapping[str, object], default_roles: Collection[str] = ()) -> None:
        super().__init__(plugins)
        self.default_roles = default_roles

    def find_criterion(self, scorers: Sequence[object]) -> object:
        """Return the first of `scorers` that cannot abstain: one with a loss, or the recipe's criterion."""
        for plugin in scorers:
            if plugin is self.get("criterion") or hasattr(plugin, "treekit_node_loss"):
                return plugin
        return scorers[-1] if scorers else None

    def adapt_to_criterion(self, criterion: object) -> "PluginSet":
        """Drop the default plugins that need a loss if `criterion` has none, since they would measure another one."""
        if hasattr(criterion, "treekit_node_loss"):
            return self
        plugins = {
            role: plugin
            for role, plugin in self.items()
            if not (role in self.default_roles and get_tags(plugin).needs_loss)
        }
        return PluginSet(plugins, self.default_roles)
