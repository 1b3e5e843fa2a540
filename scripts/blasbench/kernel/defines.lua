-- A kernel's defines. Rows spell them as "FAST=1;TILE=16"; scripts may also write a table, in which
-- a list is an axis.
local core = require "blasbench.core"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local defines = {}

---Checks one define, and returns its value as text.
---@param name any
---@param value any
---@return string
local function value_text(name, value)
  local is_scalar = type(value) == "string" or type(value) == "number" or value == true
  local spelled = value == true and "1" or text.of(value)
  if not tostring(name):find "^[%a_][%w_]*$" or not is_scalar or spelled:find "[;%c]" then
    local message = "a define is NAME=VALUE, on one line and without a semicolon (got %s=%s)"
    core.usage_error(message:format(text.printable(tostring(name)), text.printable(spelled)))
  end
  return spelled
end

---Returns the value of each define, by name. In a table, `false` removes a define.
---@param given any A string or a table.
---@param map? table<string, string> Earlier defines. This table is updated and returned.
---@return table<string, string>
function defines.read(given, map)
  map = map or {}
  if type(given) == "table" then
    for name, value in pairs(given) do
      map[name] = value and value_text(name, value) or nil
    end
  elseif given ~= nil then
    for define in tostring(given):gmatch "[^;]+" do
      local name, value = define:match "^%s*([^=]-)%s*=%f[^=]%s*(.-)%s*$"
      name = name or define:match "^%s*(.-)%s*$"
      map[name] = value_text(name, value or true)
    end
  end
  return map
end

---@param map table<string, string>
---@return string[] list Each define as NAME=VALUE, sorted by name.
function defines.list(map)
  local list = text.sorted_keys(map)
  for index, name in ipairs(list) do
    list[index] = name .. "=" .. map[name]
  end
  return list
end

---Returns the values of the axis `defines`. A table with lists yields every combination of them.
---@param given any
---@return any[]
function defines.axis(given)
  if type(given) ~= "table" then
    return { given }
  elseif given[1] ~= nil then
    return given
  end
  local combinations = { {} }
  for _, name in ipairs(text.sorted_keys(given)) do
    local choices = type(given[name]) == "table" and given[name] or { given[name] }
    if #choices == 0 or #combinations * #choices > values.MAX_CASES then
      local message = "the define %s needs a value, and a sweep at most a million cases"
      core.usage_error(message:format(name))
    end
    local grown = {}
    for _, before in ipairs(combinations) do
      for _, choice in ipairs(choices) do
        grown[#grown + 1] = defines.read({ [name] = choice }, defines.read(before))
      end
    end
    combinations = grown
  end
  return combinations
end

return defines
