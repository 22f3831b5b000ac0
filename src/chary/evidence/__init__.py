"""What a policy is really worth: sampling designs, and estimates with intervals, on plain arrays.

Nothing here trusts a model. A prediction can narrow an interval, but only labels can move it.
"""
