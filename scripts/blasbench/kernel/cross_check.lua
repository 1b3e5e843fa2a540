-- Kernels that are no routine have no reference. Before they are timed, each is launched once on
-- copies of its buffers, between guards, and its outputs are held against the first one's.
local core = require "blasbench.core"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A planned case, as far as this module needs it.
---@class bb.KernelCase
---@field row bb.Row
---@field runner { kernel: bb.Kernel, args: any[], layout: bb.Layout }

local cross_check = {}

local GUARD = 4096 -- elements
local GUARD_SEED = 0x7E570000

---Far more than another order of summing makes, and far less than a wrong element does.
local tolerances = {
  f64 = 1e-10, cf64 = 1e-10, f32 = 1e-4, cf32 = 1e-4, tf32 = 1e-4, f16 = 5e-3, bf16 = 4e-2,
  e4m3 = 0.125, e5m2 = 0.25,
}

---@class bb.Copy
---@field original bb.Buffer
---@field whole bb.Buffer
---@field inside bb.Buffer
---@field guards string

---@param copy bb.Copy
---@return string
local function guards_of(copy)
  -- A view starts at a whole byte.
  local skipped = (copy.whole.type == "bit" and -#copy.inside % 8)
    or (copy.whole.type == "e2m1" and #copy.inside % 2)
    or 0
  local before <close> = copy.whole:view(0, GUARD)
  local after <close> = copy.whole:view(GUARD + #copy.inside + skipped)
  return before:bytes() .. after:bytes()
end

---@param copy bb.Copy
local function close_copy(copy)
  copy.inside:close()
  copy.whole:close()
end

---Copies the buffers that a kernel may write.
---@param layout bb.Layout
---@param device bb.Device
---@param copies bb.Copy[] gets them
---@return bb.Layout that points to the copies
local function copy_outputs(layout, device, copies)
  local inside, others = {}, {}
  for _, other in ipairs(layout.others) do
    local buffer = other[2] --[[@as bb.Buffer]]
    if not other.const and not inside[buffer] then
      local whole = device:buffer(buffer.type, #buffer + 2 * GUARD)
      -- Unlike any other's, or a copy that overran would write a guard with its own contents.
      whole:fill("uniform", GUARD_SEED + #copies)
      local copy = { original = buffer, whole = whole, inside = whole:view(GUARD, #buffer) }
      copy.close = close_copy
      copies[#copies + 1], inside[buffer] = copy, copy.inside:copy(buffer)
      copy.guards = guards_of(copy)
    end
  end
  for index, other in ipairs(layout.others) do
    others[index] = { other[1], inside[other[2]] or other[2] }
  end
  return { bytes = layout.bytes, others = others, text = layout.text }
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

---@param case bb.KernelCase
---@param copies bb.Copy[]
---@return string? the fault
local function look_alone(case, copies)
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

---Whether two kernels were given the same arguments, in whatever order.
---@param a any[]
---@param b any[]
---@return boolean
local function are_alike(a, b)
  local count = {}
  for sign, args in pairs { [1] = a, [-1] = b } do
    for _, value in ipairs(args) do
      local key = value ~= value and "nan" or value
      count[key] = (count[key] or 0) + sign
      count[key] = count[key] ~= 0 and count[key] or nil
    end
  end
  return next(count) == nil
end

---@param case bb.KernelCase
---@param ours bb.Copy[]
---@param first bb.KernelCase
---@param theirs bb.Copy[]
---@return string? the fault
local function look_beside(case, ours, first, theirs)
  local pairs_of, row, largest = {}, case.row, nil
  for side, copies in ipairs { theirs, ours } do
    for _, copy in ipairs(copies) do
      pairs_of[copy.original] = pairs_of[copy.original] or { copy.original, copy.original }
      pairs_of[copy.original][side] = copy.inside
    end
  end
  for _, value in ipairs(case.runner.args) do
    local a, b = table.unpack(pairs_of[value] or {})
    local unequal, index, apart = 0, 0, 0
    if a then
      unequal, index, apart = core.difference(a, b)
    end
    if apart > (case.runner.kernel.settings.tolerance or a and tolerances[a.type] or 0) then
      local message = "%s differs from %s's: element %d is %s, not %s (%d unequal)"
      local got, wanted = text.of(b:get(index)), text.of(a:get(index))
      return message:format(role_of(case, value), first.row.impl, index, got, wanted, unequal)
    end
    largest = unequal > 0 and math.max(largest or 0, apart) or largest
  end
  first.row.outputs = first.row.outputs or "baseline"
  row.outputs, row.difference = row.outputs or largest and "close" or "identical", largest
  return nil
end

---Gives a status to the cases that fail.
---@param cases bb.KernelCase[]
---@param device bb.Device
---@param once fun(case: bb.KernelCase, layout: bb.Layout): boolean false if it lost the device
function cross_check.run(cases, device, once)
  local first
  local kept <close> = values.closing()
  for _, case in ipairs(cases) do
    local spare <close> = values.closing()
    local row, copies = case.row, first and spare or kept
    if not once(case, copy_outputs(case.runner.layout, device, copies)) then
      return
    end
    local fault = row.status == "planned" and look_alone(case, copies)
    local alike = first and row.status == "planned"
      and are_alike(case.runner.args, first.runner.args)
    if alike and not fault then
      fault = look_beside(case, copies, first, kept)
    end
    if fault then
      row.status, row.reason, row.reason_code = "wrong", fault, "wrong_result"
      row.outputs = nil
    end
    if not first and row.status == "planned" then
      first = case
    elseif not first then
      table.move(kept, 1, #kept, 1, spare)
      table.move({}, 1, #kept, 1, kept)
    end
  end
end

return cross_check
