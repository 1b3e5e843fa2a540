-- From a sweep's description to its planned rows. Every mistake that can be seen without running
-- anything is raised here.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local defines = require "blasbench.kernel.defines"
local fields = require "blasbench.schema.fields"
local own = require "blasbench.sweep.custom_impl"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"
local view_of = require("blasbench.sweep.lazy_case").of

---A list is an axis, a function is computed from the case, and anything else is a constant.
---@class bb.Sweep
---@field cases? table<string, any>[]|string values that go together, or a CSV file of them
---@field vars? table<string, any> the script's own axes
---@field where? fun(case: table<string, any>): any keeps the cases for which it is true
---@field tuning? string a record of tune, for the cases whose algo is "tuned" or is not given
---@field record? boolean false keeps the rows out of the outputs and the exit status
---@field [string] any

---@class bb.Planned
---@field row bb.Row
---@field check boolean
---@field patient? boolean it has its own precision or budget
---@field enough? integer samples, after which its burst stops
---@field every_algo? boolean it stands for a case with each of the heuristic's algorithms
---@field tuned? boolean its algorithm is to come from the sweep's tuning
---@field own? bb.Own

local cases = {}

---The keys that only some modes have.
local mode_of = {
  seconds = "sustained",
  recheck = "sustained",
  warmup = "counted",
  repeats = "counted",
  precision = "burst or latency",
  budget = "burst or latency",
}

---What each of these keys needs beside it.
local companion_of = {
  stridea = "a batch",
  strideb = "a batch",
  stridec = "a batch",
  strided = "a batch and out_of_place",
  ldd = "out_of_place",
  biastype = "an epilogue with a bias",
  stridebias = "a batch and an epilogue with a bias",
  ldaux = "an epilogue with an auxiliary matrix",
  auxtype = "gelu_aux or dgelu",
  auxscale = "gelu_aux",
  auxamax = "gelu_aux",
}

---The types of the keys that shape a sweep.
local KINDS =
  { cases = "table", vars = "table", where = "function", record = "boolean", tuning = "string" }

local CASES_FORM = "cases must be a list of tables, such as { { m = 1, n = 2, k = 3 } }"

