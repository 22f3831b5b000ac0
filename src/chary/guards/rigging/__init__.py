"""Can the agent steer what it is taught?"""
