"""R functions as methods, and SimDesign scripts as studies. R runs in a process of its own."""
