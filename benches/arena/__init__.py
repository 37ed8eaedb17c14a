"""A simulated agent and proposer whose true score is known exactly. See README.md."""
