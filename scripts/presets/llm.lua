-- The GEMMs of a transformer, for prefill and decode
local bb = require "blasbench"

local DIMENSIONS = { "hidden", "ffn", "heads", "kv_heads", "vocab", "layers" }

---Each model's dimensions, in the order of DIMENSIONS. A `plain` model has no gate in its MLP.
local MODELS = {
  ["gpt2"] = { 768, 3072, 12, 12, 50257, 12, plain = true },
  ["gpt3-175b"] = { 12288, 49152, 96, 96, 50257, 96, plain = true },
  ["llama2-7b"] = { 4096, 11008, 32, 32, 32000, 32 },
  ["llama3-8b"] = { 4096, 14336, 32, 8, 128256, 32 },
  ["llama3-70b"] = { 8192, 28672, 64, 8, 128256, 80 },
  ["llama3-405b"] = { 16384, 53248, 128, 8, 128256, 126 },
  ["mistral-7b"] = { 4096, 14336, 32, 8, 32000, 32 },
  ["qwen2.5-7b"] = { 3584, 18944, 28, 4, 152064, 28 },
  ["qwen2.5-72b"] = { 8192, 29568, 64, 8, 152064, 80 },
}
local model_names = {}
for name in pairs(MODELS) do
  table.insert(model_names, name)
end
table.sort(model_names)
local model_list = table.concat(model_names, ", ")

local on_cpu = bb.default_device() == "cpu"
local default_model = on_cpu and "gpt2" or "llama3-8b"
local opt = bb.options {
  model = { nil, model_list .. " (default: " .. default_model .. ")", kind = "strings" },
  hidden = { nil, "width of the model; each dimension overrides --model's", kind = "number" },
  ffn = { nil, "width of the MLP (default: 4 x hidden)", kind = "number" },
  heads = { nil, "attention heads (default: hidden / head-size)", kind = "number" },
  kv_heads = { nil, "heads of keys and values (default: heads)", kind = "number" },
  head_size = { nil, "width of a head (default: hidden / heads, or 128)", kind = "number" },
  vocab = { nil, "size of the vocabulary (default: no output layer)", kind = "number" },
  layers = { nil, "layers (default: 1)", kind = "number" },
  mlp = { nil, "gated, as in Llama, or plain, as in GPT (default: gated)", kind = "string" },
  phase = { { "prefill", "decode" }, "prefill, decode or both" },
  prefill = { on_cpu and { 128 } or { 512, 4096 }, "tokens of a prompt" },
  decode = { on_cpu and { 1, 16 } or { 1, 16, 128 }, "tokens that are decoded at once" },
  tp = { { 1 }, "tensor-parallel degrees; one GPU's share is measured" },
  type = { { on_cpu and "f32" or "bf16" }, "precisions" },
  mode = { "burst", "burst, sustained or latency" },
  cache = { "cold", "cold, as weights are when their layer comes round again, or warm" },
}
bb.require_one_library()

---@param format string
---@param ... any
local function usage_error(format, ...)
  error(format:format(...), 0)
end

---Returns an option's value as an integer, or nil if the option is not given.
---@param option string
---@param value any
---@return integer?
local function checked_count(option, value)
  if value == nil then
    return nil
  end
  local count = type(value) == "number" and math.tointeger(value)
  if not count or count < 1 or count > 1 << 24 then
    usage_error("--%s must be a whole number from 1 to 2^24 (got %s)", option:gsub("_", "-"), value)
  end
  return count --[[@as integer]]
end

---Returns a model's dimensions, with the options' overrides and with all defaults filled in.
---@param name string
---@return table<string, any>
local function model_named(name)
  local known = MODELS[name:lower()]
  if name == "custom" and opt.hidden then
    known = {}
  elseif not known then
    usage_error("unknown model '%s'; use one of %s, or give --hidden", name, model_list)
  end
  ---@type table<string, any>
  local model = { name = name:lower(), gated = not known.plain }
  if opt.mlp then
    model.gated = opt.mlp == "gated"
  end
  for index, dimension in ipairs(DIMENSIONS) do
    model[dimension] = checked_count(dimension, opt[dimension]) or known[index]
    if known[index] and model[dimension] ~= known[index] then
      model.name = ("%s %s=%d"):format(model.name, dimension, model[dimension])
    end
  end
  -- Unless both the number of heads and their size are given, one follows from the other.
  local head_size = checked_count("head_size", opt.head_size)
  if not (model.heads and head_size) and model.hidden % (model.heads or head_size or 128) ~= 0 then
    local message = "hidden=%d is no whole number of heads; set both --heads and --head-size"
    usage_error(message, model.hidden)
  end
  model.heads = model.heads or model.hidden // (head_size or 128)
  model.head_size = head_size or model.hidden // model.heads
  model.kv_heads = model.kv_heads or model.heads
  model.ffn = model.ffn or (4 * model.hidden)
  if model.heads % model.kv_heads ~= 0 then
    usage_error(
      "%d heads cannot share %d of keys and values; --kv-heads must divide them",
      model.heads,
      model.kv_heads
    )
  end
  return model
end

