"""Where a person answers: in the terminal or the browser."""
