-- Turns an application's logs into cases, each with its count. docs/replay.md gives the rules.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local scan = require "blasbench.import.log.scan"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Log
---@field cases table<string, any>[] The `cases` of a sweep on a GPU.
---@field calls integer The number of calls, including those that have no case.
---@field skipped { name: string, count: integer, reason: string }[]
---@field notes string[] What had to be assumed.
---@field notes_on_files? string[] The first of those, about files with no calls or with the same.

local read = {}

---The notes with their ids, in the order in which they are shown. %s is the number of calls.
local NOTES = {
  { "beta_one", "Assumed for %s: beta is 1, where the log says only that it is not 0." },
  { "beta_zero", "Assumed for %s: beta is 0, which cuBLAS's own log does not give." },
  { "heuristic", "Assumed for %s of cuBLASLt: the algorithm is the heuristic's first." },
  {
    "classic",
    "Assumed for %s of the classic API, which only cuBLASLt logged: the usual workspace and "
      .. "handle, and that each was a GEMM and no step of another routine.",
  },
  { "pageable", "Assumed for %s between the host and the GPU: the host's memory is pageable." },
  { "pinned", "Assumed for %s of Async transfers: the host's memory is pinned." },
  { "pointer_array", "Assumed for %s: the matrices of a pointer array are packed." },
  { "wide_scales", "Assumed for %s: the scales of C and D are 1, since the result is not FP8." },
  { "message", "Assumed for %s in a message of PyTorch: no bias, no batch, and a beta of 0." },
  {
    "tensor_op_math",
    "Assumed for %s under CUBLAS_TENSOR_OP_MATH: the default math mode, which may be slower. Only "
      .. "real GEMMs are replayed in that mode.",
  },
  { "default_math", "Assumed for %s: the math mode is the default, since the log lacks it." },
  { "rotation", "Assumed for %s: the rotation is blasbench's usual one." },
  { "repeated", "Both logs have %s, and each counts once." },
  { "parts", "Taken to be steps of other calls in cuBLAS's own log, and not counted: %s." },
}

---Returns the shape of a GEMM or GEMV as cuBLASLt would log it, or nil for any other routine.
---cuBLAS passes a GEMV to cuBLASLt as x^T op(A)^T.
---@param row table<string, any>
---@return string?
local function shape_of(row)
  local m, n, k = row.m, row.n, row.k
  local lda, ldb, ldc = row.lda, row.ldb, row.ldc
  local trans
  if row.routine:find "^gemv" then
    if row.trans == "N" then
      m, n, k = 1, row.m, row.n
    else
      m, n, k = 1, row.n, row.m
    end
    lda, ldb, ldc = math.abs(row.incx), row.lda, math.abs(row.incy)
  elseif row.routine:find "^c?gemm" or row.routine:find "^sgemm" then
    if m > 1 then
      trans = row.transa .. row.transb
    end
  else
    return nil
  end
  local input = catalog.input_type(row)
  return ("%s %s %s %s %s %s %s %s %s"):format(input, m, n, k, trans, lda, ldb, ldc, row.batch or 1)
end

---@param row table<string, any>
---@return integer
local function largest_dimension(row)
  return math.max(row.m or 0, row.n or 0, row.k or 0, row.nrhs or 0)
end

---The calls in cuBLAS's own log. These are the ones that can cause an inner call of cuBLASLt.
---@class bb.OuterCalls
---@field any boolean Whether there is any such call.
---@field by_shape table<string, bb.Call[]> The GEMMs and GEMVs.
---@field largest table<string, integer> By input type, the largest dimension above level 2.

---@param calls bb.Call[]
---@return bb.OuterCalls
local function find_outer_calls(calls)
  local outer = { any = false, by_shape = {}, largest = {} }
  for _, call in ipairs(calls) do
    local is_outer, row = not call.name:find "^cublasLt", call.row
    if is_outer then
      outer.any = true
    end
    if is_outer and row then
      local shape, level = shape_of(row), catalog.routine(row.routine).level
      if shape then
        outer.by_shape[shape] = outer.by_shape[shape] or {}
        table.insert(outer.by_shape[shape], call)
      elseif level ~= 1 and level ~= 2 and not catalog.routine(row.routine).is_transfer then
        local input = catalog.input_type(row)
        outer.largest[input] = math.max(outer.largest[input] or 0, largest_dimension(row))
      end
    end
  end
  return outer
end

