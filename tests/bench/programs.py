"""Programs that know nothing of blasbench, for the benchmark of `blasbench apply`.

    python3 programs.py stacks|transformers|fp8|cupy FILE.npz

Each prints a line for each of its cases: a name, the microseconds, and a relative difference. The
first run saves its outputs in the file, and later runs give their difference from those.
"""

import os
import statistics
import sys

import numpy
import torch
from torch.nn.functional import linear, rms_norm, silu

# The hidden size and the widths of the attention's three projections, of its output and of the MLP.
# The second stack is a quarter of the first, as under tensor parallelism.
STACKS = [(4096, 6144, 4096, 14336), (4096, 1536, 1024, 3584), (1536, 2048, 1536, 8960)]
TOKENS = [4, 24, 136]
LAYERS = 8


def random(rows, columns):
    return torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16) / columns**0.5


def time_graph(function):
    """Returns the median time of a function in a CUDA graph, and its output."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = function()
    times = []
    for _ in range(60):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end))
    return statistics.median(times[10:]), output.float().cpu().numpy()


def decoder_stack(layers, x):
    """Has the norms and the activations of a decoder, but no attention."""
    for qkv, out, gate_up, down in layers:
        queries = linear(rms_norm(x, x.shape[1:]), qkv)[:, : out.shape[1]]
        x = x + linear(queries.contiguous(), out)
        gate, up = linear(rms_norm(x, x.shape[1:]), gate_up).chunk(2, dim=1)
        x = x + linear(silu(gate) * up, down)
    return x


def stacks():
    for hidden, qkv, out, ffn in STACKS:
        shapes = [(qkv, hidden), (hidden, out), (2 * ffn, hidden), (hidden, ffn)]
        layers = [[random(*shape) for shape in shapes] for _ in range(LAYERS)]
        for tokens in TOKENS:
            x = random(tokens, hidden)
            timed = time_graph(lambda layers=layers, x=x: decoder_stack(layers, x))
            yield f"{hidden}x{ffn}x{tokens}", *timed


def transformers():
    from transformers import Qwen2Config, Qwen2ForCausalLM

    config = Qwen2Config(
        hidden_size=1536,
        intermediate_size=8960,
        num_attention_heads=12,
        num_key_value_heads=2,
        num_hidden_layers=LAYERS,
    )
    with torch.device("cuda"):
        model = Qwen2ForCausalLM(config).to(torch.bfloat16).eval()
        tokens = torch.randint(config.vocab_size, (16, 1))
    yield "Qwen2", *time_graph(lambda: model(tokens, use_cache=False).logits)


def random_fp8(rows, columns, is_scaled_by_row):
    """Returns a matrix and its scales."""
    scales = (1 + torch.rand((rows, 1) if is_scaled_by_row else (1, 1), device="cuda")) / 128
    return (random(rows, columns) / scales).to(torch.float8_e4m3fn), scales


def scaled_products(pairs):
    products = [
        torch._scaled_mm(x, weight.T, x_scales, weight_scales.T, out_dtype=torch.bfloat16)
        for (x, x_scales), (weight, weight_scales) in pairs
    ]
    return torch.cat(products[:4], dim=1)


def fp8():
    """Has the GEMMs of the first stack, for 16 tokens."""
    hidden, qkv, out, ffn = STACKS[0]
    shapes = [(qkv, hidden), (hidden, out), (2 * ffn, hidden), (hidden, ffn)] * LAYERS
    for name, by_row in [("_scaled_mm", False), ("_scaled_mm_by_row", True)]:
        pairs = [(random_fp8(16, k, by_row), random_fp8(m, k, by_row)) for m, k in shapes]
        yield name, *time_graph(lambda pairs=pairs: scaled_products(pairs))


def cupy():
    import cupy

    generator = cupy.random.default_rng(1)
    for dtype in ["float32", "float16"]:
        weights = [generator.standard_normal((4096, 4096)).astype(dtype) for _ in range(8)]
        x = generator.standard_normal((24, 4096)).astype(dtype)
        times = []
        for _ in range(20):
            start, end = cupy.cuda.Event(), cupy.cuda.Event()
            start.record()
            products = [x @ weight for weight in weights]
            end.record()
            end.synchronize()
            times.append(1000 * cupy.cuda.get_elapsed_time(start, end))
        yield f"CuPy_{dtype}", statistics.median(times[5:]), products[-1].get().astype("float32")


program, path = sys.argv[1:]
torch.manual_seed(1)
earlier = numpy.load(path) if os.path.exists(path) else None
outputs = {}
with torch.no_grad():
    for name, microseconds, output in globals()[program]():
        outputs[name] = output
        expected = output if earlier is None else earlier[name]
        difference = numpy.linalg.norm(output - expected) / numpy.linalg.norm(expected)
        print(name, f"{microseconds:.2f}", f"{difference:.2e}")
if earlier is None:
    numpy.savez(path, **outputs)
