"""The frozen records that every other part shares."""
