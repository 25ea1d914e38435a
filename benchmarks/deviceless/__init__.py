"""What can be learnt of the GPU path on a machine without a GPU."""
