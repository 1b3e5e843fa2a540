-- The GEMMs of a transformer, for prefill and decode
local bb = require "blasbench"

local DIMENSIONS = { "hidden", "ffn", "heads", "kv_heads", "vocab", "layers" }

---Each model's dimensions, in that order. Those that are `plain` have no gate in their MLP.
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
local names = {}
for name in pairs(MODELS) do
  names[#names + 1] = name
end
table.sort(names)

local on_cpu = bb.default_device() == "cpu"
local standard = on_cpu and "gpt2" or "llama3-8b"
local opt = bb.options {
  model = { nil, table.concat(names, ", ") .. " (default: " .. standard .. ")", kind = "strings" },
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

---@param format string
---@param ... any
local function refuse(format, ...)
  error(format:format(...), 0)
end

---@param option string
---@param value any
---@return integer?
local function counted(option, value)
  local whole = type(value) == "number" and math.tointeger(value)
  if value ~= nil and not (whole and whole >= 1 and whole <= 1 << 24) then
    refuse("--%s must be a whole number from 1 to 2^24 (got %s)", option:gsub("_", "-"), value)
  end
  return whole or nil
end

---@param name string
---@return table<string, any>
local function model_named(name)
  local known = name == "custom" and opt.hidden and {} or MODELS[name:lower()]
  if not known then
    refuse("unknown model '%s'; use one of %s, or give --hidden", name, table.concat(names, ", "))
  end
  ---@type table<string, any>
  local model = { name = name:lower(), gated = opt.mlp == "gated" or not (opt.mlp or known.plain) }
  for index, dimension in ipairs(DIMENSIONS) do
    model[dimension] = counted(dimension, opt[dimension]) or known[index]
    if known[index] and model[dimension] ~= known[index] then
      model.name = ("%s %s=%d"):format(model.name, dimension, model[dimension])
    end
  end
  local head_size = counted("head_size", opt.head_size)
  if not (model.heads and head_size) and model.hidden % (model.heads or head_size or 128) ~= 0 then
    refuse("hidden=%d is no whole number of heads; set both --heads and --head-size", model.hidden)
  end
  model.heads = model.heads or model.hidden // (head_size or 128)
  model.head_size = head_size or model.hidden // model.heads
  model.kv_heads, model.ffn = model.kv_heads or model.heads, model.ffn or (4 * model.hidden)
  if model.heads % model.kv_heads ~= 0 then
    refuse(
      "%d heads cannot share %d of keys and values; --kv-heads must divide them",
      model.heads,
      model.kv_heads
    )
  end
  return model
end

---One GPU's share of each weight, as its name, outputs, inputs and uses in a pass. Heads of keys
---and values are repeated where there are fewer than GPUs.
---@param model table<string, any>
---@param tp integer
---@return [string, integer, integer, integer][]
local function weights(model, tp)
  local heads, shared, layers = model.heads, model.kv_heads, model.layers or 1
  if heads % tp ~= 0 or model.ffn % tp ~= 0 or math.max(shared, tp) % math.min(shared, tp) ~= 0 then
    local message = "--tp %d does not divide %s, with heads=%d, kv-heads=%d and ffn=%d"
    refuse(message, tp, model.name, heads, shared, model.ffn)
  end
  local queries, ffn = heads // tp * model.head_size, model.ffn // tp
  return {
    { "qkv", queries + 2 * math.max(1, shared // tp) * model.head_size, model.hidden, layers },
    { "out", model.hidden, queries, layers },
    { model.gated and "gate_up" or "up", model.gated and 2 * ffn or ffn, model.hidden, layers },
    { "down", model.hidden, ffn, layers },
    model.vocab and { "logits", (model.vocab + tp - 1) // tp, model.hidden, 1 },
  }
end

opt.mlp = opt.mlp and opt.mlp:lower()
if opt.mode:lower() == "untimed" then
  refuse "--mode must be one that times the calls"
elseif opt.mlp and opt.mlp ~= "gated" and opt.mlp ~= "plain" then
  refuse("--mlp must be gated or plain (got '%s')", opt.mlp)
end

---@param cases table[] gets those of one pass through a model
---@param pass table<string, any> its model's name, tp, phase and tokens
---@param model table<string, any>
local function add_pass(cases, pass, model)
  for _, weight in ipairs(weights(model, pass.tp)) do
    local layer, m, k, uses = table.unpack(weight)
    -- Of a prompt, only the last token's logits are needed.
    local n = layer == "logits" and pass.phase == "prefill" and 1 or pass.tokens
    cases[#cases + 1] = bb.merge(pass, { layer = layer, uses = uses, m = m, n = n, k = k })
  end
end

local cases = {}
for _, name in ipairs(opt.model or { opt.hidden and "custom" or standard }) do
  local model = model_named(name)
  for _, tp in ipairs(opt.tp) do
    for _, phase in ipairs(opt.phase) do
      phase = phase:lower()
      if phase ~= "prefill" and phase ~= "decode" then
        refuse("--phase must be prefill or decode (got '%s')", phase)
      end
      for _, tokens in ipairs(opt[phase]) do
        local pass = { model = model.name, tp = counted("tp", tp), phase = phase }
        add_pass(cases, bb.merge(pass, { tokens = counted(phase, tokens) }), model)
      end
    end
  end
end

-- A linear layer's y = x W^T is, in column-major terms, W transposed times x.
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

---@param rows bb.Results of one pass
---@return table<string, any>
local function total(rows)
  local sum, time, flops, bytes = bb.merge(rows.key), 0, 0, 0
  for _, repeats in ipairs(rows:group "layer") do
    local row = repeats[1]
    if not row.time_us then
      local reason = ("%s has no time: %s"):format(row.layer, row.status)
      return bb.merge(sum, { reason = reason, ["tokens/s"] = "-" })
    end
    time = time + row.uses * row.time_us
    flops, bytes = flops + 1.0 * row.uses * row.flops, bytes + 1.0 * row.uses * row.bytes
  end
  sum.time_us, sum.gflops, sum.gbps = time, flops / time / 1e3, bytes / time / 1e3
  sum["tokens/s"] = 1e6 * sum.tokens / time
  return sum
end

local PASS = "A pass through every layer: its GEMMs alone, without attention or communication"
local tables = {}
for _, group in ipairs(results:group("device", "model", "type")) do
  local device, model, type = table.unpack(group.values)
  local passes = {}
  print(("device %s, %s, %s, %s, %s cache"):format(device, model, type, opt.mode, opt.cache))
  local each = "seed,tp,phase,tokens,layer,m,n,k,time_us,gflops,gbps,pct_peak,bound,in_l2,"
    .. "checked,settled,status,reason"
  print(bb.table(group, bb.range(each)))
  for index, pass in ipairs(group:group("seed", "tp", "phase", "tokens")) do
    passes[index] = total(pass)
  end
  local fields = bb.range "seed,tp,phase,tokens,time_us,gflops,gbps,tokens/s,reason"
  print(("\n%s\n%s\n"):format(PASS, bb.table(passes, fields)))
  local title = ("%s, %s, on device %s. %s"):format(model, type, device, PASS)
  tables[#tables + 1] = { title = title, rows = passes, fields = fields, files_only = true }
end
bb.report { tables = tables }
