-- Turns PyTorch's message about a failed call of cublasLtMatmul into a case.
local cuda_names = require "blasbench.schema.cuda_names"

local pytorch = {}

---The message gives its arguments after this word, as pairs of a name and a value.
pytorch.FIRST_ARGUMENT = "transpose_mat1"

local KEY_OF_SIZE = {
  m = "m", n = "n", k = "k", lda = "lda", ldb = "ldb", ldc = "ldc",
  mat1_ld = "lda", mat2_ld = "ldb", result_ld = "ldc",
}
local OPERATIONS = { ["0"] = "N", ["1"] = "T", n = "N", t = "T" }

---@param words string The message from FIRST_ARGUMENT on.
---@return bb.Call
function pytorch.call(words)
  local call = { name = "cublasLtMatmul", assumed = { "message", "heuristic" }, count = 0 }
  local given = {}
  for name, value in words:gmatch "([%w_]+) +(%w+)" do
    given[name] = given[name] or value
  end
  local input_type, output_type = given.abcType or given.abType, given.abcType or given.cType
  if not given.scaleType then
    call.problem = "PyTorch's message is cut off"
    return call
  elseif not (input_type and output_type and given.computeType) then
    call.problem = "PyTorch's message does not give its types"
    return call
  end
  ---@type table<string, any>
  local case = { routine = "gemm", impl = "cublaslt", ctype = cuda_names.type(output_type) }
  case.atype = cuda_names.type(input_type)
  case.btype = case.atype
  cuda_names.set_compute(case, given.computeType)
  case.transa = OPERATIONS[given.transpose_mat1] or given.transpose_mat1
  case.transb = OPERATIONS[given.transpose_mat2] or given.transpose_mat2
  for name, key in pairs(KEY_OF_SIZE) do
    if given[name] then
      case[key] = tonumber(given[name]) or given[name]
    end
  end
  call.case = case
  return call
end

return pytorch
