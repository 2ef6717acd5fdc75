"""`boundwatch doctor`: look at a site or a node, change nothing, and say what to do."""
