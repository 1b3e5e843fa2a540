-- A list of rows, with methods. Each method returns something new, and leaves the list as it is.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Pivot = require "blasbench.results.pivot"
local report = require "blasbench.report.table"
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
  local all = {}
  for _, rows in ipairs { ... } do
    local first = type(rows) == "table" and select(2, next(rows))
    if first ~= nil and not (first and type(rows[1]) == "table" and rows[1].status) then
      core.refuse "results takes lists of rows, as in bb.results(first, second, { row })"
    end
    table.move(rows, 1, #rows, #all + 1, all)
  end
  return setmetatable(all, Results)
end

---@param rows bb.Results
---@param name any
---@return string
local function checked_field(rows, name)
  if type(name) ~= "string" then
    core.refuse(("a field is named by a string, such as 'gflops' (got a %s)"):format(type(name)))
  elseif not (fields.key[name] or fields.is_result[name] or rows[1] == nil) then
    local present = fields.of(rows)
    for _, other in ipairs(present) do
      if other == name then
        return name
      end
    end
    core.refuse(
      text.unknown("field", name, present, "the rows have " .. table.concat(present, ", "))
    )
  end
  return name
end

---@param rows bb.Results
---@param names string|string[]|nil
---@return string[]
local function checked_fields(rows, names)
  local list = type(names) == "table" and names or { names }
  for _, name in ipairs(list) do
    checked_field(rows, name)
  end
  return list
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
  local key = fields.key[name]
  if name == "routine" or name == "type" then
    local case = { routine = "gemm", size = 1, device = "cpu" }
    case[name] = wanted
    local plain, mistake = core.plan(case)
    plain = plain or core.refuse("filter: " .. mistake)
    local typed = name == "type" or plain.routine ~= wanted:lower()
    return plain[name] == row[name] and (not typed or plain.type == row.type)
  elseif key and key.choices or name == "algo" then
    local spelt, mistake = core.spell(name, wanted)
    return (mistake and core.refuse(mistake) or spelt) == row[name]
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
    core.refuse "filter takes a function, or a table such as { status = 'ok' }"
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
  local measured = fields.is_result[name] and name ~= "status" and name ~= "reason"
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
        core.refuse "sort: a function takes two rows, and says whether the first comes before"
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
  local names, groups, by_values = checked_fields(self, { ... }), {}, {}
  for _, row in ipairs(self) do
    local key, values, words = {}, { n = #names }, {}
    for index, name in ipairs(names) do
      key[name], values[index] = row[name], row[name]
      words[index] = ("%s%q"):format(type(row[name]), text.of(row[name]))
    end
    local id = table.concat(words)
    if not by_values[id] then
      by_values[id] = setmetatable({ key = key, values = values }, Results)
      groups[#groups + 1] = by_values[id]
    end
    table.insert(by_values[id], row)
  end
  return groups
end

---Lays one field out by others. It is an error if two rows would share a cell.
---@param layout { rows?: string|string[], columns?: string|string[], value?: string }
---@return bb.Pivot
function Results:pivot(layout)
  if type(layout) ~= "table" then
    core.refuse "pivot takes a table, such as { rows = 'size', columns = 'type', value = 'gflops' }"
  end
  for name in pairs(layout) do
    if name ~= "rows" and name ~= "columns" and name ~= "value" then
      core.refuse(("pivot takes rows, columns and value (got '%s')"):format(name))
    end
  end
  local down, across = checked_fields(self, layout.rows), checked_fields(self, layout.columns)
  local value = checked_field(self, layout.value or "gflops")
  return Pivot.new(self:group(table.unpack(down)), self:group(table.unpack(across)), down, value)
end

---How many cases the run that gave these rows, in their order, left undone when it was cut short.
---@return integer
function Results:cases_left()
  local last, left = {}, 0
  for _, row in ipairs(self) do
    last[tostring(row.device)] = row
  end
  for _, row in pairs(last) do
    left = left + (row.cases_left or 0)
  end
  return left
end

---@param spec? bb.ChartSpec
---@return bb.Chart
function Results:chart(spec)
  return require("blasbench.chart.chart").new(self, spec)
end

return Results
