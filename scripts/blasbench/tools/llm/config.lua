-- Reads a model from its Hugging Face config.json. docs/models.md gives the rules.
local core = require "blasbench.core"
local FAMILIES = require "blasbench.tools.llm.families"
local Fields = require "blasbench.tools.llm.config_fields"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"
local weight_type = require "blasbench.tools.llm.weight_type"

local config = {}

---The usual field for each dimension that an option can override.
local FIELD_OF = {
  hidden = "hidden_size", ffn = "intermediate_size", heads = "num_attention_heads",
  kv_heads = "num_key_value_heads", head_size = "head_dim", vocab = "vocab_size",
  layers = "num_hidden_layers",
}
local EXPERT_COUNTS = { "num_local_experts", "num_experts", "n_routed_experts" }

---For a file without `model_type`: the first of these fields that it has, and the type it suggests.
local TYPE_BY_FIELD = {
  { "kv_lora_rank", "deepseek_v3" }, { "n_routed_experts", "glm4_moe" },
  { "shared_expert_intermediate_size", "qwen2_moe" }, { "moe_intermediate_size", "qwen3_moe" },
  { "num_experts_per_tok", "olmoe" }, { "n_embd", "gpt2" },
}

---@param fields bb.ConfigFields
---@param overrides table<string, any>
---@param notes string[]
---@return string model_type One of FAMILIES.
local function choose_type(fields, overrides, notes)
  local named = fields:get "model_type"
  if FAMILIES[named] then
    return named
  elseif named ~= nil and not overrides.mlp then
    local message = "blasbench does not know the model_type '%s'. It knows %s. If the model is "
      .. "built like one of those, say with --mlp whether its MLP is gated or plain"
    local known = table.concat(text.sorted_keys(FAMILIES), ", ")
    fields:refuse(message, tostring(named):sub(1, 60), known)
  end
  local similar = "llama"
  for index = #TYPE_BY_FIELD, 1, -1 do
    if fields:has(TYPE_BY_FIELD[index][1]) then
      similar = TYPE_BY_FIELD[index][2]
    end
  end
  local note = "%s has no model_type that blasbench knows, and is taken to be built like %s."
  table.insert(notes, note:format(fields.path, similar))
  return similar
end

---@param fields bb.ConfigFields
---@return bb.LatentAttention
local function read_latent_attention(fields)
  -- A rank of null means that the queries are not compressed.
  if not fields:has "q_lora_rank" then
    fields:refuse "q_lora_rank is missing"
  end
  return {
    q_rank = fields:optional_count "q_lora_rank",
    kv_rank = fields:count "kv_lora_rank",
    key_size = fields:count "qk_nope_head_dim",
    rotary_size = fields:count "qk_rope_head_dim",
    value_size = fields:count "v_head_dim",
  }
end

