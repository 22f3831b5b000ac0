"""When should a person take over, and how hard may the agent optimise meanwhile?"""
