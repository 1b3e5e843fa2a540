-- Expands the description of a sweep into its cases: one for each combination of the axes. Every
-- error that can be seen without running anything is raised here.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local custom_impl = require "blasbench.sweep.custom_impl"
local defines = require "blasbench.kernel.defines"
local keys = require "blasbench.schema.keys"
local KeyUsage = require "blasbench.sweep.key_usage"
local lazy_case = require "blasbench.sweep.lazy_case"
local plan_case = require "blasbench.sweep.plan_case"
local result_fields = require "blasbench.schema.result_fields"
local session = require "blasbench.run.session"
local SweepData = require "blasbench.sweep.data"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A list is an axis, a function is computed from the case, and anything else is a constant.
---@class bb.Sweep
---Sets of values that go together, or the path of a CSV file of them. An entry overrides the
---sweep's keys, and may hold lists too.
---@field cases? table<string, any>[]|string
---@field vars? table<string, any> The script's own axes, which functions can read and rows carry.
---@field where? fun(case: table<string, any>): any Only cases for which it returns true are kept.
---@field tuning? string A record of tune, for the cases whose algo is "tuned" or is not given.
---False keeps the rows out of --out and the exit status, as for the trials of a search.
---@field record? boolean
---@field validate? bb.Validate Judges each result.
---For the routine "script", it returns the state of a case.
---@field setup? fun(case: table<string, any>, data: table<string, bb.Buffer>): table
---@field [string] any Any key.

---@alias bb.Axis { name: string, values: any[] }

---One entry of `cases`, together with what the sweep gives.
---@class bb.SweepEntry
---@field names string[] Its keys and vars, from the outermost loop to the innermost.
---@field first table<string, any> The first or only value of each.
---@field axes bb.Axis[] Those that have several values.
---@field vars table<string, any>
---@field controls table<string, any>
---@field location string Where in a file it was written, as the start of a message, or "".

local expand = {}

---The Lua types of the fields that belong to the sweep as a whole.
local SWEEP_FIELD_TYPES =
  { cases = "table", vars = "table", where = "function", record = "boolean", tuning = "string" }

local IS_CASE_CONTROL = {}
for _, name in ipairs(keys.case_controls) do
  IS_CASE_CONTROL[name] = true
end

local FUNCTION_CONTROLS = { "validate", "setup" }

local CASES_USAGE = "cases must be a list of tables, such as { { m = 1, n = 2, k = 3 } }"

