"""What an agent is, how every kind of player becomes one, and the file that holds one."""
