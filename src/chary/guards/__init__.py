"""The guards, which never import each other."""
