-- The rounds of the audit for a kernel that implements no routine.
--
-- Such a kernel can remember something only in its buffers and in its module's variables. So the
-- checked launch gets the buffers as they were before the kernel was timed. If the kernel has a
-- baseline, and its data was random, that data is new. Otherwise its module is new.
local Array = require "blasbench.arrays.array"
local core = require "blasbench.core"
local outputs = require "blasbench.kernel.outputs"
local session = require "blasbench.run.session"
local validate = require "blasbench.sweep.validate"
local values = require "blasbench.util.values"

---A buffer's contents before any kernel of the group was timed.
---@class bb.SavedBuffer
---@field fill? string "constant", the kind of its random fill, or nil for any other data.
---@field seed? integer The seed of that fill.
---@field copy? bb.Buffer It has one if a kernel may write to it.

local plain_audit = {}

local MAX_FILL_SEED = (1 << 31) - 1
---After this many launches, the caches are as they are while the kernel is timed.
local SETTLING_LAUNCHES = 2

---@param buffer bb.Buffer
---@return bb.Buffer
local function copy_of(buffer)
  return session.device(buffer.device):buffer(buffer.type, #buffer):copy(buffer)
end

---Saves the buffers of a launch, unless another kernel of the group has done so.
---@param run bb.KernelRun
---@param all_saved table<bb.Buffer, bb.SavedBuffer>
---@return table<bb.Buffer, bb.SavedBuffer>
local function save_buffers(run, all_saved)
  local saved = {}
  for _, argument in ipairs(run.arguments) do
    local buffer = argument.source
    if Array.is_buffer(buffer) then
      ---@cast buffer bb.Buffer
      if not all_saved[buffer] then
        local fill, seed = core.fill_of(buffer)
        all_saved[buffer] = { fill = fill, seed = seed }
      end
      saved[buffer] = all_saved[buffer]
      if not argument.const and not saved[buffer].copy then
        saved[buffer].copy = copy_of(buffer)
      end
    end
  end
  return saved
end

---Other data may follow from the random data, as the norms of its rows would. So the random data is
---replaced only if there is nothing else but constants.
---@param saved table<bb.Buffer, bb.SavedBuffer>
---@return boolean
local function can_get_new_data(saved)
  local has_random = false
  for _, contents in pairs(saved) do
    if not contents.fill then
      return false
    end
    has_random = has_random or contents.seed ~= nil
  end
  return has_random
end

---@param saved table<bb.Buffer, bb.SavedBuffer>
---@param new_seed? integer It replaces the random data. Buffers that were equal stay so.
local function restore(saved, new_seed)
  for buffer, contents in pairs(saved) do
    if contents.seed then
      local seed = new_seed and core.hash(tostring(contents.seed), new_seed) % MAX_FILL_SEED
      buffer:fill(contents.fill, seed or contents.seed)
    elseif contents.copy then
      buffer:copy(contents.copy)
    end
  end
end

---Writes the buffers that `restore` writes, but with what they hold now.
---@param saved table<bb.Buffer, bb.SavedBuffer>
local function rewrite(saved)
  for buffer, contents in pairs(saved) do
    if contents.copy then
      local copy <close> = copy_of(buffer)
      buffer:copy(copy)
    elseif contents.seed then
      buffer:fill(contents.fill, contents.seed)
    end
  end
end

---Returns a launch whose operands are the kernel's own buffers, as they are now.
---@param run bb.KernelRun
---@param saved table<bb.Buffer, bb.SavedBuffer>
---@param resources? any[] If this is given, the outputs are copied, and the copies appended to it.
---@return bb.KernelRun
local function in_place(run, saved, resources)
  local operands = outputs.operands(run.arguments, run.args, function(buffer)
    if not resources then
      return buffer, saved[buffer].copy
    end
    table.insert(resources, copy_of(buffer))
    return resources[#resources], saved[buffer].copy
  end)
  return values.merge(run, { operands = operands })
end

---@param run bb.KernelRun
---@param measure bb.MeasureRound
---@return bb.AuditTimes?
local function launch_in_new_module(run, measure)
  local resources <close> = values.close_list()
  return measure(run.bind_anew(resources))
end

---Returns the auditor of a kernel, or nil if there is nothing to judge its outputs by.
---@param case bb.Planned
---@param run bb.KernelRun The launch that was checked before the kernel was timed.
---@param shared table What the cases of the group have left for each other.
---@return bb.Auditor?
function plain_audit.new(case, run, shared)
  local baseline = run.baseline
  if not (baseline or case.row.validated or case.row.outputs == "baseline") then
    return nil
  end
  shared.saved = shared.saved or {}
  local saved, footprint = save_buffers(run, shared.saved), 0
  for buffer in pairs(saved) do
    footprint = footprint + #buffer * core.element_bytes[buffer.type]
  end
  local gets_new_data = baseline ~= nil and can_get_new_data(saved)

  ---@param measure bb.MeasureRound
  ---@param is_repeat? boolean
  ---@return bb.AuditTimes?
  local function launch(measure, is_repeat)
    local resources <close> = values.close_list()
    return measure(assert(case.runner).bind(resources), is_repeat)
  end

  ---A difference alone proves little, since a sum that cancels can differ much with its order.
  ---@param measure bb.MeasureRound
  ---@param seed integer
  ---@return bb.AuditTimes?
  local function check_on_new_data(measure, seed)
    ---@cast baseline bb.KernelRun
    restore(saved, seed)
    local times = launch(measure)
    if not times then
      return nil
    end
    local resources <close> = values.close_list()
    local launched = in_place(run, saved, resources)
    restore(saved, seed)
    if not launch_in_new_module(baseline, measure) then
      return nil
    end
    times.doubt = outputs.difference(launched, in_place(baseline, saved))
    return times
  end

  ---@param measure bb.MeasureRound
  ---@return bb.AuditTimes?
  local function check_in_new_module(measure)
    restore(saved)
    local times = launch_in_new_module(run, measure)
    if not times then
      return nil
    end
    local launched = in_place(run, saved)
    times.new_code_bytes = run.code_bytes
    times.doubt = outputs.difference(launched, baseline or run)
    if times.doubt and case.row.validated then
      times.doubt = nil
      validate.ask_script(case, launched.operands)
    end
    return case.row.status == "ok" and times or nil
  end

  local checked_launch = gets_new_data and check_on_new_data or check_in_new_module

  ---@type bb.Auditor
  return {
    footprint = footprint,
    -- The launches on the timed data come last, so that the buffers are left with its results.
    round = function(measure, seed)
      local times = checked_launch(measure, seed)
      if not times then
        return nil
      end
      restore(saved)
      -- The number varies, so that the checked launch has no fixed place in any cycle.
      local repeated
      for count = 1, SETTLING_LAUNCHES + 1 + core.hash("launches", seed) % 2 do
        repeated = launch(measure, count > 1)
        if not repeated then
          return nil
        end
      end
      rewrite(saved)
      local rewritten = launch(measure)
      if not rewritten then
        return nil
      end
      return values.merge(times, { repeated = repeated.new_data, rewritten = rewritten.new_data })
    end,
    finish = function()
      if case.row.status ~= "ok" then
        restore(saved)
      end
    end,
  }
end

return plain_audit
