"""The peer for burst times: a bf16 GEMM's own time on the GPU, from PyTorch's profiler.

For each size given, prints the size and the median microseconds of 200 calls on uniform data.
"""

import statistics
import sys
import time

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

CALLS = 200

for size in map(int, sys.argv[1:]):
    a, b, c = (torch.empty(size, size, device="cuda").uniform_(-1, 1).bfloat16() for _ in range(3))
    torch.mm(a, b, out=c)
    torch.cuda.synchronize()
    time.sleep(0.2)
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as trace:
        for _ in range(CALLS):
            torch.mm(a, b, out=c)
        torch.cuda.synchronize()
    kernels = [
        event.device_time
        for event in trace.events()
        if event.device_type == DeviceType.CUDA and not event.name.startswith("Memset")
    ]
    if not CALLS / 2 < len(kernels) <= CALLS:
        sys.exit(f"expected one kernel a call at size {size}, but saw {len(kernels)} in {CALLS}")
    print(size, statistics.median(kernels))
