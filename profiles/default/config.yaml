# Snakemake applies this to every run, over any --profile: keep cores, executor and resources out.

# Jobs hand their work to reused worker processes, so they need no process of their own.
force-use-threads: true
scheduler: greedy
# What a file was made from is fingerprinted in its path, so only time stamps need comparing.
rerun-triggers: [mtime]
rerun-incomplete: true
# Snakemake's own records would hash every batch's scores once for each table that they feed.
drop-metadata: true
