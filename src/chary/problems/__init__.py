"""What is optimised: `Candidates` and `MDP`, behind the interface `Problem`."""