---Pairs an inner call with the outer calls of the same shape. Each pair becomes one call, which has
---the outer call's case and the inner call's beta. Only cuBLASLt logs beta.
---@param inner bb.Call
---@param matches bb.Call[] A call is removed from this list when its count reaches 0.
---@param calls bb.Call[] Receives the merged calls.
local function merge_with_outer(inner, matches, calls)
  while matches[1] and inner.count > 0 do
    local outer = matches[1]
    local count = math.min(inner.count, outer.count)
    local assumed = { "repeated" }
    if inner.assumed[1] == "beta_one" then
      table.insert(assumed, "beta_one")
    end
    if outer.assumed[1] == "pointer_array" then
      table.insert(assumed, "pointer_array")
    end
    local case = values.merge(outer.case, { beta = inner.case.beta })
    calls[#calls + 1] = { name = outer.name, count = count, case = case, assumed = assumed }
    inner.count, outer.count = inner.count - count, outer.count - count
    if outer.count == 0 then
      table.remove(matches, 1)
    end
  end
end

---A routine such as trsm calls GEMM for its parts. These have its type, and are no larger than it.
---@param inner bb.Call
---@param outer bb.OuterCalls
---@return boolean
local function is_part_of_outer(inner, outer)
  if inner.name == "cublasLtMatrixTransform" and outer.any then
    return true
  elseif inner.row then
    return largest_dimension(inner.row) <= (outer.largest[catalog.input_type(inner.row)] or -1)
  end
  return next(outer.largest) ~= nil
end

---Makes sure that work which is in both logs is counted once.
---@param calls bb.Call[]
---@param tally table<string, integer> The number of calls for each of the NOTES.
local function remove_duplicates(calls, tally)
  local outer = find_outer_calls(calls)
  for _, call in ipairs(calls) do
    if call.is_inner then
      if call.row then
        merge_with_outer(call, outer.by_shape[shape_of(call.row)] or {}, calls)
      end
      if is_part_of_outer(call, outer) then
        tally.parts = (tally.parts or 0) + call.count
        call.count = 0
      end
    end
  end
end

---@param call bb.Call
local function plan(call)
  if call.case and not call.row then
    call.row, call.problem = core.plan(values.merge(call.case, { device = 0 }))
  end
end

---Returns the keys of a planned call, without those that say where and how it is measured.
---@param row bb.Row
---@return table<string, any>
local function case_of(row)
  local case = fields.spec_of(row)
  case.count = 0
  case.device, case.precision, case.budget = nil, nil, nil
  return case
end

local NO_CALLS = "has no call of cuBLAS. Make a log with `blasbench trace --log FILE -- COMMAND`, "
  .. "or set CUBLASLT_LOG_LEVEL=2 and CUBLASLT_LOG_FILE=FILE"

---@param paths any
local function check_paths(paths)
  local usage = "read_log takes the path of a log, or a list of them"
  if type(paths) ~= "table" or not paths[1] then
    core.usage_error(usage)
  end
  local seen = {}
  for _, path in ipairs(paths) do
    if type(path) ~= "string" then
      core.usage_error(usage)
    elseif seen[path] then
      core.usage_error(path .. " is given twice")
    else
      seen[path] = true
    end
  end
end

---Returns a note for each file that has no calls, or has the same calls as an earlier file.
---@param paths string[]
---@param hashes integer[] The hash of each file's calls.
---@return string[]
local function notes_on_files(paths, hashes)
  local notes, first_with = {}, {}
  for index, path in ipairs(paths) do
    local hash = hashes[index]
    if hash == 0 then
      table.insert(notes, path .. " " .. NO_CALLS .. ".")
    elseif first_with[hash] then
      local note = "%s has the same calls as %s, and they are counted again."
      table.insert(notes, note:format(path, first_with[hash]))
    end
    first_with[hash] = first_with[hash] or path
  end
  return notes
end

---Adds a call's count to its case, or to its entry among the skipped calls.
---@param log bb.Log
---@param by_id table<string, table<string, any>> The cases and skipped calls so far.
---@param call bb.Call
local function add_call(log, by_id, call)
  local id = call.row and identity.case(call.row) or call.name .. " " .. call.problem
  if not by_id[id] then
    if call.row then
      by_id[id] = case_of(call.row)
      table.insert(log.cases, by_id[id])
    else
      by_id[id] = { name = call.name, reason = call.problem, count = 0 }
      table.insert(log.skipped, by_id[id])
    end
  end
  by_id[id].count = by_id[id].count + call.count
  log.calls = log.calls + call.count
end

---@param tally table<string, integer> The number of calls for each of the NOTES.
---@param call bb.Call
local function tally_assumptions(tally, call)
  local seen = {} -- A call has "pointer_array" once for each operand.
  for _, id in ipairs(call.assumed) do
    if not seen[id] then
      seen[id] = true
      tally[id] = (tally[id] or 0) + call.count
    end
  end
end

---A case with one of these assumptions has other descriptors than the program's call.
local ALTERS_THE_CALL = { wide_scales = true }

---@param call bb.Call
local function skip_if_altered(call)
  for _, id in ipairs(call.assumed) do
    if ALTERS_THE_CALL[id] then
      call.case, call.problem = nil, "it cannot be replayed exactly"
    end
  end
end

---Reads logs of cuBLAS and cuBLASLt. The result has the `cases` for a sweep, the number of `calls`,
---those that are `skipped`, and `notes`.
---@param paths string|string[]
---@param exact_only? boolean Skips the calls that `apply` would not recognise from their cases.
---@return bb.Log
function read.log(paths, exact_only)
  if type(paths) == "string" then
    paths = { paths }
  end
  check_paths(paths)
  local calls, hashes = scan.calls(paths)
  if not calls[1] then
    core.usage_error(table.concat(paths, ", ") .. " " .. NO_CALLS)
  end
  local log = { cases = {}, calls = 0, skipped = {}, notes = notes_on_files(paths, hashes) }
  log.notes_on_files = { table.unpack(log.notes) }
  local tally, by_id = {}, {}
  for _, call in ipairs(calls) do
    if exact_only then
      skip_if_altered(call)
    end
    plan(call)
  end
  remove_duplicates(calls, tally)
  for _, call in ipairs(calls) do
    plan(call) -- The merged calls have no row yet.
    if call.count > 0 then
      add_call(log, by_id, call)
    end
    if call.row then
      tally_assumptions(tally, call)
    end
  end
  table.insert(log.notes, "Assumed for all: alpha is 1, or 0.5 in scal, and the data is random.")
  for _, note in ipairs(NOTES) do
    local count = tally[note[1]] or 0
    if count > 0 then
      table.insert(log.notes, note[2]:format(text.counted(count, "call")))
    end
  end
  return log
end

return read
