-- Rows as CSV (RFC 4180).
local fields = require "blasbench.fields"
local text = require "blasbench.text"

local csv = {}

---@param value any
---@return string
local function cell(value)
  if type(value) ~= "string" then
    return value == nil and "" or text.of(value)
  end
  -- A spreadsheet would run text that starts like a formula.
  if value:find "^%s*[=+%-@]" or value:find "^[\t\r]" then
    value = "'" .. value
  end
  return value:find '[",;\t\r\n]' and '"' .. value:gsub('"', '""') .. '"' or value
end

---@param rows bb.Row[]
---@return string
function csv.render(rows)
  local names = fields.of(rows)
  local lines = { table.concat(names, ",") }
  for _, row in ipairs(rows) do
    local cells = {}
    for index, name in ipairs(names) do
      cells[index] = cell(row[name])
    end
    lines[#lines + 1] = table.concat(cells, ",")
  end
  return text.valid(table.concat(lines, "\n")) .. "\n"
end

return csv
