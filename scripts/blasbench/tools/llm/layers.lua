-- The linear layers of a transformer, and one GPU's share of each under tensor parallelism.
local core = require "blasbench.core"

---@class bb.LatentAttention
---@field q_rank? integer Nil if the queries are not compressed.
---@field kv_rank integer
---@field key_size integer The part of a head's key that has no rotary position.
---@field rotary_size integer
---@field value_size integer

---@class bb.Experts
---@field count integer
---@field per_token integer
---@field ffn integer The width of one expert.
---@field layers integer How many layers have experts. The others have the model's dense MLP.
---@field shared_ffn integer The width of the shared experts together, or 0.
---@field has_shared_gate? boolean

---@class bb.Model
---@field name string
---@field hidden integer
---@field ffn integer
---@field heads integer
---@field kv_heads integer
---@field head_size integer
---@field layers integer
---@field vocab? integer Nil if it has no output layer.
---@field gated boolean
---@field fuses_qkv boolean
---@field fuses_gate_up boolean
---@field latent? bb.LatentAttention
---@field experts? bb.Experts
---@field type? string The type in which its weights are stored, unless that is bf16.
---@field scaling? string The scaling of its FP8 weights.
---@field notes string[] What the user should know about this description.

---@class bb.Linear
---@field name string
---@field outputs integer
---@field inputs integer
---@field uses integer How many layers have it.
---@field is_routed? boolean Each expert has one, and gets only some of the tokens.
---@field is_wide? boolean It stays in 16 bits in a model that is served in FP8.

local layers = {}

---@param model bb.Model
---@param tp integer
local function check_division(model, tp)
  local heads, kv_heads, experts = model.heads, model.kv_heads, model.experts
  local divides = heads % tp == 0
  local sizes = ("heads=%d"):format(heads)
  if not model.latent then
    -- If there are fewer KV heads than GPUs, each GPU gets a copy of one.
    divides = divides and math.max(kv_heads, tp) % math.min(kv_heads, tp) == 0
    sizes = sizes .. (", kv-heads=%d"):format(kv_heads)
  end
  if experts then
    divides = divides and experts.ffn % tp == 0 and experts.shared_ffn % tp == 0
    sizes = sizes .. (", experts of %d"):format(experts.ffn)
  end
  if not divides or model.ffn % tp ~= 0 then
    local message = "--tp %d does not divide %s, with %s and ffn=%d"
    core.usage_error(message:format(tp, model.name, sizes, model.ffn))
  end
end

---@alias bb.AddLinear fun(name: string, outputs: integer, inputs: integer): bb.Linear

---@param add bb.AddLinear
---@param model bb.Model
---@param tp integer
local function add_attention(add, model, tp)
  local query_width = model.heads // tp * model.head_size
  local kv_width = math.max(1, model.kv_heads // tp) * model.head_size
  if model.fuses_qkv then
    add("qkv", query_width + 2 * kv_width, model.hidden)
  else
    add("q", query_width, model.hidden)
    add("k", kv_width, model.hidden)
    add("v", kv_width, model.hidden)
  end
  add("out", model.hidden, query_width)
end

---Every GPU has the whole of the compressions, and its own heads of the rest.
---@param add bb.AddLinear
---@param model bb.Model
---@param latent bb.LatentAttention
---@param tp integer
local function add_latent_attention(add, model, latent, tp)
  local heads = model.heads // tp
  local query_width = heads * (latent.key_size + latent.rotary_size)
  if latent.q_rank then
    add("q_a", latent.q_rank, model.hidden)
    add("q_b", query_width, latent.q_rank)
  else
    add("q", query_width, model.hidden)
  end
  add("kv_a", latent.kv_rank + latent.rotary_size, model.hidden)
  add("kv_b", heads * (latent.key_size + latent.value_size), latent.kv_rank)
  add("out", model.hidden, heads * latent.value_size)
end

---@param add bb.AddLinear
---@param model bb.Model
---@param prefix string
---@param ffn integer
local function add_mlp(add, model, prefix, ffn)
  if not model.gated then
    add(prefix .. "up", ffn, model.hidden)
  elseif model.fuses_gate_up then
    add(prefix .. "gate_up", 2 * ffn, model.hidden)
  else
    add(prefix .. "gate", ffn, model.hidden)
    add(prefix .. "up", ffn, model.hidden)
  end
  add(prefix .. "down", model.hidden, ffn)
end

---@param add bb.AddLinear
---@param model bb.Model
---@param experts bb.Experts
---@param tp integer
local function add_experts(add, model, experts, tp)
  local ffn = experts.ffn // tp
  add("router", experts.count, model.hidden).is_wide = true
  if model.gated then
    add("experts_gate_up", 2 * ffn, model.hidden).is_routed = true
  else
    add("experts_up", ffn, model.hidden).is_routed = true
  end
  add("experts_down", model.hidden, ffn).is_routed = true
  if experts.shared_ffn > 0 then
    add_mlp(add, model, "shared_", experts.shared_ffn // tp)
  end
  if experts.has_shared_gate then
    add("shared_router", 1, model.hidden).is_wide = true
  end
end

---@param model bb.Model
---@param tp integer The tensor-parallel degree.
---@return bb.Linear[]
function layers.of(model, tp)
  check_division(model, tp)
  local list = {}
  ---@param uses integer
  ---@return bb.AddLinear
  local function adder(uses)
    return function(name, outputs, inputs)
      local linear = { name = name, outputs = outputs, inputs = inputs, uses = uses }
      if uses > 0 then
        table.insert(list, linear)
      end
      return linear
    end
  end
  if model.latent then
    add_latent_attention(adder(model.layers), model, model.latent, tp)
  else
    add_attention(adder(model.layers), model, tp)
  end
  local expert_layers = model.experts and model.experts.layers or 0
  add_mlp(adder(model.layers - expert_layers), model, "", model.ffn // tp)
  if model.experts then
    add_experts(adder(expert_layers), model, model.experts, tp)
  end
  if model.vocab then
    adder(1)("logits", (model.vocab + tp - 1) // tp, model.hidden).is_wide = true
  end
  return list
end

return layers
