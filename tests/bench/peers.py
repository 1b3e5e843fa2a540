"""The peers for burst times: PyTorch's profiler, and Triton's do_bench and do_bench_cudagraph.

For each argument, such as gemm:128 or axpy:1024, prints the argument and the three medians in
microseconds. A GEMM is square and in bf16, an axpy in f32; the data is uniform.
"""

import statistics
import sys
import time

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile
from triton.testing import do_bench, do_bench_cudagraph


def make_call(routine, size):
    """PyTorch has no call of cuBLAS's axpy, so that one is its own kernel for the same work."""
    if routine == "axpy":
        x, y = (torch.empty(size, device="cuda").uniform_(-1, 1) for _ in range(2))
        return lambda: y.add_(x)
    a, b, c = (torch.empty(size, size, device="cuda").uniform_(-1, 1).bfloat16() for _ in range(3))
    return lambda: torch.mm(a, b, out=c)


def kernel_time(call, calls):
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as trace:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
    kernels = [
        event.device_time
        for event in trace.events()
        if event.device_type == DeviceType.CUDA and not event.name.startswith("Memset")
    ]
    if not calls / 2 < len(kernels) <= calls:
        sys.exit(f"expected one kernel a call, but saw {len(kernels)} in {calls}")
    return statistics.median(kernels)


def rested(measure, *arguments, **keywords):
    torch.cuda.synchronize()
    time.sleep(0.5)
    return measure(*arguments, **keywords)


for case in sys.argv[1:]:
    routine, size = case.split(":")
    call = make_call(routine, int(size))
    call()
    print(
        case,
        rested(kernel_time, call, 200 if int(size) <= 2048 else 10),
        1e3 * rested(do_bench, call, return_mode="median"),
        1e3 * rested(do_bench_cudagraph, call, return_mode="median"),
    )
