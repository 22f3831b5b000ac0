"""Who is asked: the protocols for raters and overseers, sheets to fill in, and a person at a front end."""
