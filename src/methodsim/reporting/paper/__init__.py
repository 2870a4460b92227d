"""What goes into a paper: tables for LaTeX, Word and Markdown, and the methods text."""
