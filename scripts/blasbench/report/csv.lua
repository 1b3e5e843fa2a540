-- A document's rows as CSV (RFC 4180).
local fields = require "blasbench.schema.fields"
local text = require "blasbench.util.text"

local csv = {}

---@param value any
---@return string
local function cell(value)
  if type(value) ~= "string" then
    return value == nil and "" or text.of(value)
  end
  -- A spreadsheet would run text that starts like a formula, and one that expects another separator
  -- starts a cell there, whatever the quotes say.
  value = value:gsub('([;\t\r\n])([ "]*[=+%-@])', "%1'%2")
  if value:find "^%s*[=+%-@]" or value:find "^[\t\r]" then
    value = "'" .. value
  end
  return value:find '[",;\t\r\n]' and '"' .. value:gsub('"', '""') .. '"' or value
end

---@param document bb.Document
---@return string
function csv.render(document)
  local names, cells = {}, {}
  for _, list in ipairs { document.leading, fields.of(document.rows) } do
    for _, name in ipairs(list) do
      names[#names + 1], names[name] = not names[name] and name or nil, true
    end
  end
  for index, name in ipairs(names) do
    cells[index] = cell(name)
  end
  local lines = { table.concat(cells, ",") }
  for _, row in ipairs(document.rows) do
    for index, name in ipairs(names) do
      cells[index] = cell(row[name])
    end
    lines[#lines + 1] = table.concat(cells, ",")
  end
  return text.valid(table.concat(lines, "\n")) .. "\n"
end

return csv
