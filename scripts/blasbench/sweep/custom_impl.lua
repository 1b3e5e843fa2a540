-- Implementations that a user brings: a kernel from bb.kernel, or an application's callback. The
-- rest of a sweep knows them only through the two classes here.
local callback_impl = require "blasbench.sweep.callback_impl"
local core = require "blasbench.core"
local kernel_impl = require "blasbench.sweep.kernel_impl"

---@class bb.CustomImpl
---@field label string Its name, which rows have as `impl`.
---@field keys table<string, boolean> The keys of the group "kernel" that apply to it.
---@field defaults table<string, any> Its own values for such keys.
---@field lookup fun(case: table<string, any>, name: any): any Looks up a name that is no key.
---@field plan bb.PlanRunner

---Completes a planned row, and returns what runs it. It returns nil if the case only repeats an
---earlier one. `seen` lasts for the whole sweep.
---@alias bb.PlanRunner fun(row: bb.Row, case: table<string, any>, seen: table): bb.Runner?

---What it takes to run one case of a custom implementation. Whatever `load` and `bind` append to
---`resources` is closed after the measurement. If the case cannot run, `load` returns the reason.
---@class bb.Runner
---@field unsupported? string Why the case cannot run.
---@field load? fun(row: bb.Row, device: bb.Device, resources: any[]): string?
---@field bind? fun(resources: any[], layout?: bb.Layout): userdata Returns what core.measure runs.
---@field needs_cross_check? boolean No reference can check it; see kernel/cross_check.lua.

local custom_impl = {}

---Returns whether a table is a single value of `impl`, and not a list of them.
custom_impl.is_one_value = kernel_impl.is_kernel

---Replaces each implementation that has axes of its own by one for each combination of them.
custom_impl.variants = kernel_impl.variants

---Returns the custom implementation that a value of `impl` stands for, or nil for a library's.
---@param value any
---@param routine bb.Routine
---@return bb.CustomImpl?
function custom_impl.of(value, routine)
  if not kernel_impl.is_kernel(value) then
    return callback_impl.find(value)
  end
  -- A library cannot run a routine without operands, so there its name is free.
  local is_taken = routine.has_operands and core.is_library_impl(value.label)
  if is_taken or callback_impl.exists(value.label) then
    local message = "there is already an impl named %s; give the kernel a label"
    core.usage_error(message:format(value.label))
  end
  return kernel_impl.new(value)
end

return custom_impl
