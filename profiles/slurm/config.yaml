# snakemake --profile profiles/slurm
executor: slurm
jobs: 100          # in the queue at once
cores: 1           # per cluster job: a batch's stages run one after another
local-cores: 2     # for the light rules, on the submitting machine
retries: 2
latency-wait: 30   # seconds, for a shared file system to show a new file

# Each retry asks for more. A batch's job gets its rules' largest memory and their summed minutes.
default-resources:
  mem_mb: 1000 * attempt
  runtime: 10 * attempt
  # slurm_account: my_account
  # slurm_partition: my_partition
set-resources:
  simulate:
    mem_mb: 1500 * 2 ** (attempt - 1)
    runtime: 15 * 2 ** (attempt - 1)
  train:
    mem_mb: 1500 * 2 ** (attempt - 1)
    runtime: 60 * 2 ** (attempt - 1)
  validate:
    mem_mb: 1500 * 2 ** (attempt - 1)
    runtime: 5 * 2 ** (attempt - 1)
  summarize:
    mem_mb: 4000 * 2 ** (attempt - 1)
    runtime: 15 * 2 ** (attempt - 1)
  analyse:
    mem_mb: 4000 * 2 ** (attempt - 1)
    runtime: 60 * 2 ** (attempt - 1)

# Batches per cluster job. Raise it when a batch takes seconds rather than minutes.
group-components:
  batch: 1
