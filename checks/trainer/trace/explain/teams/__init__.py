"""What is particular to several agents: whose rows, rewards and actions a head has, and mixers."""
