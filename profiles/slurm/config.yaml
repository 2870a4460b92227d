# snakemake --profile profiles/slurm
#
# Each job's time and memory follow from the work; docs/clusters.md says how. To set them yourself:
# --set-resources train:runtime=120 train:mem_mb=8000
executor: slurm
jobs: 100          # in the queue at once
cores: 1           # per cluster job: its batches run one after another
local-cores: 2     # for the light rules, on the submitting machine
retries: 2
latency-wait: 30   # seconds, for a shared file system to show a new file

# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
