"""Bytes to tables and documents, and back; other tools' layouts; the journal. Nothing here knows what a reward is."""
