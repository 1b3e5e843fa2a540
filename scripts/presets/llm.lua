-- The GEMMs of a transformer, for prefill, decode and training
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
  config = { nil, "a model's config.json from Hugging Face, or its folder", kind = "strings" },
  hidden = { nil, "width of the model; without --model, it starts a new one", kind = "number" },
  ffn = { nil, "width of the MLP (default: 4 x hidden)", kind = "number" },
  heads = { nil, "attention heads (default: hidden / head-size)", kind = "number" },
  kv_heads = { nil, "heads of keys and values (default: heads)", kind = "number" },
  head_size = { nil, "width of a head (default: hidden / heads, or 128)", kind = "number" },
  vocab = { nil, "size of the vocabulary (default: no output layer)", kind = "number" },
  layers = { nil, "layers (default: 1)", kind = "number" },
  mlp = { nil, "gated, as in Llama, or plain, as in GPT (default: gated)", kind = "string" },
  projections = {
    nil, "fused or separate qkv and gate_up (default: fused, or with --config as in transformers)",
    kind = "string",
  },
  experts = { nil, "grouped in one call if possible, or separate", kind = "string" },
  phase = { nil, "prefill, decode or train (default: the first two, and train with --train)" },
  prefill = { on_cpu and { 128 } or { 512, 4096 }, "tokens of a prompt" },
  decode = { on_cpu and { 1, 16 } or { 1, 16, 128 }, "tokens that are decoded at once" },
  train = { nil, "tokens of a training step (default: 8192, or 128 on the CPU)" },
  tp = { { 1 }, "tensor-parallel degrees; one GPU's share is measured" },
  type = { nil, "precisions (default: the model's, or bf16; f32 on the CPU)" },
  scaling = { nil, "FP8's scales: tensor, row, block, mx or none", kind = "string" },
  tuning = { nil, "a record of tune; predicts the time under blasbench apply", kind = "string" },
  mode = { "burst", "burst, sustained or latency" },
  cache = { "cold", "cold, as weights are when their layer comes round again, or warm" },
}
bb.require_one_library()
opt.phase = opt.phase or { "prefill", "decode", opt.train and "train" }
opt.train = opt.train or { on_cpu and 128 or 8192 }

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
---@return bb.Model
local function model_named(name)
  local known = MODELS[name:lower()]
  if name == "custom" and opt.hidden then
    known = {}
  elseif not known then
    usage_error("unknown model '%s'; use one of %s, or give --hidden", name, model_list)
  end
  ---@type table<string, any>
  local model = { name = name:lower(), gated = not known.plain, notes = {} }
  model.fuses_qkv, model.fuses_gate_up = true, true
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
  model.layers = model.layers or 1
  if model.heads % model.kv_heads ~= 0 then
    usage_error(
      "%d heads cannot share %d of keys and values; --kv-heads must divide them",
      model.heads,
      model.kv_heads
    )
  end
  return model
end

