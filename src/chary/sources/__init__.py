"""Arrays, step functions, environments, tables and world files, turned into problems and labels."""
