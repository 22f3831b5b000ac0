"""Do the labels pin the reward down where it is optimised?"""
