# PyTorch's DistributedDataParallel on three ranks. It needs a python3 that has torch.
#
#   herdwick run examples/pytorch/job.yaml --hosts 3
#   herdwick logs ddp -f    # each rank's pid. Kill one: all three resume from the last checkpoint
name: ddp
gang: { preset: pytorch, restarts: 3 }
roles:
  worker:
    instances: 3
    restart: on-failure
    resources: { memory: 768Mi }
    files: [train.py]
    data: true # rank 0 finds its checkpoint there, as it goes back to its host
    command: exec python3 train.py --checkpoint "$HERDWICK_DATA/$HERDWICK_RUN.pt"
