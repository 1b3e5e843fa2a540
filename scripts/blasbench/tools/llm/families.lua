-- The kinds of model whose config.json can be read, by their `model_type`. Each is described as the
-- transformers package builds it. tests/data/models/ has the layers that it builds for each.

---What a kind of model has beside the usual fields of Llama.
---@class bb.ModelFamily
---@field names? table<string, string> Its own names for usual fields.
---@field needs? string Usual fields that cannot be derived from others if they are missing.
---@field defaults? integer[] The sizes that a `text_config` leaves out: the width, the MLP's width,
---the heads, the vocabulary, the layers, and perhaps the heads of keys and the size of a head.
---@field plain? boolean Its MLP has no gate.
---@field fuses? string "qkv" and "gate_up", where it computes them as one product.
---@field expert_ffn? string The field with the width of an expert, if it has experts.
---@field shared? "count"|"gated"|"one" How its shared experts are given.
---@field dense_layers? "first"|"step"|"interleaved" How its layers without experts are given.
---@field latent? boolean It has latent attention.

local KV_HEADS, HEAD_SIZES = "num_key_value_heads", "num_key_value_heads head_dim"

local DEEPSEEK = {
  latent = true, expert_ffn = "moe_intermediate_size", shared = "count", dense_layers = "first",
}

---@type table<string, bb.ModelFamily>
return {
  llama = { defaults = { 4096, 11008, 32, 32000, 32 } },
  cohere = {},
  granite = {},
  olmo2 = {},
  mistral = { needs = KV_HEADS, defaults = { 4096, 14336, 32, 32000, 32, 8 } },
  qwen2 = { needs = KV_HEADS },
  smollm3 = { needs = KV_HEADS },
  qwen3 = { needs = HEAD_SIZES },
  gemma = { needs = HEAD_SIZES },
  gemma2 = { needs = HEAD_SIZES },
  gemma3_text = { needs = HEAD_SIZES, defaults = { 2304, 9216, 8, 262208, 26, 4, 256 } },
  glm4 = { needs = HEAD_SIZES, fuses = "gate_up" },
  phi3 = { fuses = "qkv gate_up" },

  phi = { plain = true },
  starcoder2 = { plain = true, needs = KV_HEADS },
  gpt_neox = { plain = true, fuses = "qkv" },
  opt = { plain = true, names = { intermediate_size = "ffn_dim" } },
  gpt2 = {
    plain = true,
    fuses = "qkv",
    names = {
      hidden_size = "n_embd", num_attention_heads = "n_head", num_hidden_layers = "n_layer",
      intermediate_size = "n_inner",
    },
  },

  mixtral = { needs = KV_HEADS, expert_ffn = "intermediate_size" },
  phimoe = { needs = KV_HEADS, expert_ffn = "intermediate_size" },
  olmoe = { expert_ffn = "intermediate_size" },
  granitemoe = { expert_ffn = "intermediate_size" },
  gpt_oss = { needs = HEAD_SIZES, expert_ffn = "intermediate_size" },
  qwen3_moe = { needs = KV_HEADS, expert_ffn = "moe_intermediate_size", dense_layers = "step" },
  qwen2_moe = {
    needs = KV_HEADS, expert_ffn = "moe_intermediate_size", shared = "gated", dense_layers = "step",
  },
  glm4_moe = {
    needs = KV_HEADS, expert_ffn = "moe_intermediate_size", shared = "count",
    dense_layers = "first",
  },
  llama4_text = {
    needs = HEAD_SIZES,
    names = { intermediate_size = "intermediate_size_mlp" },
    expert_ffn = "intermediate_size",
    shared = "one",
    dense_layers = "interleaved",
  },

  deepseek_v2 = DEEPSEEK,
  deepseek_v3 = DEEPSEEK,
  kimi_k2 = DEEPSEEK,
}
