-- Translates between our names of data types and compute types and those of CUDA and cuBLAS.
local keys = require "blasbench.schema.keys"

local cuda_names = {}

---The cudaDataType of each type, without the prefix CUDA_.
cuda_names.types = {
  f16 = "R_16F", bf16 = "R_16BF", f32 = "R_32F", f64 = "R_64F", cf32 = "C_32F", cf64 = "C_64F",
  i8 = "R_8I", i32 = "R_32I", ci8 = "C_8I", e4m3 = "R_8F_E4M3", e5m2 = "R_8F_E5M2",
  e2m1 = "R_4F_E2M1",
}

---The cublasComputeType_t of each value of `compute`, without the prefix CUBLAS_COMPUTE_.
---@type table<string, string>
cuda_names.computes = keys.by_name.compute.aliases

---cuBLAS's compute types for emulation, by the value of `math` that selects each.
cuda_names.emulated_computes = {
  bf16x9 = { compute = "f32", name = "32F_EMULATED_16BFX9" },
  fixed_point = { compute = "f64", name = "64F_EMULATED_FIXEDPOINT" },
}

---A log gives some types by their number in cudaDataType.
local TYPE_BY_NUMBER = {
  [0] = "f32", [1] = "f64", [2] = "f16", [3] = "i8", [4] = "cf32", [5] = "cf64", [7] = "ci8",
  [10] = "i32", [14] = "bf16", [28] = "e4m3", [29] = "e5m2", [33] = "e2m1",
}

---PyTorch's messages give the number in cublasComputeType_t.
local COMPUTE_BY_NUMBER = {
  [64] = "16F", [65] = "16F_PEDANTIC", [68] = "32F", [69] = "32F_PEDANTIC", [70] = "64F",
  [71] = "64F_PEDANTIC", [72] = "32I", [73] = "32I_PEDANTIC", [74] = "32F_FAST_16F",
  [75] = "32F_FAST_16BF", [77] = "32F_FAST_TF32", [78] = "32F_EMULATED_16BFX9",
  [79] = "64F_EMULATED_FIXEDPOINT",
}

local CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP = -1, 99

---Returns whether a value of cublasGemmAlgo_t leaves the choice of the algorithm to cuBLAS.
---@param algo any
---@return boolean
function cuda_names.is_default_algo(algo)
  return algo == CUBLAS_GEMM_DEFAULT or algo == CUBLAS_GEMM_DEFAULT_TENSOR_OP
end

---Returns our name for a CUDA data type. An unknown word is returned unchanged, so that the error
---about the case can quote it.
---@param word string For example CUDA_R_16BF, R_16BF or 14.
---@return string
function cuda_names.type(word)
  local bare = word:gsub("^CUDA_", "")
  for ours, theirs in pairs(cuda_names.types) do
    if theirs == bare then
      return ours
    end
  end
  return TYPE_BY_NUMBER[tonumber(word)] or word
end

---Sets a case's `compute` from the name or the number of a cuBLAS compute type. An emulated one
---also sets `math`.
---@param case table<string, any>
---@param word string
function cuda_names.set_compute(case, word)
  -- The compute type is a cudaDataType before cuBLAS 11, and in the C++ overloads of later ones.
  local bare = word:gsub("^CUBLAS_", ""):gsub("^COMPUTE_", ""):gsub("^CUDA_[RC]_", "")
  bare = COMPUTE_BY_NUMBER[tonumber(word)] or bare
  case.compute = word
  for ours, theirs in pairs(cuda_names.computes) do
    if theirs == bare then
      case.compute = ours
    end
  end
  for math_mode, emulating in pairs(cuda_names.emulated_computes) do
    if emulating.name == bare then
      case.compute, case.math = emulating.compute, math_mode
    end
  end
end

return cuda_names
