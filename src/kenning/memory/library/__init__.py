"""Documents and skills, and what is done with files in the tree."""
