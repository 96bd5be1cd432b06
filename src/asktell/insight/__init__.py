"""What the results say, for people. Nothing here affects an ask."""
