-- The operands of a kernel that implements no routine, and their check. Such a kernel has no
-- reference, so its outputs are compared with those of the first kernel, which is the baseline.
local Array = require "blasbench.arrays.array"
local core = require "blasbench.core"
local text = require "blasbench.util.text"

---One launch of a plain kernel. `operands` has its buffers by the number of their argument, and
---in `before` the earlier contents of those that it may write.
---@class bb.KernelRun
---@field row bb.Row
---@field args any[] As the script gave them, but with each tensor map replaced by its source.
---@field arguments bb.BoundArgument[] They refer to the script's own buffers.
---@field operands table
---@field tolerance? number
---@field baseline? bb.KernelRun The launch with which this one has agreed.
---@field bind_anew fun(resources: any[]): userdata Binds the kernel in a module that is new.
---@field code_bytes integer The size of that module.

local outputs = {}

---The relative difference that is allowed for each type. It is far more than another order of
---summation causes, and far less than a wrong element causes.
local TOLERANCES = {
  f64 = 1e-10, cf64 = 1e-10, f32 = 1e-4, cf32 = 1e-4, tf32 = 1e-4, f16 = 5e-3, bf16 = 4e-2,
  e4m3 = 0.125, e5m2 = 0.25,
}

---Returns a launch's operands. A buffer from `data` has its name as well as its number.
---@param arguments bb.BoundArgument[]
---@param args any[]
---@param stand_in fun(buffer: bb.Buffer, index: integer): bb.Buffer, bb.Buffer? For a buffer that
---the kernel may write, it returns the operand and its earlier contents.
---@return table operands
function outputs.operands(arguments, args, stand_in)
  local operands, stand_in_for = { before = {} }, {}
  for index, argument in ipairs(arguments) do
    local buffer = argument.source --[[@as bb.Buffer]]
    if Array.is_buffer(buffer) and not argument.const and not stand_in_for[buffer] then
      stand_in_for[buffer], operands.before[index] = stand_in(buffer, index)
    end
  end
  for index, argument in ipairs(arguments) do
    operands[index] = stand_in_for[argument.source] or argument.source
    if operands[index] and type(args[index]) == "string" then
      operands[args[index]], operands.before[args[index]] = operands[index], operands.before[index]
    end
  end
  return operands
end

---Checks the guards. It also sets the row's `outputs` to "unchanged" if no buffer has changed.
---@param run bb.KernelRun
---@return string? fault
local function check_guards(run)
  local has_changed = false
  for index in ipairs(run.args) do
    local copy, original = run.operands[index], run.operands.before[index]
    if original and not core.has_intact_guards(copy, index) then
      return "a guard was hit: it wrote outside argument " .. index
    elseif original and not has_changed then
      has_changed = select(3, core.scaled_difference(copy, original)) > 0
    end
  end
  if not has_changed then
    run.row.outputs = "unchanged"
  end
  return nil
end

---Returns whether two kernels were given the same arguments, in any order.
---@param a any[]
---@param b any[]
---@return boolean
local function have_same_args(a, b)
  local balance = {} -- How much more often each value is in `a` than in `b`.
  for sign, args in pairs { [1] = a, [-1] = b } do
    for _, value in ipairs(args) do
      -- NaN cannot index a table.
      local id = value ~= value and "nan" or value
      balance[id] = (balance[id] or 0) + sign
      if balance[id] == 0 then
        balance[id] = nil
      end
    end
  end
  return next(balance) == nil
end

---Compares a kernel's outputs with the baseline's.
---@param run bb.KernelRun
---@param baseline bb.KernelRun
---@return string? fault
---@return number? largest If there is no fault, the largest difference, unless they are identical.
function outputs.difference(run, baseline)
  local expected_for = {}
  for index, value in ipairs(baseline.args) do
    if baseline.operands[index] then
      expected_for[value] = baseline.operands[index]
    end
  end
  local largest
  for index, value in ipairs(run.args) do
    local actual, expected = run.operands[index], expected_for[value]
    -- Two kernels that take a buffer as const both have the original.
    if actual and expected and actual ~= expected then
      local difference, element, unequal = core.scaled_difference(actual, expected)
      if difference > (run.tolerance or TOLERANCES[expected.type] or 0) then
        local message = "argument %d differs from %s's: element %d is %s, not %s (%d unequal)"
        local got, wanted = text.of(actual:get(element)), text.of(expected:get(element))
        return message:format(index, baseline.row.impl, element, got, wanted, unequal)
      elseif unequal > 0 then
        largest = math.max(largest or 0, difference)
      end
    end
  end
  return nil, largest
end

---If the outputs agree, both rows get their `outputs`.
---@param run bb.KernelRun
---@param baseline bb.KernelRun
---@return string? fault
local function compare(run, baseline)
  local fault, largest = outputs.difference(run, baseline)
  if not fault then
    baseline.row.outputs = baseline.row.outputs or "baseline"
    run.row.outputs = run.row.outputs or (largest and "close" or "identical")
    run.row.difference, run.baseline = largest, baseline
  end
  return fault
end

---Checks one launch. The first kernel of a group that is not wrong is the baseline.
---@param run bb.KernelRun
---@param shared { baseline?: bb.KernelRun }
---@return string? fault
function outputs.check(run, shared)
  local baseline = shared.baseline
  local fault = check_guards(run)
  if not baseline or baseline.row.status ~= "planned" then
    shared.baseline = run
  elseif not fault and have_same_args(run.args, baseline.args) then
    fault = compare(run, baseline)
  end
  if fault then
    run.row.outputs = nil
  end
  return fault
end

return outputs