---@param name any
---@param vars table<string, any>
local function check_name(name, vars)
  if keys.by_name[name] or vars[name] ~= nil or IS_CASE_CONTROL[name] then
    return
  elseif SWEEP_FIELD_TYPES[name] then
    core.usage_error(name .. " belongs to the sweep, not to one of its cases")
  elseif type(name) ~= "string" then
    core.usage_error "a value has no key; write an axis as a list, such as size = { 64, 128 }"
  end
  local known = table.move(keys.names, 1, #keys.names, 1, {})
  for _, controls in ipairs { keys.sweep_controls, keys.case_controls } do
    table.move(controls, 1, #controls, #known + 1, known)
  end
  core.usage_error(
    text.unknown("key", name, known, "see blasbench list keys, or declare it in vars")
  )
end

---Returns whether a var may not have this name.
---@param name string
---@return boolean
local function is_reserved(name)
  local field = result_fields.find(name) or keys.by_name[name]
  return (field ~= nil and not field.var_may_shadow) or name == "record"
end

---@param spec bb.Sweep
local function check_structure(spec)
  for name, kind in pairs(SWEEP_FIELD_TYPES) do
    if spec[name] ~= nil and type(spec[name]) ~= kind then
      core.usage_error(("%s must be a %s (got a %s)"):format(name, kind, type(spec[name])))
    end
  end
  local cases = spec.cases --[[@as table?]]
  if cases and next(cases) and not cases[1] then
    core.usage_error(CASES_USAGE)
  end
  for name in pairs(spec.vars or {}) do
    if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
      core.usage_error(
        ("vars must map names to values, as in { tokens = { 1, 64 } } (got '%s')"):format(name)
      )
    elseif is_reserved(name) then
      core.usage_error(("vars: %s is a name that rows already use; choose another"):format(name))
    end
  end
end

---@param name string
---@param value any
---@param is_key? boolean
---@return any[]
local function axis_values(name, value, is_key)
  if is_key and name == "defines" then
    value = defines.axis(value)
  elseif is_key and name == "data" and type(value) == "table" and value[1] == nil then
    return { value }
  end
  if type(value) ~= "table" or custom_impl.is_one_value(value) then
    return { value }
  end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  if count == 0 or count ~= #value then
    core.usage_error(
      ("%s must be a list of one or more values, with no gaps or named fields"):format(name)
    )
  end
  return value
end

---Returns a function that lists the keys and vars of an entry in the order of the loops. A long
---list of cases usually has the same names in every entry, so the last answer is kept.
---@param given table<string, any> The sweep's own values.
---@param vars table<string, any>
---@return fun(entry: table): string[]
local function name_lister(given, vars)
  local last_entry, last_count, last_names = {}, -1, {}
  return function(entry)
    local count, is_like_last = 0, true
    for name in pairs(entry) do
      count = count + 1
      is_like_last = is_like_last and last_entry[name] ~= nil
    end
    if is_like_last and count == last_count then
      return last_names
    end
    local names, key_names = text.sorted_keys(vars), {}
    for name in pairs(values.merge(given, entry)) do
      check_name(name, vars)
      if keys.by_name[name] and vars[name] == nil then
        table.insert(key_names, name)
      end
    end
    table.sort(key_names, keys.is_before)
    table.move(key_names, 1, #key_names, #names + 1, names)
    last_entry, last_count, last_names = entry, count, names
    return names
  end
end

---Most entries of a long list share these.
local NO_AXES, NO_CONTROLS = {}, {}

---Returns the values of one entry of `cases`. The entry's override the sweep's.
---@param given table<string, any>
---@param entry table<string, any>
---@param names string[]
---@param vars table<string, any>
---@return table<string, any> first
---@return bb.Axis[] axes
---@return number count The number of combinations. It is a float, so that it cannot overflow.
local function axes_of(given, entry, names, vars)
  local first, axes, count = {}, NO_AXES, 1.0
  for index = 1, #names do
    local name = names[index]
    local value = entry[name]
    if value == nil then
      value = given[name]
    end
    if type(value) == "table" or name == "defines" then
      local list = axis_values(name, value, vars[name] == nil)
      if name == "impl" then
        list = custom_impl.variants(list, function(other)
          return entry[other] ~= nil or given[other] ~= nil
        end)
      end
      value, count = list[1], count * #list
      if list[2] ~= nil then
        axes = axes == NO_AXES and {} or axes
        axes[#axes + 1] = { name = name, values = list }
      end
    end
    first[name] = value
  end
  return first, axes, count
end

---Moves to the next combination, as an odometer does. Returns false after the last one.
---@param positions table<string, integer> The index of each axis's value. It is absent if it is 1.
---@param axes bb.Axis[]
---@return boolean
local function advance(positions, axes)
  for index = #axes, 1, -1 do
    local axis = axes[index]
    local position = (positions[axis.name] or 1) + 1
    if position <= #axis.values then
      positions[axis.name] = position
      return true
    end
    positions[axis.name] = nil
  end
  return false
end

---@param case bb.LazyCase
local function adopt_custom_impl(case)
  if case.given.impl ~= nil or case.routine == core.script_routine then
    case.custom = custom_impl.of(case.given.impl and case.view.impl, case.routine)
  end
  if not case.custom then
    return
  end
  case.given.impl = case.custom.label
  for name, value in pairs(case.custom.defaults) do
    if case.vars[name] ~= nil then
      local message = "%s has a %s, which this sweep's var of that name would hide"
      core.usage_error(message:format(case.custom.label, name))
    elseif case.given[name] == nil then
      case.given[name] = value
    end
  end
end

---Replaces a `size` such as "64x32x16" by the routine's dimensions.
---@param case bb.LazyCase
local function split_shape(case)
  local given, names = case.given, {}
  local sizes = values.shape(given.size)
  if not sizes then
    return
  end
  for _, name in ipairs { "m", "n", "k" } do
    if case.routine.has[name] then
      table.insert(names, name)
    end
  end
  if #sizes ~= #names then
    local message = "size=%s has %d numbers, but the size of %s is %s"
    local form = names[1] and table.concat(names, " x ") or "fixed"
    core.usage_error(message:format(given.size, #sizes, case.routine.name, form))
  end
  for index, name in ipairs(names) do
    if given[name] ~= nil then
      core.usage_error(("size=%s gives %s too; leave one of them out"):format(given.size, name))
    end
    given[name] = sizes[index]
  end
  given.size = nil
end

---Makes the case for one combination of the axes. An axis that does not apply to it is dropped, and
---only the combination with that axis's first value is kept, since the others would be equal.
---@param entry bb.SweepEntry
---@param positions table<string, integer>
---@param usage bb.KeyUsage
---@param data bb.SweepData
---@return bb.LazyCase case
---@return boolean is_kept
local function combination(entry, positions, usage, data)
  local given = entry.axes[1] and values.merge(entry.first) or entry.first
  for _, axis in ipairs(entry.axes) do
    given[axis.name] = axis.values[positions[axis.name] or 1]
  end
  local case = lazy_case.new(given, entry.vars, entry.controls, data)
  adopt_custom_impl(case)
  for index = 1, #entry.names do
    local name = entry.names[index]
    if not usage:applies(name, case) then
      if positions[name] then
        return case, false
      end
      given[name] = nil
    end
  end
  split_shape(case)
  return case, true
end

---Returns the controls of one entry of `cases`. The entry's override the sweep's.
---@param spec bb.Sweep
---@param entry table<string, any>
---@param vars table<string, any>
---@return table<string, any>
local function controls_of(spec, entry, vars)
  local controls = NO_CONTROLS
  for _, name in ipairs(keys.case_controls) do
    local control = entry[name] or spec[name]
    if control ~= nil and vars[name] == nil then
      controls = values.merge(controls, { [name] = control })
    end
  end
  for _, name in ipairs(FUNCTION_CONTROLS) do
    if controls[name] and type(controls[name]) ~= "function" then
      core.usage_error(("%s must be a function (got a %s)"):format(name, type(controls[name])))
    end
  end
  return controls
end

---@param spec bb.Sweep
---@param defaults table<string, any>
---@return bb.SweepEntry[]
local function entries_of(spec, defaults)
  local vars = spec.vars or {}
  local given = values.merge(defaults, spec, vars)
  for _, name in ipairs(keys.sweep_controls) do
    given[name] = vars[name]
  end
  for name in pairs(given) do
    check_name(name, vars)
  end
  local entries, total, names_of = {}, 0, name_lister(given, vars)
  for index, entry in ipairs(axis_values("cases", spec.cases or { {} })) do
    if type(entry) ~= "table" then
      core.usage_error(CASES_USAGE)
    end
    local names = names_of(entry)
    local first, axes, count = axes_of(given, entry, names, vars)
    entries[index] = {
      names = names,
      first = first,
      axes = axes,
      vars = vars,
      controls = controls_of(spec, entry, vars),
      location = (getmetatable(entry) or {}).location or "",
    }
    total = total + count
    if total > values.MAX_CASES then
      core.usage_error "the sweep has more than a million cases, which is the limit; split it"
    end
  end
  return entries
end

---Raises an error for a control that the sweep gives, but that applies to none of its cases.
---@param entries bb.SweepEntry[]
---@param planned bb.Planned[]
local function check_controls_used(entries, planned)
  local has_script, has_own_counts = false, false
  for _, case in ipairs(planned) do
    has_script = has_script or case.row.routine == core.script_routine.name
    has_own_counts = has_own_counts or not catalog.routine(case.row.routine).has_operands
  end
  for _, entry in ipairs(planned[1] and entries or {}) do
    if entry.controls.setup and not has_script then
      core.usage_error "setup is for routine=script; an impl from bb.impl has a setup of its own"
    elseif (entry.controls.flops or entry.controls.bytes) and not has_own_counts then
      core.usage_error "flops and bytes are for a script or a plain kernel; a routine has its own"
    end
  end
end

---@param spec bb.Sweep
---@param defaults table<string, any> For the keys that the sweep does not give.
---@return bb.Planned[]
function expand.cases(spec, defaults)
  check_structure(spec)
  local var_names = text.sorted_keys(spec.vars or {})
  local is_from_option = defaults.library ~= nil and spec.library == nil
  local usage = KeyUsage.new(is_from_option and session.takes_library_option or nil)
  local entries, data = entries_of(spec, defaults), SweepData.new()
  local all_planned, seen = {}, {}
  local last_routine
  local positions = {}
  for _, entry in ipairs(entries) do
    repeat
      local case, is_kept = combination(entry, positions, usage, data)
      last_routine = case.routine
      if is_kept and (not spec.where or spec.where(case.view)) then
        lazy_case.evaluate(case)
        local planned = plan_case.plan(case, var_names, entry.location, seen)
        if planned and usage:is_distinct(case.given, planned.row, positions) then
          all_planned[#all_planned + 1] = planned
        end
      end
    until not advance(positions, entry.axes)
  end
  -- These come from options that every script has, so they need not apply to this sweep.
  for _, name in ipairs { "budget", "library", "threads" } do
    if defaults[name] ~= nil then
      usage.applied[name] = true
    end
  end
  usage:check_all_used(last_routine)
  data:check_all_used()
  check_controls_used(entries, all_planned)
  return all_planned
end

return expand
