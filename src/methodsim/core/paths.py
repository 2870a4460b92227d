"""Where each file of a project goes."""

HEADLINE = "data/{study}/headline.txt"
