# Add your own account and partition with `--default-resources`. That replaces `runtime` below, so repeat it:
#   --default-resources slurm_account=NAME slurm_partition=NAME runtime=240
executor: slurm
jobs: 200
retries: 2  # each one requests twice the memory of the attempt before
latency-wait: 60
# `sacct` needs an accounting database. The plugin turns to it only where `squeue` forgets jobs too soon.
slurm-status-command: squeue
default-resources:
  runtime: 240

# A group's rules share one submission and one `runtime`. `group-components` is the number of job chains in it.
groups:
  read_series: intake
  draw_splits: splits
  stack_view: stacks
  realign_and_register: scans
  embed: folds
  svm: folds
  cross_validate: ridges
group-components:
  intake: 8
  splits: 8
  stacks: 4
  scans: 4
  ridges: 2

# As in the local profile, which this one replaces.
rerun-incomplete: true
nolock: true
max-checksum-file-size: 0
scheduler: greedy
rerun-triggers: [mtime, params, input, software-env]
