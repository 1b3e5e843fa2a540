-- Turns a model's linear layers into the GEMMs of one pass through it.
local core = require "blasbench.core"
local layers = require "blasbench.tools.llm.layers"
local router = require "blasbench.tools.llm.router"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Pass
---@field phase "prefill"|"decode"|"train"
---@field tokens integer
---@field tp integer The tensor-parallel degree.
---@field type string As rows spell it.
---@field scaling? string One of SCALINGS, for an FP8 type.
---@field groups_experts? boolean A layer's experts are one grouped call, and not a call each.
---@field seed? integer The router's.

local gemms = {}

---The scale modes of the weights and of the activations.
local SCALINGS = {
  none = { "none", "none" }, tensor = { "scalar", "scalar" }, row = { "vector", "vector" },
  block = { "block128", "vec128" }, mx = { "mx", "mx" },
}

---One of a linear layer's products, in column-major terms. The dimensions are given by their names.
---@class bb.LayerProduct
---@field suffix string
---@field m "outputs"|"inputs"
---@field n "tokens"|"outputs"
---@field k "inputs"|"outputs"|"tokens"
---@field transa string
---@field transb string

---A layer computes y = x W^T. Training adds the gradients dx = dy W and dW = dy^T x.
---@type bb.LayerProduct[]
local PRODUCTS = {
  { suffix = "", m = "outputs", n = "tokens", k = "inputs", transa = "T", transb = "N" },
  { suffix = "_dgrad", m = "inputs", n = "tokens", k = "outputs", transa = "N", transb = "N" },
  { suffix = "_wgrad", m = "inputs", n = "outputs", k = "tokens", transa = "N", transb = "T" },
}

---FP8 needs the layout TN on most GPUs, so training keeps transposed copies. Programs also pad the
---tokens to what cuBLASLt needs: 16 as the length of a sum, and 4 with scales for blocks of 128.
---@param case table<string, any>
---@param product bb.LayerProduct
---@param scaling string
local function make_fp8(case, product, scaling)
  local weight_scale, activation_scale = table.unpack(SCALINGS[scaling])
  case.transa, case.transb = "T", "N"
  case.ascale, case.bscale = weight_scale, activation_scale
  if product.k == "tokens" then
    case.ascale = activation_scale
    case.k = (case.k + 15) // 16 * 16
  elseif scaling == "block" then
    case.n = (case.n + 3) // 4 * 4
  end
end

---@param linear bb.Linear
---@param product bb.LayerProduct
---@param pass bb.Pass
---@param tokens integer
---@return table<string, any>
local function plain_case(linear, product, pass, tokens)
  local sizes = { outputs = linear.outputs, inputs = linear.inputs, tokens = tokens }
  local case = {
    routine = "gemm", type = pass.type, layer = linear.name .. product.suffix, uses = linear.uses,
    m = sizes[product.m], n = sizes[product.n], k = sizes[product.k],
    transa = product.transa, transb = product.transb,
  }
  if pass.scaling and linear.is_wide then
    case.type = "bf16"
  elseif pass.scaling then
    make_fp8(case, product, pass.scaling)
  end
  return case
end

---@param linear bb.Linear
---@param product bb.LayerProduct
---@param pass bb.Pass
---@param token_counts integer[]
---@return table<string, any>[]
local function expert_cases(linear, product, pass, token_counts)
  local dimension = product.k == "tokens" and "k" or "n"
  if pass.groups_experts then
    local case = plain_case(linear, product, pass, 0)
    case.routine, case[dimension] = "gemmgroupedbatchedex", nil
    case["group_" .. dimension] = table.concat(token_counts, "/")
    return { case }
  end
  -- Experts with equally many tokens share a case, and those with none are not called.
  local cases, experts_of_size = {}, {}
  for _, tokens in ipairs(token_counts) do
    if tokens > 0 then
      local case = plain_case(linear, product, pass, tokens)
      local size = case[dimension]
      if not experts_of_size[size] then
        table.insert(cases, case)
      end
      experts_of_size[size] = (experts_of_size[size] or 0) + 1
    end
  end
  for _, case in ipairs(cases) do
    case.uses = linear.uses * experts_of_size[case[dimension]]
  end
  table.sort(cases, function(a, b)
    return a[dimension] < b[dimension]
  end)
  return cases
end

local PASS_FIELDS = { "phase", "tokens", "tp", "type", "scaling", "groups_experts", "seed" }
local IS_PHASE = { prefill = true, decode = true, train = true }

---@param value any
---@return boolean
local function is_count(value)
  return math.type(value) == "integer" and value >= 1
end

---@param pass bb.Pass
local function check_pass(pass)
  values.check_fields(pass, "model_gemms", PASS_FIELDS)
  if not IS_PHASE[pass.phase] then
    core.usage_error "model_gemms: phase must be prefill, decode or train"
  elseif not (is_count(pass.tokens) and is_count(pass.tp or 1)) then
    core.usage_error "model_gemms: tokens and tp must be integers, 1 or more"
  elseif pass.scaling and not SCALINGS[pass.scaling] then
    local names = text.sorted_keys(SCALINGS)
    local advice = "use " .. table.concat(names, ", ")
    core.usage_error(text.unknown("scaling", pass.scaling, names, advice))
  end
end

---Returns the `cases` of one pass. The pass has `phase`, `tokens`, `tp` and `type`, and may have
---`scaling`, `groups_experts` and `seed`. The sweep needs `vars = { layer = "", uses = 0 }`.
---@param model bb.Model
---@param pass bb.Pass
---@return table<string, any>[]
function gemms.of_pass(model, pass)
  if type(model) ~= "table" or not model.hidden then
    core.usage_error "model_gemms takes a model from read_model, and a table that describes a pass"
  end
  check_pass(pass)
  local seed = model.experts and (pass.seed or 1)
  local token_counts = model.experts and router.token_counts(model.experts, pass.tokens, seed or 1)
  local cases = {}
  for _, linear in ipairs(layers.of(model, pass.tp or 1)) do
    for index = 1, pass.phase == "train" and #PRODUCTS or 1 do
      -- Only the last token of a prompt needs its logits.
      local tokens = (linear.name == "logits" and pass.phase == "prefill") and 1 or pass.tokens
      local of_layer
      if linear.is_routed and token_counts then
        of_layer = expert_cases(linear, PRODUCTS[index], pass, token_counts)
      else
        of_layer = { plain_case(linear, PRODUCTS[index], pass, tokens) }
      end
      for _, case in ipairs(of_layer) do
        table.insert(cases, values.merge(case, { count = case.uses, seed = seed or nil }))
      end
    end
  end
  return cases
end

return gemms
