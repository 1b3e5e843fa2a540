-- From an application's logs to its cases, each with its count. docs/replay.md gives the rules.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local scan = require "blasbench.import.log.scan"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Log
---@field cases table<string, any>[] for a sweep on a GPU
---@field calls integer all that were made, whether they have a case or not
---@field skipped { name: string, count: integer, reason: string }[]
---@field notes string[] on what had to be assumed

local read = {}

---In the order in which they are said. Each gets its number of calls.
local NOTES = {
  { "beta_one", "Assumed for %s: beta is 1, where the log says only that it is not 0." },
  { "beta_zero", "Assumed for %s: beta is 0, which cuBLAS's own log does not give." },
  { "heuristic", "Assumed for %s of cuBLASLt: the algorithm is the heuristic's first." },
  {
    "classic",
    "Assumed for %s of the classic API, which only cuBLASLt logged: the usual workspace and "
      .. "handle, and that each was a GEMM and no step of another routine.",
  },
  { "broadcast", "Assumed for %s: C is a whole matrix, where it was one column with ldc = 0." },
  { "listed", "Assumed for %s: the members of a batch of pointers are packed." },
  { "rotation", "Assumed for %s: the rotation is blasbench's usual one." },
  { "repeated", "Both logs have %s, and each counts once." },
  { "steps", "Taken to be steps of other calls in cuBLAS's own log, and not counted: %s." },
}

---@param row table<string, any>
---@return string
local function input_of(row)
  return row.atype or (catalog.precision_named[row.type] or {}).input
end

---A product's shape as cuBLASLt would log it. gemv goes there as x^T op(A)^T.
---@param row table<string, any>
---@return string?
local function shape_of(row)
  local m, n, k, trans, lda, ldb, ldc = row.m, row.n, row.k, nil, row.lda, row.ldb, row.ldc
  if row.routine:find "^gemv" then
    m, n, k = 1, row.trans == "N" and row.m or row.n, row.trans == "N" and row.n or row.m
    lda, ldb, ldc = math.abs(row.incx), row.lda, math.abs(row.incy)
  elseif row.routine:find "^c?gemm" or row.routine:find "^sgemm" then
    trans = m > 1 and row.transa .. row.transb or nil
  else
    return nil
  end
  local input = input_of(row)
  return ("%s %s %s %s %s %s %s %s %s"):format(input, m, n, k, trans, lda, ldb, ldc, row.batch or 1)
end

---@param row table<string, any>
---@return integer
local function longest_side(row)
  return math.max(row.m or 0, row.n or 0, row.k or 0, row.nrhs or 0)
end

---Takes from cuBLASLt's inner lines those that cuBLAS's own log has too, and gives the calls there
---the beta that these lines know.
---@param calls table[] of bb.Call
---@param tally table<string, integer>
local function remove_repeats(calls, tally)
  local waiting, reach, has_own = {}, {}, false
  for _, call in ipairs(calls) do
    local own = not call.name:find "^cublasLt"
    local shape = own and call.row and shape_of(call.row)
    if shape then
      waiting[shape] = waiting[shape] or {}
      table.insert(waiting[shape], call)
    end
    local level = call.row and catalog.routine(call.row.routine).level
    if own and call.row and not shape and level ~= 1 and level ~= 2 then
      local input = input_of(call.row)
      reach[input] = math.max(reach[input] or 0, longest_side(call.row))
    end
    has_own = has_own or own
  end
  for _, inner in ipairs(calls) do
    local outers = inner.inner and inner.row and waiting[shape_of(inner.row)] or {}
    while outers[1] and inner.count > 0 do
      local outer = outers[1]
      local count = math.min(inner.count, outer.count)
      local assumed = { "repeated", inner.assumed[1] == "beta_one" and "beta_one" or nil }
      assumed[#assumed + 1] = outer.assumed[1] == "listed" and "listed" or nil
      local case = values.merge(outer.case, { beta = inner.case.beta })
      calls[#calls + 1] = { name = outer.name, count = count, case = case, assumed = assumed }
      inner.count, outer.count = inner.count - count, outer.count - count
      if outer.count == 0 then
        table.remove(outers, 1)
      end
    end
    -- A routine such as trsm calls GEMM for parts, which have its type and are no larger than it.
    local row = inner.inner and inner.row
    local is_step = row and longest_side(row) <= (reach[input_of(row)] or -1)
      or inner.inner and not row and next(reach) ~= nil
    if is_step or inner.name == "cublasLtMatrixTransform" and inner.inner and has_own then
      tally.steps, inner.count = (tally.steps or 0) + inner.count, 0
    end
  end
end

---@param call bb.Call
local function plan(call)
  if call.case and not call.row then
    call.row, call.problem = core.plan(values.merge(call.case, { device = 0 }))
  end
end

---The keys that count in a planned call, without those that say where and how it is measured.
---@param row bb.Row
---@return table<string, any>
local function case_of(row)
  local case = fields.spec_of(row)
  case.count, case.device, case.precision, case.budget = 0, nil, nil, nil
  return case
end

local HOW = "has no call of cuBLAS. Make a log with `blasbench trace --log FILE -- COMMAND`, or "
  .. "set CUBLASLT_LOG_LEVEL=2 and CUBLASLT_LOG_FILE=FILE"

---@param paths any
local function check(paths)
  local seen = {}
  for _, path in ipairs(type(paths) == "table" and paths[1] and paths or { false }) do
    if type(path) ~= "string" then
      core.usage_error "read_log takes the path of a log, or a list of them"
    elseif seen[path] then
      core.usage_error(path .. " is given twice")
    else
      seen[path] = true
    end
  end
end

---@param paths string|string[]
---@return bb.Log
function read.log(paths)
  paths = type(paths) == "string" and { paths } or paths --[[@as string[] ]]
  check(paths)
  local calls, marks = scan.calls(paths)
  local tally, known = {}, {}
  local log = { cases = {}, calls = 0, skipped = {}, notes = {} }
  if not calls[1] then
    core.usage_error(table.concat(paths, ", ") .. " " .. HOW)
  end
  local first_with = {}
  for index, path in ipairs(paths) do
    local mark = marks[index]
    if mark == 0 then
      log.notes[#log.notes + 1] = path .. " " .. HOW .. "."
    elseif first_with[mark] then
      local note = "%s has the same calls as %s, and they are counted again."
      log.notes[#log.notes + 1] = note:format(path, first_with[mark])
    end
    first_with[mark] = first_with[mark] or path
  end
  for _, call in ipairs(calls) do
    plan(call)
  end
  remove_repeats(calls, tally)
  for _, call in ipairs(calls) do
    plan(call)
    local id = call.row and identity.case(call.row) or call.name .. " " .. call.problem
    if call.count > 0 and not known[id] then
      known[id] = call.row and case_of(call.row)
        or { name = call.name, reason = call.problem, count = 0 }
      table.insert(call.row and log.cases or log.skipped, known[id])
    end
    if call.count > 0 then
      known[id].count, log.calls = known[id].count + call.count, log.calls + call.count
    end
    local said = {} -- a call has "listed" once for each operand
    for _, key in ipairs(call.row and call.assumed or {}) do
      tally[key], said[key] = (tally[key] or 0) + (said[key] and 0 or call.count), true
    end
  end
  log.notes[#log.notes + 1] = "Assumed for all: alpha is 1, or 0.5 in scal, and the data is random."
  for _, note in ipairs(NOTES) do
    local count = tally[note[1]] or 0
    log.notes[#log.notes + 1] = count > 0 and note[2]:format(text.counted(count, "call")) or nil
  end
  return log
end

return read
