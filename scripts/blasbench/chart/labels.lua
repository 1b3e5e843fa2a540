-- The words of a chart: the names of its series, what its rows have in common, and its tooltips.
local axes = require "blasbench.rows.axes"
local fields = require "blasbench.schema.fields"
local keys = require "blasbench.schema.keys"
local text = require "blasbench.util.text"
local units = require "blasbench.schema.units"

local words = {}

---Their values need no name before them.
local plain = {}
for name in ("label routine type impl mode cache fill card record verdict"):gmatch "%S+" do
  plain[name] = true
end

---@param row table<string, any>
---@param names string[]
---@return string
function words.name(row, names)
  local parts = {}
  for _, name in ipairs(names) do
    local value = row[name] ~= nil and text.printable(text.of(row[name])) or nil
    value = value and (plain[name] and value or text.printable(name) .. "=" .. value)
    parts[#parts + 1] = value ~= parts[#parts] and value or nil
  end
  return table.concat(parts, " ")
end

local DESCRIBING = {
  "routine", "type", "m", "n", "k", "batch", "side", "uplo", "trans", "transa", "transb", "impl",
  "mode", "cache", "fill",
}

---@param rows table<string, any>[]
---@param source? string|false
---@return string
function words.common(rows, source)
  local parts, varying = { source and text.printable(source) or nil }, axes.varying(rows)
  for _, name in ipairs(DESCRIBING) do
    local value = rows[1][name]
    if value ~= nil and (name ~= "batch" or value ~= 1) and not varying[name] then
      parts[#parts + 1] = words.name(rows[1], { name })
    end
  end
  parts[#parts + 1] = rows[1].checked == false and "not checked" or nil
  return table.concat(parts, ", ")
end

---@param row table<string, any>
---@param name string
---@return string?
local function measure(row, name)
  if row[name] == nil then
    return nil
  end
  local heading, format = units.of(name, { type(row[name]) == "number" and row[name] or nil })
  return text.printable(heading) .. ": " .. format(row[name])
end

---@param row table<string, any>
---@param names string[] fields that it must show
---@return string
function words.tip(row, names)
  local lines, seen = { row.routine and text.printable(fields.summary(row)) }, {}
  for _, list in ipairs { names, { "time_us", "gflops", "gbps", "pct_peak", "reason" } } do
    for _, name in ipairs(list) do
      local key = row.routine and keys.by_name[name]
      local said = key and (key.group == "dimension" or name == "routine" or name == "type")
      lines[#lines + 1] = not seen[name] and not said and measure(row, name) or nil
      seen[name] = true
    end
  end
  return table.concat(lines, "\n")
end

---@param rows table<string, any>[]
---@param name string
---@return string heading
---@return number size of its unit
---@return fun(value: any): string format
function words.unit(rows, name)
  local numbers = {}
  for _, row in ipairs(rows) do
    numbers[#numbers + 1] = type(row[name]) == "number" and row[name] or nil
  end
  local heading, format, size = units.of(name, numbers)
  return text.printable(name == "flops" and "operations in a call" or heading), size, format
end

return words
