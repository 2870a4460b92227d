"""Tables and pages for people: CSV files, HTML reports and the headline at the terminal."""
