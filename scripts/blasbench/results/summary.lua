-- Reduces groups of rows to one row each, for results:summarize.
local core = require "blasbench.core"
local result_fields = require "blasbench.schema.result_fields"
local statistics = require "blasbench.rows.statistics"

local summary = {}

---@param numbers number[]
---@return number
local function sum(numbers)
  local total = 0.0
  for _, number in ipairs(numbers) do
    total = total + number
  end
  return total
end

---@param choose fun(a: number, b: number): number
---@return fun(numbers: number[]): number
local function extreme(choose)
  return function(numbers)
    local chosen = numbers[1]
    for _, number in ipairs(numbers) do
      chosen = choose(chosen, number)
    end
    return chosen
  end
end

---Each function gets at least one number.
---@type table<string, fun(numbers: number[]): number>
local REDUCTIONS =
  { sum = sum, median = statistics.median, min = extreme(math.min), max = extreme(math.max) }

function REDUCTIONS.mean(numbers)
  return sum(numbers) / #numbers
end

function REDUCTIONS.geomean(numbers)
  local logarithms = {}
  for index, number in ipairs(numbers) do
    if number < 0 then
      core.usage_error "summarize: there is no geometric mean of negative numbers"
    end
    logarithms[index] = math.log(number)
  end
  return math.exp(REDUCTIONS.mean(logarithms))
end

---The names of the statistics, in the order of their columns.
summary.STATISTICS = { "geomean", "mean", "median", "min", "max", "sum" }

---One statistic of one field.
---@alias bb.SummaryColumn { statistic: string, field: string }

---Makes a column's name a result field, which is shown as the field that it summarizes is.
---@param column bb.SummaryColumn
---@return string name
local function declare(column)
  local name = column.statistic .. "_" .. column.field
  if not result_fields.find(name) then
    local field, source = result_fields.add(name), result_fields.find(column.field) or {}
    for _, style in ipairs { "scales", "scale_by", "percent", "places", "unit", "format" } do
      field[style] = source[style]
    end
    field.heading = name
  end
  return name
end

---A row that failed has no part in a summary, and nor has one that lacks any of the fields. So all
---the statistics of a group are of the same rows.
---@param row table<string, any>
---@param columns bb.SummaryColumn[]
---@return boolean
local function counts(row, columns)
  if row.status and row.status ~= "ok" and row.status ~= "planned" then
    return false
  end
  for _, column in ipairs(columns) do
    local value = row[column.field]
    if value == nil then
      return false
    elseif type(value) ~= "number" then
      core.usage_error(("summarize: %s is not a number (got %s)"):format(column.field, value))
    end
  end
  return true
end

---Any NaN makes the statistic NaN, since a minimum or a median would otherwise hide it.
---@param rows table<string, any>[]
---@param column bb.SummaryColumn
---@return number?
local function reduce(rows, column)
  local numbers = {}
  for index, row in ipairs(rows) do
    local number = row[column.field]
    if number ~= number then
      return number
    end
    numbers[index] = number
  end
  return numbers[1] and REDUCTIONS[column.statistic](numbers)
end

---@param group bb.Results A result of `group`.
---@param columns bb.SummaryColumn[]
---@return table<string, any>
function summary.of(group, columns)
  local counted = {}
  for _, row in ipairs(group) do
    if counts(row, columns) then
      table.insert(counted, row)
    end
  end
  local result = {}
  for name, value in pairs(group.key) do
    result[name] = value
  end
  result_fields.add "rows"
  result_fields.add "left_out"
  result.rows = #counted
  if #counted < #group then
    result.left_out = #group - #counted
  end
  for _, column in ipairs(columns) do
    result[declare(column)] = reduce(counted, column)
  end
  return result
end

return summary
