-- One field of many rows, laid out by two sets of others.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"
local units = require "blasbench.schema.units"

---@class bb.Pivot
---@field value string the field in the cells
---@field row_fields string[]
---@field rows table[] each line's values of the row fields
---@field columns table[] each column's values of the column fields
---@field cells table<integer, any>[] by line, then by column; nil where there is no value
---@field sources table<integer, bb.Row>[] the row behind each cell
local Pivot = {}
Pivot.__index = Pivot

---@param list any[]
---@param count integer
---@return string[]
local function shown(list, count)
  local words = {}
  for index = 1, count do
    words[index] = list[index] == nil and "-" or text.printable(text.of(list[index]))
  end
  return words
end

---@param a bb.Row
---@param b bb.Row
local function refuse_clash(a, b)
  for _, name in ipairs(fields.of { a, b }) do
    if a[name] ~= b[name] and not result_fields.find(name, a) then
      core.usage_error(
        ("pivot: rows that differ in %s share a cell; add it to rows or columns"):format(name)
      )
    end
  end
  core.usage_error "pivot: one case was measured twice; filter one out, or label them"
end

---@param lines bb.Results[] the rows grouped by the row fields
---@param columns bb.Results[] and by the column fields
---@param row_fields string[]
---@param value string
---@return bb.Pivot
function Pivot.new(lines, columns, row_fields, value)
  local self =
    { value = value, row_fields = row_fields, rows = {}, columns = {}, cells = {}, sources = {} }
  local column_of = {}
  for column, group in ipairs(columns) do
    self.columns[column] = group.values
    for _, row in ipairs(group) do
      column_of[row] = column
    end
  end
  for line, group in ipairs(lines) do
    self.rows[line], self.cells[line], self.sources[line] = group.values, {}, {}
    for _, row in ipairs(group) do
      local column, other = column_of[row], self.sources[line][column_of[row]]
      if other then
        refuse_clash(row, other)
      end
      self.cells[line][column], self.sources[line][column] = row[value], row
    end
  end
  return setmetatable(self, Pivot)
end

---@return string
function Pivot:__tostring()
  local numbers = {}
  for _, cells in ipairs(self.cells) do
    for _, cell in pairs(cells) do
      numbers[#numbers + 1] = type(cell) == "number" and cell or nil
    end
  end
  local heading, format = units.of(self.value, numbers)
  local labels = #self.row_fields
  local lines, to_right = { shown(self.row_fields, labels) }, {}
  for column, values in ipairs(self.columns) do
    lines[1][labels + column] = values.n > 0 and table.concat(shown(values, values.n), " ")
      or heading
    to_right[labels + column] = true
  end
  for line, values in ipairs(self.rows) do
    local cells = shown(values, labels)
    for column = 1, labels do
      to_right[column] = to_right[column] or type(values[column]) == "number"
    end
    for column = 1, #self.columns do
      local cell, row = self.cells[line][column], self.sources[line][column]
      cells[labels + column] = cell == nil and row and row.status ~= "ok" and row.status
        or format(cell)
    end
    lines[line + 1] = cells
  end
  return heading .. "\n" .. text.columns(lines, to_right)
end

return Pivot