---Returns one GPU's part of each weight matrix, as { name, outputs, inputs, uses in one pass }.
---If there are fewer KV heads than GPUs, each GPU gets a copy of one.
---@param model table<string, any>
---@param tp integer The tensor-parallel degree.
---@return [string, integer, integer, integer][]
local function weights_of(model, tp)
  local heads, kv_heads, hidden = model.heads, model.kv_heads, model.hidden
  local kv_heads_fit = math.max(kv_heads, tp) % math.min(kv_heads, tp) == 0
  if heads % tp ~= 0 or model.ffn % tp ~= 0 or not kv_heads_fit then
    local message = "--tp %d does not divide %s, with heads=%d, kv-heads=%d and ffn=%d"
    usage_error(message, tp, model.name, heads, kv_heads, model.ffn)
  end
  local layers = model.layers or 1
  local query_width = heads // tp * model.head_size
  local kv_width = math.max(1, kv_heads // tp) * model.head_size
  local ffn = model.ffn // tp
  local weights = {
    { "qkv", query_width + 2 * kv_width, hidden, layers },
    { "out", hidden, query_width, layers },
    model.gated and { "gate_up", 2 * ffn, hidden, layers } or { "up", ffn, hidden, layers },
    { "down", hidden, ffn, layers },
  }
  if model.vocab then
    table.insert(weights, { "logits", (model.vocab + tp - 1) // tp, hidden, 1 })
  end
  return weights
end

opt.mlp = opt.mlp and opt.mlp:lower()
if opt.mode:lower() == "untimed" then
  usage_error "--mode must be one that times the calls"
elseif opt.mlp and opt.mlp ~= "gated" and opt.mlp ~= "plain" then
  usage_error("--mlp must be gated or plain (got '%s')", opt.mlp)
end

---Adds the GEMMs of one forward pass through a model.
---@param cases table[]
---@param pass { model: string, tp: integer, phase: string, tokens: integer }
---@param model table<string, any>
local function add_pass(cases, pass, model)
  for _, weight in ipairs(weights_of(model, pass.tp)) do
    local layer, m, k, uses = table.unpack(weight)
    local n = pass.tokens
    -- Only the last token of a prompt needs its logits.
    if layer == "logits" and pass.phase == "prefill" then
      n = 1
    end
    table.insert(cases, bb.merge(pass, { layer = layer, uses = uses, m = m, n = n, k = k }))
  end
end

local cases = {}
for _, name in ipairs(opt.model or { opt.hidden and "custom" or default_model }) do
  local model = model_named(name)
  for _, tp in ipairs(opt.tp) do
    for _, phase in ipairs(opt.phase) do
      phase = phase:lower()
      if phase ~= "prefill" and phase ~= "decode" then
        usage_error("--phase must be prefill or decode (got '%s')", phase)
      end
      for _, tokens in ipairs(opt[phase]) do
        local pass = {
          model = model.name,
          tp = checked_count("tp", tp),
          phase = phase,
          tokens = checked_count(phase, tokens),
        }
        add_pass(cases, pass, model)
      end
    end
  end
end

-- A linear layer computes y = x W^T. In column-major terms, that is W transposed times x.
local results = bb.sweep {
  routine = "gemm",
  transa = "T",
  type = opt.type,
  mode = opt.mode,
  cache = opt.cache,
  vars = { model = "", tp = 0, phase = "", tokens = 0, layer = "", uses = 0 },
  cases = cases,
}
if bb.settings().dry_run or bb.settings().shard then
  return results
end

---Adds up the GEMMs of one pass.
---@param rows bb.Results The rows of that pass.
---@return table<string, any>
local function pass_total(rows)
  local total = bb.merge(rows.key)
  local time_us, flops, bytes = 0, 0, 0
  -- If an option repeats a value, a layer has several rows. Only the first counts.
  for _, layer_rows in ipairs(rows:group "layer") do
    local row = layer_rows[1]
    if not row.time_us then
      local reason = ("%s has no time: %s"):format(row.layer, row.status)
      return bb.merge(total, { reason = reason, ["tokens/s"] = "-" })
    end
    time_us = time_us + row.uses * row.time_us
    -- The factor 1.0 makes these floats, since integers could overflow.
    flops = flops + 1.0 * row.uses * row.flops
    bytes = bytes + 1.0 * row.uses * row.bytes
  end
  total.time_us = time_us
  total.gflops = flops / time_us / 1e3
  total.gbps = bytes / time_us / 1e3
  total["tokens/s"] = 1e6 * total.tokens / time_us
  return total
end

local PASS_TITLE = "A pass through every layer: its GEMMs alone, without attention or communication"
local tables = {}
for _, group in ipairs(results:group("device", "model", "type")) do
  local device, model, type_name = table.unpack(group.values)
  print(("device %s, %s, %s, %s, %s cache"):format(device, model, type_name, opt.mode, opt.cache))
  local gemm_fields = "seed,tp,phase,tokens,layer,m,n,k,time_us,gflops,gbps,pct_peak,bound,in_l2,"
    .. "checked,settled,status,reason"
  print(bb.table(group, bb.range(gemm_fields)))

  local passes = {}
  for index, pass in ipairs(group:group("seed", "tp", "phase", "tokens")) do
    passes[index] = pass_total(pass)
  end
  local fields = bb.range "seed,tp,phase,tokens,time_us,gflops,gbps,tokens/s,reason"
  print(("\n%s\n%s\n"):format(PASS_TITLE, bb.table(passes, fields)))
  local title = ("%s, %s, on device %s. %s"):format(model, type_name, device, PASS_TITLE)
  table.insert(tables, { title = title, rows = passes, fields = fields, files_only = true })
end
bb.report { tables = tables }
