"""The durable driver: all that touches Snakemake's own objects."""
