-- What cuBLAS calls the types and the kinds of arithmetic, less the start that all its names share.
local keys = require "blasbench.schema.keys"

local names = {}

---After CUDA_.
names.types = {
  f16 = "R_16F", bf16 = "R_16BF", f32 = "R_32F", f64 = "R_64F", cf32 = "C_32F", cf64 = "C_64F",
  i8 = "R_8I", i32 = "R_32I", ci8 = "C_8I", e4m3 = "R_8F_E4M3", e5m2 = "R_8F_E5M2",
  e2m1 = "R_4F_E2M1",
}

---After CUBLAS_COMPUTE_.
---@type table<string, string>
names.computes = keys.by_name.compute.aliases

---The compute types that stand for a math mode.
names.emulating = {
  bf16x9 = { compute = "f32", name = "32F_EMULATED_16BFX9" },
  fixed_point = { compute = "f64", name = "64F_EMULATED_FIXEDPOINT" },
}

---A log gives some types by their number in cudaDataType.
local numbered = {
  [0] = "f32", [1] = "f64", [2] = "f16", [3] = "i8", [4] = "cf32", [5] = "cf64", [7] = "ci8",
  [10] = "i32", [14] = "bf16", [28] = "e4m3", [29] = "e5m2", [33] = "e2m1",
}

---@param word string such as CUDA_R_16BF, R_16BF or 14
---@return string name ours; the word itself if we have none, so that the case is refused by it
function names.type(word)
  local bare = word:gsub("^CUDA_", "")
  for ours, theirs in pairs(names.types) do
    if theirs == bare then
      return ours
    end
  end
  return numbered[tonumber(word)] or word
end

---@param case table<string, any> gets its `compute`, and any `math`
---@param word string
function names.set_compute(case, word)
  -- Before cuBLAS 11, and in its C++ overloads still, this was a data type.
  local bare = word:gsub("^CUBLAS_", ""):gsub("^COMPUTE_", ""):gsub("^CUDA_[RC]_", "")
  case.compute = word
  for ours, theirs in pairs(names.computes) do
    case.compute = theirs == bare and ours or case.compute
  end
  for math_mode, emulating in pairs(names.emulating) do
    if emulating.name == bare then
      case.compute, case.math = emulating.compute, math_mode
    end
  end
end

return names
