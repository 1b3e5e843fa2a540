-- A list of rows, with methods. Each method returns something new, and leaves the list as it is.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local grouping = require "blasbench.util.grouping"
local keys = require "blasbench.schema.keys"
local list = require "blasbench.rows.list"
local Pivot = require "blasbench.results.pivot"
local report = require "blasbench.report.table"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"

---@class bb.Results
---@field [integer] bb.Row
---@field key? table<string, any> in a group: the values that its rows share, by field
---@field values? table in a group: the same in order, as table.pack gives them
local Results = {}
Results.__index = Results
Results.__tostring = report.render

---Makes results of one list of rows, or joins several.
---@param ... bb.Row[]
---@return bb.Results
function Results.new(...)
  return setmetatable(list.join(...), Results)
end

---@param rows bb.Results
---@param name any
---@return string
local function checked_field(rows, name)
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
local function checked_fields(rows, names)
  local wanted = type(names) == "table" and names or { names }
  for _, name in ipairs(wanted) do
    checked_field(rows, name)
  end
  return wanted
end

---Whether a row has a value, in any of the spellings that a sweep takes, or passes a test.
---@param row bb.Row
---@param name string
---@param wanted any
---@return boolean
local function matches(row, name, wanted)
  if type(wanted) == "function" then
    return wanted(row[name]) and true or false
  elseif type(wanted) == "table" then
    for _, one in ipairs(wanted) do
      if matches(row, name, one) then
        return true
      end
    end
    return false
  elseif row[name] == wanted or type(wanted) ~= "string" or row[name] == nil then
    return row[name] == wanted
  end
  local key = keys.by_name[name]
  if name == "routine" or name == "type" then
    local case = { routine = "gemm", size = 1, device = "cpu" }
    case[name] = wanted
    local plain, mistake = core.plan(case, true)
    plain = plain or core.usage_error("filter: " .. mistake)
    local typed = name == "type" or plain.routine ~= wanted:lower()
    return plain[name] == row[name] and (not typed or plain.type == row.type)
  elseif key and key.choices or name == "algo" then
    local spelt, mistake = core.spell(name, wanted)
    return (mistake and core.usage_error(mistake) or spelt) == row[name]
  end
  local named = name == "status" or name == "impl"
  return named and wanted:lower() == tostring(row[name]):lower() or false
end

---The rows for which a function is true, or whose fields have the given values.
---@param test table<string, any>|fun(row: bb.Row): any
---@return bb.Results
function Results:filter(test)
  local wanted = type(test) == "table" and test or {}
  if type(test) ~= "table" and type(test) ~= "function" then
    core.usage_error "filter takes a function, or a table such as { status = 'ok' }"
  end
  checked_fields(self, text.sorted_keys(wanted))
  local kept = Results.new {}
  for _, row in ipairs(self) do
    local keep = type(test) ~= "function" or test(row)
    for name, value in pairs(wanted) do
      keep = keep and matches(row, name, value)
    end
    kept[#kept + 1] = keep and row or nil
  end
  return kept
end

---@param a any
---@param b any
---@return boolean
local function before(a, b)
  if type(a) == "number" and type(b) == "number" then
    return a < b
  end
  return type(a) .. tostring(a) < type(b) .. tostring(b)
end

---@param rows bb.Results
---@param by any a field's name, with "-" before it for falling order
---@return fun(a: bb.Row, b: bb.Row): boolean
local function order_by(rows, by)
  local falling = type(by) == "string" and by:sub(1, 1) == "-"
  local name = checked_field(rows, falling and by:sub(2) or by)
  local measured = result_fields.find(name, rows[1]) and name ~= "status" and name ~= "reason"
  return function(a, b)
    local x, y = a[name], b[name]
    if measured and (a.status == "ok") ~= (b.status == "ok") then
      return a.status == "ok"
    elseif x == nil or y == nil then
      return x ~= nil
    elseif falling then
      return before(y, x)
    end
    return before(x, y)
  end
end

---Sorts by fields, each rising or, with "-" before its name, falling; or by a function that says
---whether one row comes before another. Ties keep their order. Rows that lack a field come last
---either way, and by a measured field, so do rows that are not ok.
---@param ... string|fun(a: bb.Row, b: bb.Row): boolean
---@return bb.Results
function Results:sort(...)
  local orders, place = {}, {}
  for index, by in ipairs { ... } do
    orders[index] = type(by) == "function" and by or order_by(self, by)
  end
  for index, row in ipairs(self) do
    place[row] = index
  end
  local sorted = Results.new(self)
  table.sort(sorted, function(a, b)
    for _, order in ipairs(orders) do
      local first, second = order(a, b), order(b, a)
      if first and second then
        core.usage_error "sort: a function takes two rows, and says whether the first comes before"
      elseif first or second then
        return first
      end
    end
    return place[a] < place[b]
  end)
  return sorted
end

---Divides the rows by the values of some fields, in the order in which those first appear.
---@param ... string
---@return bb.Results[]
function Results:group(...)
  local names = checked_fields(self, { ... })
  local groups = grouping.by_fields(self, names)
  for _, group in ipairs(groups) do
    group.key, group.values = {}, { n = #names }
    for index, name in ipairs(names) do
      group.key[name] = group[1][name]
      group.values[index] = group[1][name]
    end
    setmetatable(group, Results)
  end
  return groups
end

---Lays one field out by others. It is an error if two rows would share a cell.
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
  local down, across = checked_fields(self, layout.rows), checked_fields(self, layout.columns)
  local value = checked_field(self, layout.value or "gflops")
  return Pivot.new(self:group(table.unpack(down)), self:group(table.unpack(across)), down, value)
end

---How many cases the run that gave these rows, in their order, left undone when it was cut short.
---@return integer
function Results:cases_left()
  return list.cases_left(self)
end

---@param spec? bb.ChartSpec
---@return bb.Chart
function Results:chart(spec)
  return require("blasbench.chart.chart").new(self, spec)
end

return Results
