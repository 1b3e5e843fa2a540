-- A list of rows, with methods. Each method returns something new, and leaves the list as it is.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local data_text = require "blasbench.schema.data_text"
local fields = require "blasbench.schema.fields"
local grouping = require "blasbench.util.grouping"
local keys = require "blasbench.schema.keys"
local list = require "blasbench.rows.list"
local origin = require "blasbench.rows.origin"
local Pivot = require "blasbench.results.pivot"
local result_fields = require "blasbench.schema.result_fields"
local script_fields = require "blasbench.schema.script_fields"
local text = require "blasbench.util.text"

---@class bb.Results
---@field [integer] bb.Row
---@field key? table<string, any> In a group, the values that its rows share, by field name.
---@field values? table In a group, the same values in order, as table.pack gives them.
---@field save fun(self: bb.Results, path: string, options?: { force: boolean }) init.lua adds this.
---@field __tostring fun(self: bb.Results): string init.lua adds this too.
local Results = {}
Results.__index = Results

---Makes results of one list of rows, or joins several.
---@param ... bb.Row[]
---@return bb.Results
function Results.new(...)
  return setmetatable(list.join(...), Results)
end

---Returns the name, or raises a usage error if it is not the name of a field.
---@param rows bb.Results
---@param name any
---@return string
local function check_field(rows, name)
  if type(name) ~= "string" then
    local message = "a field is named by a string, such as 'gflops' (got a %s)"
    core.usage_error(message:format(type(name)))
  elseif not (fields.is_known(name) or rows[1] == nil) then
    local present = fields.of(rows)
    for _, other in ipairs(present) do
      if other == name then
        return name
      end
    end
    core.usage_error(
      text.unknown("field", name, present, "the rows have " .. table.concat(present, ", "))
    )
  end
  return name
end

---@param rows bb.Results
---@param names string|string[]|nil
---@return string[]
local function check_fields(rows, names)
  local wanted = type(names) == "table" and names or { names }
  for _, name in ipairs(wanted) do
    check_field(rows, name)
  end
  return wanted
end

---Returns whether a row's routine or type is the wanted one. An entry point such as sgemm stands
---for both a routine and a type.
---@param row bb.Row
---@param name "routine"|"type"
---@param wanted string
---@return boolean
local function matches_routine_or_type(row, name, wanted)
  if name == "routine" then
    local has_operands = catalog.routine(wanted).has_operands
    wanted = catalog.plain_name(wanted)
    if not has_operands then
      return row.routine == wanted
    end
  end
  -- Resolving a small case gives the name in the spelling that rows have.
  local case = { routine = "gemm", size = 1, device = "cpu" }
  case[name] = wanted
  local resolved, message = core.plan(case, true)
  if not resolved then
    core.usage_error("filter: " .. message)
  end
  ---@cast resolved bb.Row
  local names_a_type = name == "type" or resolved.routine ~= wanted
  return resolved[name] == row[name] and (not names_a_type or resolved.type == row.type)
end

---Returns whether a filter's value for `data` gives paths. A row's own text has hashes too, and is
---compared as it is.
---@param wanted any
---@return boolean
local function names_sources(wanted)
  if type(wanted) == "string" then
    return not data_text.has_hashes(wanted)
  end
  return type(wanted) == "table" and type(next(wanted)) == "string"
end

---Returns whether a field of a row matches a filter.
---@param row bb.Row
---@param name string
---@param wanted any A value in any spelling that a sweep takes, a predicate, or a list of these.
---@return boolean
local function matches(row, name, wanted)
  if type(wanted) == "function" then
    return wanted(row[name]) and true or false
  elseif name == "data" and data_text.has_hashes(row.data) and names_sources(wanted) then
    return data_text.has_sources(row.data, wanted)
  elseif type(wanted) == "table" then
    for _, alternative in ipairs(wanted) do
      if matches(row, name, alternative) then
        return true
      end
    end
    return false
  elseif row[name] == wanted or type(wanted) ~= "string" or row[name] == nil then
    return row[name] == wanted
  end
  local key = keys.by_name[name]
  if name == "routine" or name == "type" then
    return matches_routine_or_type(row, name, wanted)
  elseif (key and key.choices) or name == "algo" then
    local canonical, message = core.spell(name, wanted)
    if message then
      core.usage_error(message)
    end
    return canonical == row[name]
  elseif name == "status" or name == "impl" then
    return wanted:lower() == tostring(row[name]):lower()
  end
  return false
