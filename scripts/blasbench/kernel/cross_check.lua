-- Checks kernels that implement no routine, and so have no reference. Before they are timed, each
-- is launched once on copies of its buffers, between guards. Its outputs are then compared with
-- those of the first kernel, which is the baseline.
local core = require "blasbench.core"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---The fields of a planned case that this module needs.
---@class bb.KernelCase
---@field row bb.Row
---@field runner { kernel: bb.Kernel, args: any[], layout: bb.Layout }

local cross_check = {}

local GUARD_ELEMENTS = 4096
local GUARD_SEED = 0x7E570000

---The relative difference that is allowed for each type. It is far more than another order of
---summation causes, and far less than a wrong element causes.
local TOLERANCES = {
  f64 = 1e-10, cf64 = 1e-10, f32 = 1e-4, cf32 = 1e-4, tf32 = 1e-4, f16 = 5e-3, bf16 = 4e-2,
  e4m3 = 0.125, e5m2 = 0.25,
}

---@class bb.GuardedCopy
---@field original bb.Buffer
---@field whole bb.Buffer The copy with a guard on each side.
---@field inside bb.Buffer A view of the copy alone.
---@field guards string The bytes of the guards before the launch.

---@param copy bb.GuardedCopy
---@return string
local function guards_of(copy)
  -- A view must start at a whole byte, so skip the rest of the copy's last byte.
  local skipped = 0
  if copy.whole.type == "bit" then
    skipped = -#copy.inside % 8
  elseif copy.whole.type == "e2m1" then
    skipped = #copy.inside % 2
  end
  local before <close> = copy.whole:view(0, GUARD_ELEMENTS)
  local after <close> = copy.whole:view(GUARD_ELEMENTS + #copy.inside + skipped)
  return before:bytes() .. after:bytes()
end

---@param copy bb.GuardedCopy
local function close_copy(copy)
  copy.inside:close()
  copy.whole:close()
end

---Copies the buffers that a kernel may write.
---@param layout bb.Layout
---@param device bb.Device
---@param copies bb.GuardedCopy[] Receives the copies.
---@return bb.Layout layout The same arguments, but pointing to the copies.
local function copy_outputs(layout, device, copies)
  local copy_of = {}
  for _, reference in ipairs(layout.references) do
    local buffer = reference[2] --[[@as bb.Buffer]]
    if not reference.const and not copy_of[buffer] then
      local whole = device:buffer(buffer.type, #buffer + 2 * GUARD_ELEMENTS)
      -- Each buffer gets its own seed. Otherwise a kernel that copies past the end of one buffer
      -- would overwrite the guard of another with the same values.
      whole:fill("uniform", GUARD_SEED + #copies)
      local inside = whole:view(GUARD_ELEMENTS, #buffer)
      local copy = { original = buffer, whole = whole, inside = inside, close = close_copy }
      copy_of[buffer] = inside:copy(buffer)
      table.insert(copies, copy)
      copy.guards = guards_of(copy)
    end
  end
  local references = {}
  for index, reference in ipairs(layout.references) do
    references[index] = { reference[1], copy_of[reference[2]] or reference[2] }
  end
  return { bytes = layout.bytes, references = references, text = layout.text }
end

---@param case bb.KernelCase
---@param buffer bb.Buffer
---@return string
local function role_of(case, buffer)
  for index, value in ipairs(case.runner.args) do
    if rawequal(value, buffer) then
      return "argument " .. index
    end
  end
  return "a buffer"
end

---Checks the guards. It also sets the row's `outputs` to "unchanged" if no buffer has changed.
---@param case bb.KernelCase
---@param copies bb.GuardedCopy[]
---@return string? fault
local function check_guards(case, copies)
  case.row.outputs = "unchanged"
  for _, copy in ipairs(copies) do
    if guards_of(copy) ~= copy.guards then
      return "a guard was hit: it wrote outside " .. role_of(case, copy.original)
    elseif case.row.outputs and core.difference(copy.original, copy.inside) > 0 then
      case.row.outputs = nil
    end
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

---@param copies bb.GuardedCopy[]
---@return table<bb.Buffer, bb.Buffer>
local function outputs_by_original(copies)
  local outputs = {}
  for _, copy in ipairs(copies) do
    outputs[copy.original] = copy.inside
  end
  return outputs
end

---Compares a kernel's outputs with the baseline's. If they agree, both rows get their `outputs`.
---@param case bb.KernelCase
---@param copies bb.GuardedCopy[]
---@param baseline bb.KernelCase
---@param baseline_copies bb.GuardedCopy[]
---@return string? fault
local function compare_with_baseline(case, copies, baseline, baseline_copies)
  local outputs = outputs_by_original(copies)
  local baseline_outputs = outputs_by_original(baseline_copies)
  local largest
  for _, value in ipairs(case.runner.args) do
    if outputs[value] or baseline_outputs[value] then
      -- A kernel that takes the buffer as const has no copy of it.
      local expected, actual = baseline_outputs[value] or value, outputs[value] or value
      local unequal, index, difference = core.difference(expected, actual)
      if difference > (case.runner.kernel.settings.tolerance or TOLERANCES[expected.type] or 0) then
        local message = "%s differs from %s's: element %d is %s, not %s (%d unequal)"
        local got, wanted = text.of(actual:get(index)), text.of(expected:get(index))
        return message:format(role_of(case, value), baseline.row.impl, index, got, wanted, unequal)
      end
      if unequal > 0 then
        largest = math.max(largest or 0, difference)
      end
    end
  end
  baseline.row.outputs = baseline.row.outputs or "baseline"
  if not case.row.outputs then
    case.row.outputs = largest and "close" or "identical"
  end
  case.row.difference = largest
  return nil
end

---Sets the status of the cases that fail. The first case that passes becomes the baseline.
---@param cases bb.KernelCase[]
---@param device bb.Device
---@param launch_once fun(case: bb.KernelCase, layout: bb.Layout): boolean False ends the check.
function cross_check.run(cases, device, launch_once)
  local baseline
  local baseline_copies <close> = values.close_list()
  for _, case in ipairs(cases) do
    local temporary <close> = values.close_list()
    local copies = baseline and temporary or baseline_copies
    if not launch_once(case, copy_outputs(case.runner.layout, device, copies)) then
      return
    end
    local row = case.row
    if row.status == "planned" then
      local fault = check_guards(case, copies)
      if not fault and baseline and have_same_args(case.runner.args, baseline.runner.args) then
        fault = compare_with_baseline(case, copies, baseline, baseline_copies)
      end
      if fault then
        row.status, row.reason, row.reason_code = "wrong", fault, "wrong_result"
        row.outputs = nil
      end
    end
    if not baseline and row.status == "planned" then
      baseline = case
    elseif not baseline then
      -- This case cannot be the baseline. Move its copies to the list that is closed now.
      for index = 1, #baseline_copies do
        temporary[index] = baseline_copies[index]
        baseline_copies[index] = nil
      end
    end
  end
end

return cross_check
