"""Prints layers.jsonl: small models of each kind, with the linear layers that transformers builds.

Each line has a configuration, and a list of [inputs, outputs, weight matrices] that counts every
expert. No two sizes are equal, so that a mix-up cannot go unnoticed.
"""

import collections
import json

import torch
import transformers

USUAL = {
    "hidden_size": 96,
    "intermediate_size": 176,
    "num_attention_heads": 6,
    "num_hidden_layers": 5,
    "vocab_size": 1000,
    "pad_token_id": 0,
}
GQA = {**USUAL, "num_key_value_heads": 2}
WIDE_HEADS = {**GQA, "head_dim": 24}
TOP_2 = {"num_experts_per_tok": 2}
QWEN_MOE = {**TOP_2, "num_experts": 7, "moe_intermediate_size": 40, "decoder_sparse_step": 2}
DEEPSEEK_MOE = {
    **TOP_2,
    "n_routed_experts": 8,
    "moe_intermediate_size": 40,
    "n_shared_experts": 3,
    "first_k_dense_replace": 2,
    "n_group": 1,
    "topk_group": 1,
}
LATENT = {"kv_lora_rank": 56, "qk_nope_head_dim": 20, "qk_rope_head_dim": 8, "v_head_dim": 14}
DEEPSEEK = {**USUAL, **DEEPSEEK_MOE, **LATENT, "num_key_value_heads": 6}

MODELS = {
    **dict.fromkeys(["cohere", "granite", "olmo2", "qwen2", "smollm3", "phi3"], GQA),
    **dict.fromkeys(["llama", "mistral", "qwen3", "gemma", "gemma2", "gemma3_text"], WIDE_HEADS),
    "glm4": WIDE_HEADS,
    "phi": GQA,
    "starcoder2": GQA,
    "gpt_neox": USUAL,
    "opt": {**USUAL, "ffn_dim": 200, "word_embed_proj_dim": 96},
    "gpt2": {"n_embd": 96, "n_head": 6, "n_layer": 5, "vocab_size": 1000},
    **dict.fromkeys(["mixtral", "phimoe", "granitemoe"], {**GQA, **TOP_2, "num_local_experts": 7}),
    "olmoe": {**GQA, **TOP_2, "num_experts": 7},
    "gpt_oss": {**WIDE_HEADS, **TOP_2, "num_local_experts": 7},
    "qwen3_moe": {**WIDE_HEADS, **QWEN_MOE},
    "qwen2_moe": {**GQA, **QWEN_MOE, "shared_expert_intermediate_size": 72, "mlp_only_layers": [1]},
    "glm4_moe": {**WIDE_HEADS, **DEEPSEEK_MOE},
    "llama4_text": {
        **WIDE_HEADS,
        "num_experts_per_tok": 1,
        "num_local_experts": 7,
        "intermediate_size_mlp": 208,
        "interleave_moe_layer_step": 2,
    },
    "deepseek_v2": {**DEEPSEEK, "q_lora_rank": None},
    "deepseek_v3": {**DEEPSEEK, "q_lora_rank": 88},
}

# These keep a weight as inputs x outputs. All others keep it as nn.Linear does.
INPUTS_FIRST = ("Conv1D", "GptOssExperts", "Llama4TextExperts")


def count_layers(model):
    counts = collections.Counter()
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False):
            if weight.dim() < 2 or name.endswith("bias") or isinstance(module, torch.nn.Embedding):
                continue
            outputs, inputs = weight.shape[-2:]
            if type(module).__name__ in INPUTS_FIRST:
                inputs, outputs = outputs, inputs
            counts[inputs, outputs] += weight.shape[0] if weight.dim() == 3 else 1
    return [[*shape, count] for shape, count in sorted(counts.items())]


for model_type, fields in MODELS.items():
    config = transformers.AutoConfig.for_model(model_type, **fields)
    with torch.device("meta"):
        built = transformers.AutoModelForCausalLM.from_config(config)
    line = {"config": json.loads(config.to_json_string()), "layers": count_layers(built)}
    print(json.dumps(line))
