"""What would this plan break for good?"""
