"""Plans, runs, stores and summarises studies. It knows no scheduler."""
