-- Reads the lists of GEMMs that PyTorch's TunableOp writes, tuned or not. They have no header. Each
-- line has an operation and its sizes, as in GemmTunableOp_Half_TN,tn_96_8_160_ld_160_160_96.
local core = require "blasbench.core"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local tunable_op = {}

---Our types, by the names that TunableOp gives them.
local TYPES = {
  float = "f32", tf32 = "tf32", double = "f64", Half = "f16", BFloat16 = "bf16",
  ["c10::complex<float>"] = "cf32", ["c10::complex<double>"] = "cf64",
  ["Float8-e4m3fn"] = "e4m3", ["Float8-e5m2"] = "e5m2",
}

---The keys that each operation implies.
local OPERATIONS = {
  GemmTunableOp = { routine = "gemm" },
  GemmAndBiasTunableOp = { routine = "gemm", epilogue = "bias" },
  GemmStridedBatchedTunableOp = { routine = "gemmstridedbatchedex" },
  ScaledGemmTunableOp = { routine = "gemm" },
}

---@param content string
---@return boolean
function tunable_op.is_list(content)
  return content:find '^%s*"?Validator"?[,;\t]' ~= nil or content:find '^%s*"?%a+TunableOp_' ~= nil
end

---@param names string Such as "Half" or "Float8_e4m3fn_Float8_e4m3fn_BFloat16".
---@return string[]? types Nil if one of them is not a type of NVIDIA's GPUs.
local function types_of(names)
  local types = {}
  for name in names:gsub("Float8_", "Float8-"):gmatch "[^_]+" do
    if not TYPES[name] then
      return nil
    end
    table.insert(types, TYPES[name])
  end
  return types
end

---@param case table<string, any>
---@param types string[] Those of A, B and the result.
---@param sizes string
local function add_scales(case, types, sizes)
  case.btype, case.outtype = types[2], types[3]
  case.ascale = sizes:find "_rw_1" and "vector" or "scalar"
  case.bscale = case.ascale
  local bias_type = TYPES[sizes:match "_bias_(%w+)"]
  if bias_type then
    case.epilogue, case.biastype = "bias", bias_type
  end
end

---@param digits string?
---@return number?
local function number_of(digits)
  return digits and tonumber(digits)
end

---@param line string
---@return table<string, any>? case
---@return string? problem
local function case_of(line)
  local operation, type_names, sizes = line:match '^%s*"?(%a+)_([^,;\t]+)_%u%u[,;\t "]+([%w_]+)'
  local transa, transb, m, n, k = (sizes or ""):match "^([ntc])([ntc])_(%d+)_(%d+)_(%d+)"
  if not (OPERATIONS[operation] and transa) then
    return nil, "this is not a GEMM as TunableOp writes it"
  end
  local types = types_of(type_names)
  local is_scaled = operation == "ScaledGemmTunableOp"
  if not types or #types ~= (is_scaled and 3 or 1) then
    return nil, ("blasbench has no GEMM with the types %s"):format(type_names:sub(1, 100))
  end
  local case = values.merge(OPERATIONS[operation], { type = types[1] })
  case.transa, case.transb = transa, transb
  case.m, case.n, case.k = number_of(m), number_of(n), number_of(k)
  local lda, ldb, ldc = sizes:match "_ld_(%d+)_(%d+)_(%d+)"
  case.lda, case.ldb, case.ldc = number_of(lda), number_of(ldb), number_of(ldc)
  case.batch = number_of(sizes:match "_B_(%d+)")
  if is_scaled then
    add_scales(case, types, sizes)
  end
  return case
end

---@param path string
---@param content string
---@return table<string, any>[]
function tunable_op.read(path, content)
  if select(2, content:gsub("TunableOp_", "%0")) > values.MAX_CASES then
    core.usage_error(path .. " has more than a million cases, which is the limit; split it")
  end
  local cases, number = {}, 0
  for line in content:gmatch "([^\n]*)\n?" do
    number = number + 1
    if line:find "%w" and not line:find '^%s*"?Validator' then
      local location = ("%s, line %d: "):format(path, number)
      local case, problem = case_of(line)
      if not case then
        return core.usage_error(location .. text.printable(problem --[[@as string]]))
      end
      table.insert(cases, setmetatable(case, { location = location }))
    end
  end
  if not cases[1] then
    core.usage_error(path .. " is from PyTorch's TunableOp, but lists no GEMM")
  end
  return cases
end

return tunable_op
