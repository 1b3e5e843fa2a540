-- Lua functions as implementations: bb.impl for a routine, and the routine "script" for any
-- sequence of calls. docs/own-code.md is their manual.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local keys = require "blasbench.schema.keys"
local scope = require "blasbench.sweep.scope"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---What bb.impl takes, and returns.
---@class bb.LuaImpl
---@field name string Its `impl` in rows.
---Does the work. It gets a handle, the call and the state. The call has the routine's arguments by
---name. It returns what the handle's method would, such as the result of a dot.
---@field run function
---Returns the state, such as a workspace, before anything is timed.
---@field setup? fun(case: table<string, any>, data: table): any
---The value of each key for which it is written, or a list of values. `device` is "gpu" or "cpu".
---@field only? table<string, any>
---@field supports? bb.Supports Returns false and a reason for any other case that it cannot run.
local LuaImpl = { __name = "bb.LuaImpl" }

local lua_impl = {}

local FIELD_TYPES =
  { name = "string", run = "function", setup = "function", only = "table", supports = "function" }

---The `impl` of a script that has no other name.
local DEFAULT_NAME = "lua"

local STATE_FORM = "a table such as { run = function(blas) end }"

---@param spec bb.LuaImpl
---@return bb.LuaImpl
function lua_impl.define(spec)
  if type(spec) ~= "table" or not spec.name or not spec.run then
    core.usage_error(
      "impl takes a table such as { name = 'mine', run = function(blas, call) end }, or for a C "
        .. "function { library = './libmine.so', symbol = 'mine', args = { 'n', 'x' } }"
    )
  end
  for name, value in pairs(spec) do
    if not FIELD_TYPES[name] then
      local known = text.sorted_keys(FIELD_TYPES)
      local advice = "it takes " .. table.concat(known, ", ")
      core.usage_error("impl: " .. text.unknown("field", name, known, advice))
    elseif type(value) ~= FIELD_TYPES[name] then
      core.usage_error(("impl: %s must be a %s"):format(name, FIELD_TYPES[name]))
    end
  end
  if not spec.name:find "^%C+$" then
    core.usage_error "impl: name must be text on one line"
  end
  scope.read(spec.only)
  return setmetatable(values.merge(spec), LuaImpl)
end

---@param value any
---@return boolean
function lua_impl.is_one(value)
  return getmetatable(value) == LuaImpl
end

---Returns a new handle with the settings that a row has.
---@param row bb.Row
---@param device bb.Device
---@return bb.Handle
local function handle_for(row, device)
  local settings = {}
  for _, key in ipairs(keys.list) do
    if key.group == "handle" and keys.find(key.name, row) then
      settings[key.name] = row[key.name]
    end
  end
  return device:handle(settings)
end

---Returns what a case of the routine "script" runs, and what resets it.
---@param impl? bb.LuaImpl
---@param state any What `setup` returned.
---@param has_validate boolean Whether the case has a `validate` of its own.
---@return function run
---@return function? reset
local function script_functions(impl, state, has_validate)
  local own = type(state) == "table" and state or {}
  local run = impl and impl.run or own.run
  if type(run) ~= "function" or (own.reset ~= nil and type(own.reset) ~= "function") then
    core.usage_error("setup must return " .. STATE_FORM .. ", perhaps with reset")
  end
  if type(own.validate) == "function" and not has_validate then
    core.usage_error "validate belongs beside setup, and not in the table that setup returns"
  end
  return run, own.reset
end

---Gives a row the counts that its state or its calls show, unless the sweep has given them.
---@param row bb.Row
---@param state any
---@param object bb.LuaRunner
local function set_counts(row, state, object)
  local counted = {}
  counted.flops, counted.bytes = object:counts(row.method == "graph")
  local has_calls = counted.flops > 0 or counted.bytes > 0
  for name, sum in pairs(counted) do
    if row[name] == nil and type(state) == "table" and state[name] ~= nil then
      row[name] = values.check_count(state[name], name)
    elseif row[name] == nil and has_calls then
      row[name] = sum
    end
  end
end

---@param impl? bb.LuaImpl
---@param row bb.Row
---@param case bb.LazyCase
---@return bb.Runner
local function new_runner(impl, row, case)
  local is_script = not catalog.routine(row.routine).has_operands
  local setup = impl and impl.setup or (is_script and case.controls.setup)
  if not impl and not setup then
    core.usage_error("routine=script needs setup, which returns " .. STATE_FORM)
  end
  local runner = { owns_data = is_script, is_variant = is_script }
  local object, state
  function runner.load(planned, device, resources)
    local data = is_script and planned.buffers or {}
    state = data
    if setup then
      state = setup(case.view, data)
    end
    local run, reset
    if is_script then
      run, reset = script_functions(impl, state, case.controls.validate ~= nil)
      -- Without a reset, the state is as `setup` made it only before it is timed.
      runner.validates_first = not reset
    else
      run = assert(impl).run
    end
    local handle = handle_for(row, device)
    table.insert(resources, handle)
    object = core.lua_impl(run, reset, handle, state)
    table.insert(resources, object)
    table.insert(resources, { close = function() state = nil end })
  end
  function runner.bind()
    return object
  end
  function runner.bind_for_validation()
    return object, state
  end
  function runner.type_of_data()
    return row.type and catalog.input_type(row), true
  end
  function runner.complete()
    if row.method then
      row.includes_lua = row.method ~= "graph"
    end
    if is_script and row.status == "ok" then
      set_counts(row, state, object)
    end
  end
  return runner
end

---Returns the custom implementation for a value of `impl`. For the routine "script", that value may
---also be a name for the variant, or nil.
---@param value any
---@return bb.CustomImpl
function lua_impl.new(value)
  local impl = lua_impl.is_one(value) and value or nil
  if not impl and value ~= nil and type(value) ~= "string" then
    core.usage_error "with routine=script, impl must be a name or come from bb.impl"
  end
  local label = impl and impl.name or value or DEFAULT_NAME
  return {
    label = label,
    keys = {},
    defaults = {},
    only = scope.read(impl and impl.only),
    supports = impl and impl.supports,
    lookup = function() end,
    plan = function(row, case, seen)
      seen[label] = seen[label] or impl
      if impl and seen[label] ~= impl then
        local message = "two implementations are called %s; give each its own name"
        core.usage_error(message:format(label))
      end
      return new_runner(impl, row, case)
    end,
  }
end

---Returns the sweep that bb.time runs.
---@param run function
---@param settings? table<string, any> Keys, `reset`, `validate`, `flops` and `bytes`.
---@return bb.Sweep
function lua_impl.timed_case(run, settings)
  if type(run) ~= "function" or type(settings or {}) ~= "table" then
    core.usage_error "time takes a function, and perhaps a table such as { label = 'step' }"
  end
  local spec = values.merge(settings or {})
  local reset = spec.reset
  if spec.routine or spec.setup or (reset ~= nil and type(reset) ~= "function") then
    core.usage_error "time takes no routine and no setup, and its reset must be a function"
  end
  spec.routine, spec.reset = core.script_routine.name, nil
  function spec.setup(_, data)
    return values.merge(data, { run = run, reset = reset })
  end
  return spec
end

return lua_impl
