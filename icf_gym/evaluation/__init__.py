"""Playing agents in environments: compare, tune and train."""
