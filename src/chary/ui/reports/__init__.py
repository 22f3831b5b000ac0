"""Results as pages of plain blocks, and those pages in a terminal, an HTML file or a notebook."""
