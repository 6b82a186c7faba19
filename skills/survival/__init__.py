"""The skills and conditions of the survival tasks. They see the frame, the inventory and the held item."""
