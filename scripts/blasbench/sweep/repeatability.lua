-- Finds out whether a GEMM gives the same bits in every run, and for a column at every n.
--
-- Two orders of summation often round to the same result, above all in a narrow type. So these runs
-- have data whose sums nearly cancel, where another order changes many of the elements. A column of
-- that data does not depend on n.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local identity = require "blasbench.schema.identity"
local keys = require "blasbench.schema.keys"
local sweep = require "blasbench.sweep.run"
local values = require "blasbench.util.values"

---A field is nil if too few runs were possible to tell.
---@class bb.Repeatability
---@field repeatable? boolean
---@field batch_invariant? boolean
---@field differs_at? integer An n at which a column has other bits than at the largest.
---@field wrong_at? integer An n at which the result is wrong, and so was not compared.
---@field not_run? integer[] The values of n at which the case could not be run.

---The output of the first run that it has seen. Later runs are compared with that.
---@class bb.ReferenceOutput
---@field private output? bb.Buffer
local ReferenceOutput = {}
ReferenceOutput.__index = ReferenceOutput

local repeatability = { ReferenceOutput = ReferenceOutput }

local RUNS = 8

---Returns a copy of a case without the leading dimension that depends on n.
---@param case table<string, any>
---@return table<string, any>
local function for_any_n(case)
  local copy = values.merge(case)
  if (copy.transb or "N") ~= "N" then
    copy.ldb = nil
  end
  return copy
end

---Returns a case that makes one call on cancelling data, and is not recorded.
---@param case table<string, any>
---@return table<string, any>
local function untimed(case)
  local spec = for_any_n(case)
  for name in pairs(case) do
    local aspect = keys.by_name[name] and identity.aspect(name)
    if aspect == "method" or aspect == "sampling" then
      spec[name] = nil
    end
  end
  return values.merge(spec, { fill = "cancelling", mode = "untimed", record = false })
end

---@return bb.ReferenceOutput
function ReferenceOutput.new()
  return setmetatable({}, ReferenceOutput)
end

---Runs a case, and compares the columns that its output has in common with the reference.
---@param case table<string, any> A sweep of one case.
---@return boolean? is_same Nil if the case could not be run, or is wrong.
---@return bb.Row row
function ReferenceOutput:matches(case)
  local spec = untimed(case)
  spec.validate = function(_, operands)
    local output = operands.D or operands.C
    self.output = self.output or output
    local length = math.min(#output, #self.output)
    local _, _, differing =
      core.scaled_difference(output:view(0, length), self.output:view(0, length))
    return differing == 0, "its bits differ from those of another run"
  end
  local row = sweep.one(spec)
  return row.validated, row
end

---Returns what the cases that differ only in n have in common, or raises an error if the columns of
---the row's result cannot be compared.
---@param row bb.Row
---@return string
function repeatability.series_of(row)
  local routine = catalog.routine(row.routine)
  local is_gemm = routine.has.transa and routine.has.k
  if not is_gemm or (row.batch or 1) ~= 1 or routine.has.group_count then
    local message = "%s has no batch invariance to test; that takes a GEMM without a batch count"
    core.usage_error(message:format(fields.summary(row)))
  elseif (row.order or "col") ~= "col" then
    core.usage_error "batch invariance compares columns at different n, so it takes order=col"
  end
  local common = for_any_n(row)
  common.n = nil
  return identity.call(common) .. " " .. tostring(row.device)
end

---Notes why a run could not be compared.
---@param row bb.Row
---@param found bb.Repeatability
local function note_failure(row, found)
  if row.status == "wrong" then
    found.wrong_at = row.n
  else
    found.not_run = found.not_run or {}
    table.insert(found.not_run, 1, row.n)
  end
end

---@param case table<string, any>
---@param found bb.Repeatability
local function test_runs(case, found)
  local reference = ReferenceOutput.new()
  for run = 1, RUNS do
    local is_same, row = reference:matches(values.merge(case, { check = run == 1 }))
    found.repeatable = is_same
    if is_same == nil then
      note_failure(row, found)
    end
    if not is_same then
      return
    end
  end
end

---@param case table<string, any>
---@param sizes integer[] Different values of n, the largest first.
---@param found bb.Repeatability
local function test_invariance(case, sizes, found)
  local reference, compared = ReferenceOutput.new(), 0
  for _, n in ipairs(sizes) do
    local is_same, row = reference:matches(values.merge(case, { n = n }))
    if is_same == false then
      found.batch_invariant, found.differs_at = false, n
      return
    elseif is_same then
      compared = compared + 1
    else
      note_failure(row, found)
    end
  end
  if compared > 1 and not found.wrong_at then
    found.batch_invariant = true
  end
end

---Tests whether a GEMM's bits depend on the run or on n. The result has `repeatable` and
---`batch_invariant`. It has `differs_at` if a column differed at that n, `wrong_at` if the result
---was wrong there, and `not_run`, a list of any n that could not be run.
---@param case table<string, any> A sweep of one GEMM, with any implementation.
---@param batch_sizes integer[] The values of n to compare, beside the case's own.
---@return bb.Repeatability
function repeatability.of(case, batch_sizes)
  if type(case) ~= "table" or type(batch_sizes) ~= "table" then
    core.usage_error "repeatability takes a GEMM's keys, and a list of values for n"
  elseif case.cases then
    core.usage_error "repeatability takes a GEMM's keys themselves, not a list of cases"
  end
  local planned = sweep.plan(case)
  local row = planned[1]
  if #planned ~= 1 then
    core.usage_error(("repeatability tests one case, but this describes %d"):format(#planned))
  end
  repeatability.series_of(row)
  case = values.merge(case, { m = row.m, n = row.n, k = row.k })
  local sizes, is_listed = { row.n }, { [row.n] = true }
  for _, n in ipairs(batch_sizes) do
    if math.type(n) ~= "integer" or n < 1 then
      core.usage_error(("a batch size must be a whole number, 1 or more (got %s)"):format(n))
    elseif not is_listed[n] then
      is_listed[n] = true
      table.insert(sizes, n)
    end
  end
  table.sort(sizes, function(a, b)
    return a > b
  end)
  local found = {}
  test_runs(case, found)
  if found.repeatable then
    test_invariance(case, sizes, found)
  else
    found.batch_invariant = found.repeatable
  end
  return found
end

return repeatability