end

---Returns the rows for which a function is true, or whose fields have the given values, as in
---`{ type = "f32", m = { 1, 2 } }`. Any spelling that a sweep takes will do.
---@param test table<string, any>|fun(row: bb.Row): any
---@return bb.Results
function Results:filter(test)
  local wanted = type(test) == "table" and test or {}
  if type(test) ~= "table" and type(test) ~= "function" then
    core.usage_error "filter takes a function, or a table such as { status = 'ok' }"
  end
  check_fields(self, text.sorted_keys(wanted))
  local kept = Results.new {}
  for _, row in ipairs(self) do
    local keep = true
    if type(test) == "function" then
      keep = test(row)
    end
    for name, value in pairs(wanted) do
      if not matches(row, name, value) then
        keep = false
        break
      end
    end
    if keep then
      kept[#kept + 1] = row
    end
  end
  return kept
end

---@param a any
---@param b any
---@return boolean
local function is_less(a, b)
  if type(a) == "number" and type(b) == "number" then
    return a < b
  end
  return type(a) .. tostring(a) < type(b) .. tostring(b)
end

---@param rows bb.Results
---@param by any A field's name, with "-" before it for descending order.
---@return fun(a: bb.Row, b: bb.Row): boolean
local function order_by(rows, by)
  local descending = type(by) == "string" and by:sub(1, 1) == "-"
  local name = check_field(rows, descending and by:sub(2) or by)
  local measured = result_fields.find(name, rows[1]) and name ~= "status" and name ~= "reason"
  return function(a, b)
    local x, y = a[name], b[name]
    if measured and (a.status == "ok") ~= (b.status == "ok") then
      return a.status == "ok"
    elseif x == nil or y == nil then
      return x ~= nil
    elseif descending then
      return is_less(y, x)
    end
    return is_less(x, y)
  end
end

---Sorts by fields, or by functions that say whether one row comes before another. A field sorts in
---ascending order, or in descending order with "-" before its name. Ties keep their order. Rows
---that lack the field come last. If the field is a measured one, so do rows that are not ok.
---@param ... string|fun(a: bb.Row, b: bb.Row): boolean
---@return bb.Results
function Results:sort(...)
  local orders, position = {}, {}
  for index, by in ipairs { ... } do
    orders[index] = type(by) == "function" and by or order_by(self, by)
  end
  for index, row in ipairs(self) do
    position[row] = index
  end
  local sorted = Results.new(self)
  table.sort(sorted, function(a, b)
    for _, order in ipairs(orders) do
      local a_first, b_first = order(a, b), order(b, a)
      if a_first and b_first then
        core.usage_error "sort: a function takes two rows, and says whether the first comes before"
      elseif a_first or b_first then
        return a_first
      end
    end
    return position[a] < position[b]
  end)
  return sorted
end

---Returns a list of results, one for each combination of the values of some fields. Each has those
---values in `key`. The groups are in order of first appearance.
---@param ... string
---@return bb.Results[]
function Results:group(...)
  local names = check_fields(self, { ... })
  local groups = grouping.by_fields(self, names) --[[@as bb.Results[] ]]
  for _, group in ipairs(groups) do
    group.key = {}
    group.values = { n = #names }
    for index, name in ipairs(names) do
      group.key[name] = group[1][name]
      group.values[index] = group[1][name]
    end
    setmetatable(group, Results)
  end
  return groups
end

---Returns a printable table of one field. The layout names the fields `rows`, `columns` and
---`value`. The table has `rows`, `columns` and `cells[line][column]`. It is an error if two rows
---would share a cell.
---@param layout { rows?: string|string[], columns?: string|string[], value?: string }
---@return bb.Pivot
function Results:pivot(layout)
  if type(layout) ~= "table" then
    core.usage_error(
      "pivot takes a table, such as { rows = 'size', columns = 'type', value = 'gflops' }"
    )
  end
  for name in pairs(layout) do
    if name ~= "rows" and name ~= "columns" and name ~= "value" then
      core.usage_error(("pivot takes rows, columns and value (got '%s')"):format(name))
    end
  end
  local row_fields = check_fields(self, layout.rows)
  local column_fields = check_fields(self, layout.columns)
  local value = check_field(self, layout.value or "gflops")
  local lines = self:group(table.unpack(row_fields))
  local columns = self:group(table.unpack(column_fields))
  return Pivot.new(lines, columns, row_fields, value)
end

---Returns copies of the rows with more result fields. Each function gets a row as it was, and may
---return nil. A row that is not ok has no time, so there an error counts as nil too.
---@param functions table<string, fun(row: bb.Row): any>
---@return bb.Results
function Results:derive(functions)
  local usage =
    "derive takes functions by name, as in { ms = function(row) return row.time_us / 1e3 end }"
  if type(functions) ~= "table" then
    core.usage_error(usage)
  end
  local derived = Results.new {}
  for index, row in ipairs(self) do
    derived[index] = origin.copy(row)
  end
  for _, name in ipairs(text.sorted_keys(functions)) do
    if type(functions[name]) ~= "function" then
      core.usage_error(usage)
    end
    for index, row in ipairs(self) do
      local value
      if row.status == "ok" or row.status == nil then
        value = functions[name](row)
      else
        local returned, result = pcall(functions[name], row)
        if returned then
          value = result
        end
      end
      local reason = script_fields.set(derived[index], name, value)
      if reason then
        core.usage_error("derive: " .. reason)
      end
    end
  end
  return derived
end

---Returns a row for each group, with the number of its `rows` and their statistics.
---`{ by = "type", geomean = "gflops" }` gives `geomean_gflops`. The others are `mean`, `median`,
---`min`, `max` and `sum`, and each takes a field or a list. Rows that failed or lack a field are
---counted in `left_out`.
---@param spec table<string, string|string[]> `by`, and the fields for each statistic.
---@return bb.Results
function Results:summarize(spec)
  local summary = require "blasbench.results.summary"
  if type(spec) ~= "table" then
    core.usage_error "summarize takes a table, such as { by = 'type', geomean = 'gflops' }"
  end
  local columns, is_known = {}, { by = true }
  for _, statistic in ipairs(summary.STATISTICS) do
    is_known[statistic] = true
    for _, name in ipairs(check_fields(self, spec[statistic])) do
      table.insert(columns, { statistic = statistic, field = name })
    end
  end
  for name in pairs(spec) do
    if not is_known[name] then
      local known = text.sorted_keys(is_known)
      local advice = "it takes " .. table.concat(known, ", ")
      core.usage_error("summarize: " .. text.unknown("field", name, known, advice))
    end
  end
  local rows = {}
  for index, group in ipairs(self:group(table.unpack(check_fields(self, spec.by)))) do
    rows[index] = summary.of(group, columns)
  end
  return setmetatable(rows, Results)
end

---Returns copies of the rows with `speedup`, the time of a row's baseline over its own. With
---`{ impl = "cublas" }`, the baseline is the same case with that `impl`.
---@param baseline table<string, any> The values that the baselines have, as `filter` takes them.
---@return bb.Results
function Results:speedup(baseline)
  if type(baseline) ~= "table" or not next(baseline) then
    core.usage_error "speedup takes what the baseline rows have, such as { impl = 'cublas' }"
  end
  local baselines, names = self:filter(baseline), text.sorted_keys(baseline)
  if self[1] and not baselines[1] then
    core.usage_error(("speedup: no row has that %s"):format(table.concat(names, " and ")))
  end
  local field = result_fields.add "speedup"
  field.places = field.places or 2
  return self:derive { speedup = require("blasbench.results.speedup").over(baselines, names) }
end

---Returns how many cases did not run because the run was cut short. The list must hold all the
---rows of one run, in order.
---@return integer
function Results:cases_left()
  return list.cases_left(self)
end

---Returns a chart of the rows.
---@param spec? bb.ChartSpec
---@return bb.Chart
function Results:chart(spec)
  return require("blasbench.chart.chart").new(self, spec)
end

return Results
