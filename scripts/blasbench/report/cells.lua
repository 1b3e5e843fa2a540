-- Formats chosen fields of rows as the cells of a table, with one unit for each column.
local axes = require "blasbench.rows.axes"
local columns = require "blasbench.util.columns"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local keys = require "blasbench.schema.keys"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"
local units = require "blasbench.schema.units"

local cells = {}

---@param rows table<string, any>[]
---@param name string
---@return boolean
local function is_worth_showing(rows, name)
  if name == "seed" then
    return axes.varies(rows, name)
  end
  local field = result_fields.find(name)
  local usual = field and field.usual
  for _, row in ipairs(rows) do
    -- Only in a row that is ok does it matter whether it was checked.
    local ignored = name == "checked" and row.status ~= "ok"
    if row[name] ~= nil and row[name] ~= usual and not ignored then
      return true
    end
  end
  return false
end

---The sizes of hundreds of groups would make every line of a table that wide.
local MAX_LIST_BYTES = 32

---Formats some fields of rows as cells of text. A field is left out if it is absent or has its
---usual value in every row.
---@param rows table<string, any>[]
---@param wanted string[]
---@return string[][] lines The headings, and then one line for each row.
---@return boolean[] numeric For each column, whether it holds numbers.
---@return string[] names For each column, its field.
function cells.of(rows, wanted)
  if
    type(rows) ~= "table"
    or type(wanted) ~= "table"
    or (next(rows) and type(rows[1]) ~= "table")
  then
    core.usage_error(
      "table takes lists of rows and of fields, as in bb.table(rows, { 'm', 'gflops' })"
    )
  end
  local lines, numeric, names = {}, {}, {}
  for _, name in ipairs(wanted) do
    if is_worth_showing(rows, name) then
      names[#names + 1] = name
    elseif rows[1] and not fields.is_known(name) then
      core.usage_error(text.unknown("field", tostring(name), fields.of(rows), "no row has it"))
    end
  end
  for index = 1, #rows + 1 do
    lines[index] = { table.unpack(names) } -- This makes each line with its final size.
  end
  for column, name in ipairs(names) do
    local numbers = units.numbers_in(rows, name)
    local heading, format = units.of(name, numbers)
    lines[1][column] = text.printable(heading)
    numeric[column] = numbers[1] ~= nil
    local is_list = keys.by_name[name] and keys.by_name[name].lists
    local last_value, last_cell = nil, name == "reason" and "" or format(nil)
    for index = 1, #rows do
      local value = rows[index][name]
      if name == "error_ratio" and rows[index].status ~= "ok" then
        value = nil
      end
      if value ~= last_value then
        last_value, last_cell = value, (name == "reason" and not value) and "" or format(value)
        if is_list and #last_cell > MAX_LIST_BYTES then
          last_cell = text.valid(last_cell:sub(1, MAX_LIST_BYTES - 3)):gsub("%d*$", "") .. "..."
        end
      end
      lines[index + 1][column] = last_cell
    end
  end
  return lines, numeric, names
end

---Returns some fields of rows as columns of text, with units. A field that is absent, or has its
---usual value in every row, is left out.
---@param rows table<string, any>[]
---@param wanted string[]
---@return string
function cells.table(rows, wanted)
  local lines, numeric = cells.of(rows, wanted)
  return columns.layout(lines, numeric)
end

return cells