---Returns an option's word in lower case, which must be one of the choices.
---@param option string
---@param word string?
---@param ... string The choices.
---@return string?
local function checked_choice(option, word, ...)
  if not word then
    return nil
  end
  local choices = { ... }
  for _, choice in ipairs(choices) do
    if tostring(word):lower() == choice then
      return choice
    end
  end
  local listed = table.concat(choices, ", ", 1, #choices - 1) .. " or " .. choices[#choices]
  return usage_error("--%s must be %s (got '%s')", option, listed, word)
end

opt.mlp = checked_choice("mlp", opt.mlp, "gated", "plain")
opt.projections = checked_choice("projections", opt.projections, "fused", "separate")
opt.experts = checked_choice("experts", opt.experts, "grouped", "separate")
opt.scaling = checked_choice("scaling", opt.scaling, "tensor", "row", "block", "mx", "none")
if opt.mode:lower() == "untimed" then
  usage_error "--mode must be one that times the calls"
end

---@type bb.Model[]
local models = {}
for _, path in ipairs(opt.config or {}) do
  local overrides = { mlp = opt.mlp, head_size = checked_count("head_size", opt.head_size) }
  for _, dimension in ipairs(DIMENSIONS) do
    overrides[dimension] = checked_count(dimension, opt[dimension])
  end
  table.insert(models, bb.read_model(path, overrides))
end
for _, name in ipairs(opt.model or {}) do
  table.insert(models, model_named(name))
end
models[1] = models[1] or model_named(opt.hidden and "custom" or default_model)

local IS_FP8 = { e4m3 = true, e5m2 = true }
local HAS_GROUPED_GEMM = { f16 = true, bf16 = true, tf32 = true, f32 = true, f64 = true }

---cuBLASLt has a scale for each row only on compute capability 9.0.
---@return string
local function usual_scaling()
  if on_cpu or bb.settings().dry_run or bb.device():info().capability == "9.0" then
    return "row"
  end
  return "tensor"
end

---One model in one type. Its rows make one table.
---@class bb.ModelRun
---@field model bb.Model
---@field settings table<string, any> The part of a bb.Pass that all its passes share.
---@field case_types table<string, string> By layer, the type of its rows.

---@type bb.ModelRun[]
local runs, seen = {}, {}
for _, model in ipairs(models) do
  if opt.projections then
    model.fuses_qkv, model.fuses_gate_up = opt.projections == "fused", opt.projections == "fused"
  end
  for _, spelling in ipairs(opt.type or { on_cpu and "f32" or model.type or "bf16" }) do
    -- Planning a GEMM turns any spelling of a type, such as "s", into the type's name.
    local settings = { type = bb.plan({ routine = "gemm", type = spelling, size = 1 })[1].type }
    if IS_FP8[settings.type] then
      settings.scaling = opt.scaling or model.scaling or usual_scaling()
    end
    local can_group = not on_cpu and HAS_GROUPED_GEMM[settings.type]
    settings.groups_experts = opt.experts == "grouped" or (can_group and not opt.experts)
    if not seen[model.name .. settings.type] then
      seen[model.name .. settings.type] = true
      table.insert(runs, { model = model, settings = settings, case_types = {} })
    end
  end
end

local cases, has_fp8 = {}, false

---Adds the GEMMs of one pass. A layer that stays in bf16 may be there already, from another type.
---@param run bb.ModelRun
---@param pass table<string, any> The model's name, `tp`, `phase` and `tokens`.
local function add_pass(run, pass)
  -- Only a router makes the shapes depend on the seed.
  local seeds = bb.settings().seed or { 1 }
  if not run.model.experts then
    seeds = { 1 }
  end
  for _, seed in ipairs(seeds) do
    local seeded_pass = bb.merge(run.settings, pass, { seed = seed })
    seeded_pass.model = nil
    for _, case in ipairs(bb.model_gemms(run.model, seeded_pass)) do
      local id = ("%s %s %s %s %s %s %s %s %s"):format(
        pass.model, pass.tp, pass.phase, pass.tokens, seed, case.layer, case.type, case.n, case.k
      )
      run.case_types[case.layer] = case.type
      if not seen[id] then
        seen[id] = true
        table.insert(cases, bb.merge(pass, case))
      end
    end
  end
end

for _, run in ipairs(runs) do
  has_fp8 = has_fp8 or run.settings.scaling ~= nil
  for _, tp in ipairs(opt.tp) do
    for _, word in ipairs(opt.phase) do
      local phase = checked_choice("phase", word, "prefill", "decode", "train") --[[@as string]]
      for _, tokens in ipairs(opt[phase]) do
        add_pass(run, {
          model = run.model.name,
          tp = checked_count("tp", tp),
          phase = phase,
          tokens = checked_count(phase, tokens),
        })
      end
    end
  end
end
if opt.scaling and not has_fp8 then
  usage_error "--scaling is for FP8; give --type e4m3 too"
end
local notes = {}
for _, model in ipairs(models) do
  table.move(model.notes, 1, #model.notes, #notes + 1, notes)
end

local predict = opt.tuning and bb.predict_with(opt.tuning)
local results = bb.sweep {
  mode = opt.mode,
  cache = opt.cache,
  vars = { model = "", tp = 0, phase = "", tokens = 0, layer = "", uses = 0 },
  cases = cases,
}
if bb.settings().dry_run or bb.settings().shard then
  for _, note in ipairs(notes) do
    bb.notice(note)
  end
  return results
end

---Adds up the GEMMs of one pass.
---@param rows bb.Results The rows of that pass.
---@return table<string, any>
local function pass_total(rows)
  local total = bb.merge(rows.key)
  local time_us, tuned_us, flops, bytes = 0, 0, 0, 0
  for _, row in ipairs(rows) do
    if not row.time_us then
      local reason = ("%s has no time: %s"):format(row.layer, row.status)
      local blanks = { ["tokens/s"] = "-", ["tuned (us)"] = "-", ["times as fast"] = "-" }
      return bb.merge(total, blanks, { reason = reason })
    end
    time_us = time_us + row.uses * row.time_us
    tuned_us = tuned_us + row.uses * (predict and predict(row) or row.time_us)
    -- The factor 1.0 makes these floats, since integers could overflow.
    flops = flops + 1.0 * row.uses * row.flops
    bytes = bytes + 1.0 * row.uses * row.bytes
  end
  total.time_us = time_us
  total.gflops = flops / time_us / 1e3
  total.gbps = bytes / time_us / 1e3
  total["tokens/s"] = 1e6 * total.tokens / time_us
  total["tuned (us)"], total["times as fast"] = tuned_us, time_us / tuned_us
  return total
end

local SCALING_WORDS = {
  none = "no scales", tensor = "a scale for each tensor", row = "a scale for each row",
  block = "a scale for each block of 128", mx = "MX scales",
}

---@param run bb.ModelRun
---@return string
local function describe(run)
  local words = run.model.name .. ", " .. run.settings.type
  if run.settings.scaling then
    words = ("%s with %s"):format(words, SCALING_WORDS[run.settings.scaling])
  end
  if run.model.experts then
    local calls = run.settings.groups_experts and "one grouped call" or "a call each"
    words = ("%s, experts in %s"):format(words, calls)
  end
  return bb.printable(words)
end

local PASS_TITLE = "A pass through every layer: its GEMMs alone, without attention or communication"
local GEMM_FIELDS = "seed,tp,phase,tokens,layer,type,m,n,k,uses,time_us,gflops,gbps,pct_peak,bound,"
  .. "in_l2,checked,settled,status,reason"
local pass_fields = "seed,tp,phase,tokens,time_us,gflops,gbps,tokens/s,reason"
if predict then
  pass_fields = pass_fields:gsub("time_us", "%0,tuned (us),times as fast")
end
local tables = {}
for _, run in ipairs(runs) do
  local rows = results:filter(function(row)
    return row.model == run.model.name and row.type == run.case_types[row.layer]
  end)
  for _, group in ipairs(rows:group "device") do
    local device = group.key.device
    print(("device %s, %s, %s, %s cache"):format(device, describe(run), opt.mode, opt.cache))
    print(bb.table(group, bb.range(GEMM_FIELDS)))

    local passes = {}
    for index, pass in ipairs(group:group("seed", "tp", "phase", "tokens")) do
      passes[index] = pass_total(pass)
    end
    local fields = bb.range(pass_fields)
    print(("\n%s\n%s\n"):format(PASS_TITLE, bb.table(passes, fields)))
    local title = ("%s, on device %s. %s"):format(describe(run), device, PASS_TITLE)
    table.insert(tables, { title = title, rows = passes, fields = fields, files_only = true })
  end
end
local title = runs[1] and not results:group "model"[2] and "The GEMMs of " .. runs[1].model.name
bb.report { title = title or "The GEMMs of several models", tables = tables, notes = notes }
