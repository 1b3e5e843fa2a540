-- Turns PyTorch's message about a failed call of cublasLtMatmul into a case.
local cuda_names = require "blasbench.schema.cuda_names"

local pytorch = {}

---The message gives its arguments after this word, as pairs of a name and a value.
pytorch.FIRST_ARGUMENT = "transpose_mat1"

local KEY_OF_SIZE = {
  m = "m", n = "n", k = "k", lda = "lda", ldb = "ldb", ldc = "ldc",
  mat1_ld = "lda", mat2_ld = "ldb", result_ld = "ldc",
}
local LATER_ARGUMENTS = {
  "lda", "ldb", "ldc", "mat1_ld", "mat2_ld", "result_ld", "abcType", "abType", "cType",
  "computeType", "scaleType",
}
local OPERATIONS = { ["0"] = "N", ["1"] = "T", n = "N", t = "T" }

---A wrapped message may have lost any of its spaces, so they are not relied on.
---@param words string
---@return table<string, string?>
local function read_arguments(words)
  local given, joined = {}, words:gsub("%s", "")
  given.transpose_mat1, given.transpose_mat2, given.m, given.n, given.k =
    joined:match "^transpose_mat1(%w)transpose_mat2(%w)m(%-?%d+)n(%-?%d+)k(%-?%d+)"
  for _, name in ipairs(LATER_ARGUMENTS) do
    given[name] = joined:match("%d" .. name .. "(%-?%d+)")
  end
  return given
end

---@param words string The message from FIRST_ARGUMENT on.
---@return bb.Call
function pytorch.call(words)
  local call = { name = "cublasLtMatmul", assumed = { "message", "heuristic" }, count = 0 }
  local given = read_arguments(words)
  local input_type, output_type = given.abcType or given.abType, given.abcType or given.cType
  if not (given.m and given.scaleType) then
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
      case[key] = tonumber(given[name])
    end
  end
  call.case = case
  return call
end

return pytorch