---@param name any
---@param vars table<string, any>
local function check_name(name, vars)
  if fields.key[name] or vars[name] ~= nil then
    return
  elseif KINDS[name] then
    core.refuse(name .. " belongs to the sweep, not to one of its cases")
  elseif type(name) ~= "string" then
    core.refuse "a value has no key; write an axis as a list, such as size = { 64, 128 }"
  end
  local known = table.move(fields.key_names, 1, #fields.key_names, 1, {})
  table.move(fields.structure, 1, #fields.structure, #known + 1, known)
  core.refuse(text.unknown("key", name, known, "see blasbench list keys, or declare it in vars"))
end

---@param spec bb.Sweep
local function check_structure(spec)
  for name, kind in pairs(KINDS) do
    if spec[name] ~= nil and type(spec[name]) ~= kind then
      core.refuse(("%s must be a %s (got a %s)"):format(name, kind, type(spec[name])))
    end
  end
  local listed = spec.cases --[[@as table?]]
  if listed and next(listed) and not listed[1] then
    core.refuse(CASES_FORM)
  end
  for name in pairs(spec.vars or {}) do
    if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
      core.refuse(
        ("vars must map names to values, as in { tokens = { 1, 64 } } (got '%s')"):format(name)
      )
    elseif fields.key[name] or fields.is_result[name] or name == "record" then
      core.refuse(("vars: %s is a name that rows already use; choose another"):format(name))
    end
  end
end

---@param name string
---@param value any
---@return any[]
local function axis_values(name, value)
  value = name == "defines" and defines.axis(value) or value
  if type(value) ~= "table" or own.is_kernel(value) then
    return { value }
  end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  if count == 0 or count ~= #value then
    core.refuse(
      ("%s must be a list of one or more values, with no gaps or named fields"):format(name)
    )
  end
  return value
end

---The axes of one entry of `cases`, whose values take the place of the sweep's.
---@param given table<string, any>
---@param entry any
---@param vars table<string, any>
---@return { name: string, values: any[] }[] axes
---@return number count
local function axes_of(given, entry, vars)
  if type(entry) ~= "table" then
    core.refuse(CASES_FORM)
  end
  for name in pairs(entry) do
    check_name(name, vars)
  end
  ---@param name string
  ---@return boolean
  local function is_given(name)
    return entry[name] ~= nil or given[name] ~= nil
  end
  local axes, count = {}, 1.0
  for _, names in ipairs { text.sorted_keys(vars), fields.key_names } do
    for _, name in ipairs(names) do
      local value = entry[name]
      if value == nil then
        value = given[name]
      end
      if value ~= nil then
        local list = axis_values(name, value)
        list = name == "impl" and own.variants(list, is_given) or list
        axes[#axes + 1], count = { name = name, values = list }, count * #list
      end
    end
  end
  return axes, count
end

---@param name string
---@param value any
---@return string|number|boolean
local function plain_value(name, value)
  if type(value) == "number" and math.abs(value) < math.huge then
    return math.tointeger(value) or value
  elseif type(value) == "boolean" or type(value) == "string" and utf8.len(value) then
    return value
  end
  return core.refuse(("%s must be a finite number, a boolean or UTF-8 text"):format(name))
end

---@param chosen table<string, any> with no functions left
---@param var_names string[]
---@param place? string where in a file the case was written
---@return bb.Planned
local function plan(chosen, var_names, place)
  local every_algo = chosen.algo == "all" and catalog.routine(chosen.routine).name == "gemm"
  local tuned = chosen.algo == "tuned" and catalog.routine(chosen.routine).name == "gemm"
  chosen.algo = (every_algo or tuned) and "h1" or chosen.algo
  local row, mistake = core.plan(chosen)
  if not row then
    local got = mistake and mistake:match "'([^']*)'[^']*$" or ""
    local listed = got:find "%w,%w" or got:find "^%d.*:" or got:find "^%d+[KMG]i$"
    local advice = listed and "; in a script, bb.range reads such a string" or ""
    return core.refuse(("%s%s: %s%s"):format(place or "", chosen.routine, mistake, advice))
  elseif chosen.check ~= nil and type(chosen.check) ~= "boolean" then
    core.refuse(("check must be true or false (got '%s')"):format(chosen.check))
  end
  row.device = math.tointeger(chosen.device) or chosen.device
  row.label = chosen.label ~= nil and text.of(plain_value("label", chosen.label)) or nil
  row.count = chosen.count ~= nil and math.tointeger(chosen.count) or nil
  if chosen.count ~= nil and (row.count or -1) < 0 then
    core.refuse(("%scount must be a whole number, 0 or more"):format(place or ""))
  end
  row.vars = var_names[1] and table.concat(var_names, ",")
  for _, name in ipairs(var_names) do
    row[name] = plain_value(name, chosen[name])
  end
  row.status, row.checked = "planned", false
  local case = { row = row, check = chosen.check ~= false, every_algo = every_algo, tuned = tuned }
  case.patient = (chosen.precision or chosen.budget) and true
  return case
end

---@param name string
---@param chosen table<string, any>
---@param view table<string, any>
---@param computed boolean whether the case has a function, which may read the size
---@return boolean
local function applies(name, chosen, view, computed)
  local has = catalog.routine(view.routine).has
  if name == "size" then
    local sets_k = has.k and not chosen.k and not catalog.routine(view.routine).band_width
    return computed
      or sets_k
      or has.m and not chosen.m
      or has.n and not chosen.n
      or has.nrhs and not chosen.nrhs
  elseif fields.key[name] and fields.key[name].group == "kernel" then
    return own.is_kernel(chosen[own.FIELD])
  elseif name == "algo" and chosen[own.FIELD] then
    return false
  elseif mode_of[name] then
    return mode_of[name]:find(tostring(view.mode):lower(), 1, true) ~= nil
  end
  return has[name] ~= false
end

---Moves to the next combination, as an odometer does. False after the last.
---@param places integer[]
---@param axes { values: any[] }[]
---@return boolean
local function advance(places, axes)
  for index = #axes, 1, -1 do
    places[index] = places[index] % #axes[index].values + 1
    if places[index] > 1 then
      return true
    end
  end
  return false
end

---One combination of the axes. An axis that its routine lacks is dropped, and with it all but one
---of the combinations that would then be equal.
---@param axes { name: string, values: any[] }[]
---@param places integer[]
---@param used table<string, boolean> learns whether each key applied to any case
---@return table<string, any>? chosen
---@return table<string, any> view
local function combination(axes, places, used)
  local chosen, computed = {}, false
  for index, axis in ipairs(axes) do
    chosen[axis.name] = axis.values[places[index]]
    computed = computed or type(chosen[axis.name]) == "function"
  end
  local view = view_of(chosen)
  catalog.routine(view.routine)
  if chosen.impl ~= nil then
    own.adopt(chosen, view.impl)
  end
  for index, axis in ipairs(axes) do
    local applied = applies(axis.name, chosen, view, computed)
    used[axis.name] = used[axis.name] or applied
    if not applied and places[index] > 1 then
      return nil, view
    elseif not applied then
      chosen[axis.name] = nil
    end
  end
  return chosen, view
end

---Some of cuBLASLt's keys count only beside another. As in `combination`, the cases that differ in
---nothing but one that does not count are one case.
---@param axes { name: string, values: any[] }[]
---@param places integer[]
---@param chosen table<string, any>
---@param row bb.Row
---@param needed table<string, boolean> learns whether each such key counted in any case
---@return boolean
local function is_distinct(axes, places, chosen, row, needed)
  local distinct = true
  for index, axis in ipairs(axes) do
    local name = axis.name
    if companion_of[name] and chosen[name] ~= nil then
      needed[name] = needed[name] or row[name] ~= nil
      distinct = distinct and (row[name] ~= nil or places[index] == 1)
    end
  end
  return distinct
end

---@param used table<string, boolean>
---@param needed table<string, boolean>
---@param routine bb.Routine one of the sweep's
local function check_all_used(used, needed, routine)
  for _, name in ipairs(fields.key_names) do
    if needed[name] == false then
      core.refuse(("%s counts only with %s, which no case has"):format(name, companion_of[name]))
    elseif used[name] == false and mode_of[name] then
      local message = "%s is for mode=%s; give that mode too, or leave %s out"
      core.refuse(message:format(name, mode_of[name], name))
    elseif used[name] == false and fields.key[name].group == "kernel" then
      core.refuse(("%s is for an impl from bb.kernel, which no case has"):format(name))
    elseif used[name] == false and name ~= "size" then
      local arguments = {}
      for _, argument in ipairs(routine.arguments) do
        arguments[#arguments + 1] = fields.key[argument.name] and argument.name
      end
      local message = "%s is not an argument of %s, which has %s"
      core.refuse(message:format(name, routine.name, table.concat(arguments, ", ")))
    end
  end
end

---@param spec bb.Sweep
---@param defaults table<string, any> for keys that the sweep does not give
---@return bb.Planned[]
function cases.expand(spec, defaults)
  check_structure(spec)
  local vars, given = spec.vars or {}, {}
  for _, source in ipairs { defaults, spec, vars } do
    for name, value in pairs(source) do
      given[name] = value
    end
  end
  for _, name in ipairs(fields.structure) do
    given[name] = vars[name]
  end
  for name in pairs(given) do
    check_name(name, vars)
  end

  local groups, total = {}, 0
  for index, entry in ipairs(axis_values("cases", spec.cases or { {} })) do
    local axes, count = axes_of(given, entry, vars)
    groups[index], total = { axes = axes, place = (getmetatable(entry) or {}).place }, total + count
    if total > values.LIMIT then
      core.refuse "the sweep has more than a million cases, which is the limit; split it"
    end
  end

  local planned, used, needed, var_names = {}, {}, {}, text.sorted_keys(vars)
  local routine, kernels = nil, {}
  for _, group in ipairs(groups) do
    local axes, places = group.axes, {}
    for index = 1, #axes do
      places[index] = 1
    end
    repeat
      local chosen, view = combination(axes, places, used)
      routine = view.routine
      if chosen and (not spec.where or spec.where(view)) then
        for name in pairs(chosen) do
          chosen[name] = view[name]
        end
        local case = plan(chosen, var_names, group.place)
        local distinct = (not chosen[own.FIELD] or own.plan(case, chosen, view, kernels))
          and is_distinct(axes, places, chosen, case.row, needed)
        planned[#planned + 1] = distinct and case or nil
      end
    until not advance(places, axes)
  end
  used.budget = defaults.budget ~= nil or used.budget
  check_all_used(used, needed, catalog.routine(routine))
  return planned
end

return cases
