-- Implementations that a user brings: a kernel from bb.kernel, a Lua or C function from bb.impl, or
-- an application's callback. The rest of a sweep knows them only through the two classes here.
local callback_impl = require "blasbench.sweep.callback_impl"
local core = require "blasbench.core"
local function_impl = require "blasbench.sweep.function_impl"
local kernel_impl = require "blasbench.sweep.kernel_impl"
local lua_impl = require "blasbench.sweep.lua_impl"
local text = require "blasbench.util.text"

---@class bb.CustomImpl
---@field label string Its name, which rows have as `impl`.
---@field keys table<string, boolean> The keys of the group "kernel" that apply to it.
---@field defaults table<string, any> Its own values for such keys.
---@field only table<string, any[]> The values that it allows for some keys.
---@field supports? bb.Supports
---@field args? any What a kernel or a C function takes.
---@field is_untyped? boolean The types of its parameters are not known.
---@field file? string The script from which --impl has loaded it.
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
---@field auditor? fun(case: bb.Planned, shared: table): bb.Auditor?

local custom_impl = {}

---The path of the script from which an implementation was loaded. A kernel is known by its source,
---which its copies share.
---@type table<table, string>
local file_of = setmetatable({}, { __mode = "k" })

---@param impl table
---@return table
local function origin_of(impl)
  return kernel_impl.is_kernel(impl) and impl.source_file or impl
end

---Makes a Lua function or a C function into a value for the key `impl`.
---@param spec bb.LuaImpl|bb.FunctionSpec
---@return bb.LuaImpl|bb.FunctionImpl
function custom_impl.define(spec)
  if type(spec) == "table" and (spec.library or spec.file or spec.source) then
    return function_impl.define(spec --[[@as bb.FunctionSpec]])
  end
  return lua_impl.define(spec --[[@as bb.LuaImpl]])
end

---Returns whether a table is a single value of `impl`, and not a list of them.
---@param value any
---@return boolean
function custom_impl.is_one_value(value)
  return kernel_impl.is_kernel(value) or lua_impl.is_one(value) or function_impl.is_one(value)
end

---@param path string
---@return table[]
local function load_file(path)
  local chunk, message = loadfile(path, "t")
  if not chunk then
    error("--impl: " .. message, 0)
  end
  local returned = chunk()
  local impls = custom_impl.is_one_value(returned) and { returned } or returned
  for index = 1, type(impls) == "table" and math.max(1, #impls) or 1 do
    if type(impls) ~= "table" or not custom_impl.is_one_value(impls[index]) then
      local advice = "must return what bb.impl or bb.kernel has made, or a list of those"
      core.usage_error(("%s %s"):format(text.printable(path), advice))
    end
    file_of[origin_of(impls[index])] = path
  end
  return impls
end

---Replaces each name that ends in ".lua" by the implementations that this script returns.
---@param names? any[] The values of an option --impl.
---@return any[]?
function custom_impl.load_all(names)
  if names == nil then
    return nil
  elseif type(names) ~= "table" then
    core.usage_error "load_impls takes a list, such as { 'cublas', 'mine.lua' }"
  end
  local impls = {}
  for _, name in ipairs(names) do
    local loaded = { name }
    if type(name) == "string" and name:lower():find "%.lua$" and not callback_impl.exists(name) then
      loaded = load_file(name)
    end
    table.move(loaded, 1, #loaded, #impls + 1, impls)
  end
  return impls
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
  elseif function_impl.is_one(value) and routine.has_operands then
    custom = function_impl.new(value)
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
  custom.file = file_of[origin_of(value)]
  return custom
end

return custom_impl
