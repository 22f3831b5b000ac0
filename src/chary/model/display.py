"""Results that show themselves in a notebook."""


class Displayed:
    def _repr_html_(self) -> str:
        from chary.ui.notebook import fragment  # The one import against the grain, and only a notebook makes it.

        return fragment(self)
