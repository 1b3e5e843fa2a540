-- Implementations that a user brings: a kernel from bb.kernel, a Lua function, or an application's
-- callback. The rest of a sweep knows them only through the two classes here.
local callback_impl = require "blasbench.sweep.callback_impl"
local core = require "blasbench.core"
local kernel_impl = require "blasbench.sweep.kernel_impl"
local lua_impl = require "blasbench.sweep.lua_impl"

---@class bb.CustomImpl
---@field label string Its name, which rows have as `impl`.
---@field keys table<string, boolean> The keys of the group "kernel" that apply to it.
---@field defaults table<string, any> Its own values for such keys.
---@field lookup fun(case: table<string, any>, name: any): any Looks up a name that is no key.
---@field plan bb.PlanRunner

---Completes a planned row, and returns what runs it. It returns nil if the case only repeats an
---earlier one. `seen` lasts for the whole sweep.
---@alias bb.PlanRunner fun(row: bb.Row, case: bb.LazyCase, seen: table): bb.Runner?

---What it takes to run one case of a custom implementation. Whatever `load` and `bind` append to
---`resources` is closed after the measurement. If the case cannot run, `load` returns the reason.
---@class bb.Runner
---@field unsupported? string Why the case cannot run.
---@field load? fun(case: bb.Planned, device: bb.Device, resources: any[]): string?
---@field bind? fun(resources: any[]): userdata Returns what core.measure runs.
---@field complete? fun() Adds to the row once it has been measured.
---
---The rest are for a routine without operands, whose implementation brings its own.
---@field type_of_data? fun(name: string): string?, boolean Its type, and whether it is used.
---@field owns_data? boolean It changes its data, so it cannot share that with other candidates.
---@field is_variant? boolean It is interleaved with cases that have another label or other vars.
---@field bind_for_validation? fun(resources: any[]): userdata, table Also returns the operands.
---@field validates_first? boolean Timing spoils its data, so it is validated before that.
---@field check_outputs? fun(row: bb.Row, operands: table, shared: table): string? Returns a fault.

local custom_impl = {}

---Returns whether a table is a single value of `impl`, and not a list of them.
---@param value any
---@return boolean
function custom_impl.is_one_value(value)
  return kernel_impl.is_kernel(value) or lua_impl.is_one(value)
end

---Replaces each implementation that has axes of its own by one for each combination of them.
custom_impl.variants = kernel_impl.variants

---Returns the custom implementation that a value of `impl` stands for, or nil for a library's.
---@param value any
---@param routine bb.Routine
---@return bb.CustomImpl?
function custom_impl.of(value, routine)
  local custom
  if routine == core.script_routine then
    return lua_impl.new(value)
  elseif kernel_impl.is_kernel(value) then
    custom = kernel_impl.new(value)
  elseif lua_impl.is_one(value) and routine.has_operands then
    custom = lua_impl.new(value)
  elseif type(value) == "table" then
    return core.usage_error "impl must be a name, or come from bb.kernel or, for a routine, bb.impl"
  else
    return value ~= nil and callback_impl.find(value) or nil
  end
  -- A library cannot run a routine without operands, so there its name is free.
  local is_taken = routine.has_operands and core.is_library_impl(custom.label)
  if is_taken or callback_impl.exists(custom.label) then
    local message = "there is already an impl named %s; give this one another name or label"
    core.usage_error(message:format(custom.label))
  end
  return custom
end

return custom_impl
