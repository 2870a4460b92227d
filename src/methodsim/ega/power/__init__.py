"""The study `ega_power`: how many respondents it takes to recover a structure."""
