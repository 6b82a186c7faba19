"""The model tester: trains a folder of configs in rounds, weeds them and ranks them."""