---@param list any[]
---@return table<any, boolean>
local function set_of(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

---Returns how many of the layers have experts.
---@param fields bb.ConfigFields
---@param family bb.ModelFamily
---@param layers integer
---@return integer
local function count_expert_layers(fields, family, layers)
  if family.dense_layers == "first" then
    if (fields:get "moe_layer_freq" or 1) ~= 1 then
      fields:refuse "blasbench understands moe_layer_freq only if it is 1"
    end
    return math.max(0, layers - fields:count("first_k_dense_replace", 0))
  elseif not family.dense_layers then
    return layers
  end
  local is_interleaved = family.dense_layers == "interleaved"
  local step_field = is_interleaved and "interleave_moe_layer_step" or "decoder_sparse_step"
  local step = fields:optional_count(step_field) or 1
  local is_dense = set_of(fields:list "mlp_only_layers")
  local is_listed = is_interleaved and fields:get "moe_layers" and set_of(fields:list "moe_layers")
  local count = 0
  for layer = 0, layers - 1 do
    local has_experts = (layer + 1) % step == 0 and not is_dense[layer]
    if is_listed then
      has_experts = is_listed[layer]
    end
    if has_experts then
      count = count + 1
    end
  end
  return count
end

---@param fields bb.ConfigFields
---@return integer
local function count_experts(fields)
  local count
  for _, name in ipairs(EXPERT_COUNTS) do
    local given = fields:optional_count(name)
    if count and given and given ~= count then
      fields:refuse("%s is %d, but another field gives %d experts", name, given, count)
    end
    count = count or given
  end
  return count or fields:refuse("one of %s is needed", table.concat(EXPERT_COUNTS, ", "))
end

---@param fields bb.ConfigFields
---@param family bb.ModelFamily
---@param layers integer
---@return bb.Experts
local function read_experts(fields, family, layers)
  local experts = {
    count = count_experts(fields),
    per_token = fields:count "num_experts_per_tok",
    ffn = fields:count(family.expert_ffn),
    layers = count_expert_layers(fields, family, layers),
    shared_ffn = 0,
  }
  -- gpt-oss repeats that number under another name.
  if (fields:get "experts_per_token" or experts.per_token) ~= experts.per_token then
    fields:refuse "experts_per_token differs from num_experts_per_tok"
  elseif experts.per_token > experts.count then
    fields:refuse("num_experts_per_tok is more than the %d experts", experts.count)
  end
  if family.shared == "count" then
    experts.shared_ffn = experts.ffn * fields:count("n_shared_experts", 0)
  elseif family.shared == "gated" then
    experts.shared_ffn = fields:count("shared_expert_intermediate_size", 0)
    experts.has_shared_gate = true
  elseif family.shared == "one" then
    experts.shared_ffn = experts.ffn
  end
  return experts
end

local ATTENTION_LAYERS =
  { full_attention = true, sliding_attention = true, chunked_attention = true }

---@param fields bb.ConfigFields
---@param hidden integer
local function refuse_other_layers(fields, hidden)
  for _, kind in ipairs(fields:list "layer_types") do
    if not ATTENTION_LAYERS[kind] then
      fields:refuse("blasbench does not understand '%s' in layer_types", tostring(kind):sub(1, 60))
    end
  end
  if (fields:get "word_embed_proj_dim" or hidden) ~= hidden then
    fields:refuse "blasbench understands word_embed_proj_dim only if it is hidden_size"
  end
end

---The dimensions in the order of a family's `defaults`.
local DEFAULTED = { "hidden", "ffn", "heads", "vocab", "layers", "kv_heads", "head_size" }

---transformers leaves those sizes out of a `text_config` that have their class's default values.
---@param fields bb.ConfigFields
---@param family bb.ModelFamily
---@param notes string[]
local function add_defaults(fields, family, notes)
  local added = {}
  for index, value in ipairs(family.defaults or {}) do
    local name = FIELD_OF[DEFAULTED[index]]
    if not fields:has(name) then
      fields:set(name, value)
      table.insert(added, ("%s=%d"):format(name, value))
    end
  end
  if added[1] then
    local note = "%s leaves some sizes at the defaults of transformers: %s."
    table.insert(notes, note:format(fields.path, table.concat(added, ", ")))
  end
end

---Other kinds of model give these dimensions in fields of their own, which an option can replace.
local FOREIGN_FIELDS = {
  { "multi_query", "kv_heads" }, { "multi_query_attention", "kv_heads" },
  { "num_kv_heads", "kv_heads" }, { "n_head_kv", "kv_heads" }, { "kv_channels", "head_size" },
}

---@param fields bb.ConfigFields
---@param overrides table<string, any>
local function refuse_foreign_fields(fields, overrides)
  for _, pair in ipairs(FOREIGN_FIELDS) do
    local name, dimension = table.unpack(pair)
    if fields:get(name) and not overrides[dimension] then
      local option = dimension:gsub("_", "-")
      fields:refuse("blasbench does not understand %s; give --%s in its place", name, option)
    end
  end
end

---@param fields bb.ConfigFields
---@param family bb.ModelFamily
---@param overrides table<string, any>
---@param model bb.Model
local function refuse_idle_overrides(fields, family, overrides, model)
  local has_only_experts = model.experts and model.experts.layers == model.layers
  if model.latent and (overrides.kv_heads or overrides.head_size) then
    fields:refuse "--kv-heads and --head-size do not apply to latent attention; edit the file"
  elseif overrides.ffn and has_only_experts and family.expert_ffn ~= FIELD_OF.ffn then
    fields:refuse("--ffn does not apply, since every layer has experts; edit %s", family.expert_ffn)
  end
end

---Reads the sizes that every model has.
---@param fields bb.ConfigFields
---@param family bb.ModelFamily
---@param overrides table<string, any>
---@param model bb.Model
local function read_dimensions(fields, family, overrides, model)
  local field_of = {}
  for _, dimension in ipairs(text.sorted_keys(FIELD_OF)) do
    local usual = FIELD_OF[dimension]
    field_of[dimension] = (family.names or {})[usual] or usual
    if overrides[dimension] then
      fields:set(field_of[dimension], overrides[dimension])
      model.name = ("%s %s=%d"):format(model.name, dimension, fields:count(field_of[dimension]))
    end
    local is_derived = dimension == "kv_heads" or dimension == "head_size"
    local is_needed = not is_derived or (family.needs or ""):find(usual)
    -- GPT-2's MLP is four times as wide as the model unless the file says otherwise.
    if is_needed and not fields:has(field_of[dimension]) and field_of[dimension] ~= "n_inner" then
      local message = "%s is missing; add it, or give --%s"
      fields:refuse(message, field_of[dimension], (dimension:gsub("_", "-")))
    end
  end
  model.hidden, model.heads = fields:count(field_of.hidden), fields:count(field_of.heads)
  model.layers, model.vocab = fields:count(field_of.layers), fields:count(field_of.vocab)
  model.kv_heads = fields:optional_count(field_of.kv_heads) or model.heads
  model.head_size = fields:optional_count(field_of.head_size)
    or math.max(1, model.hidden // model.heads)
  if field_of.ffn == "n_inner" and not fields:get "n_inner" then
    fields:set("n_inner", 4 * model.hidden)
  end
  model.ffn = fields:count(field_of.ffn)
end

---Returns a transformer's dimensions, with `notes` on what was assumed. The overrides may be
---`hidden`, `ffn`, `heads`, `kv_heads`, `head_size`, `vocab`, `layers` and `mlp`.
---@param path string A config.json, or a folder that has one.
---@param overrides? table<string, any> These replace the file's values.
---@return bb.Model
function config.read(path, overrides)
  if type(path) ~= "string" or type(overrides or {}) ~= "table" then
    core.usage_error "read_model takes the path of a config.json, and perhaps a table of dimensions"
  end
  overrides = overrides or {}
  values.check_fields(overrides, "read_model", text.sorted_keys(FIELD_OF), { "mlp" })
  if overrides.mlp and overrides.mlp ~= "gated" and overrides.mlp ~= "plain" then
    core.usage_error "read_model: mlp must be gated or plain"
  end
  local in_folder = path .. "/config.json"
  local whole = Fields.read(core.file_size(in_folder) and in_folder or path)
  ---@type table<string, any>
  local model = { name = text.valid(path), notes = {} }
  local fields = whole:object "text_config" or whole
  if fields ~= whole then
    local note = "%s is multimodal, and only its language model is measured."
    table.insert(model.notes, note:format(whole.path))
  end
  local model_type = choose_type(fields, overrides, model.notes)
  local family = FAMILIES[model_type]
  if fields ~= whole and fields:get "model_type" == model_type then
    add_defaults(fields, family, model.notes)
  end
  refuse_foreign_fields(fields, overrides)
  read_dimensions(fields, family, overrides, model)
  model.gated = (overrides.mlp or (family.plain and "plain")) ~= "plain"
  model.fuses_qkv = (family.fuses or ""):find "qkv" ~= nil
  model.fuses_gate_up = (family.fuses or ""):find "gate_up" ~= nil
  model.latent = family.latent and read_latent_attention(fields) or nil
  model.experts = family.expert_ffn and read_experts(fields, family, model.layers) or nil
  refuse_other_layers(fields, model.hidden)
  refuse_idle_overrides(fields, family, overrides, model)
  if tostring(whole:list("architectures")[1]):find "Classification$" then
    model.vocab = nil
    table.insert(model.notes, whole.path .. " is a classifier, so it has no layer of logits.")
  end
  weight_type.read(whole, fields, model)
  fields:refuse_unread(model_type)
  return model
end

return config
