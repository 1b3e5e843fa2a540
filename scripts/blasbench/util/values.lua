-- Parses the numbers, lists and ranges of a command line. It also has a few helpers for tables.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local values = {}

---The maximum number of cases in a sweep, and so of values in a list.
values.MAX_CASES = 1000000

local SUFFIXES = { Ki = 2 ^ 10, Mi = 2 ^ 20, Gi = 2 ^ 30, Ti = 2 ^ 40 }

---@param value number
---@return number
local function integer_if_possible(value)
  return math.tointeger(value) or value
end

---Reads "64", "0.5", "1e3" or "4Ki".
---@param word string
---@return number?
function values.number(word)
  local digits, suffix = word:match "^%s*([-+]?[%d.][-+%d.eE]*)(%a?i?)%s*$"
  local value = digits and tonumber(digits)
  if not value or (suffix ~= "" and not SUFFIXES[suffix]) then
    return nil
  end
  if suffix ~= "" then
    value = value * SUFFIXES[suffix]
  end
  return integer_if_possible(value)
end

---For each kind of quantity, its units and their sizes.
local UNITS = {
  bytes = { B = 1, KiB = 2 ^ 10, MiB = 2 ^ 20, GiB = 2 ^ 30 },
  seconds = { us = 1e-6, ms = 1e-3, s = 1, m = 60, min = 60, h = 3600 },
  fraction = { ["%"] = 0.01 },
}

---Returns whether an option may be declared as this kind of quantity.
---@param quantity any
---@return boolean
function values.has_units(quantity)
  return UNITS[quantity] ~= nil
end

---Replaces each number that has a unit by a plain number: "32MiB,0" becomes "33554432,0".
---@param spelling string A number, a list or a range.
---@param quantity? "bytes"|"seconds"|"fraction"
---@return string
function values.without_units(spelling, quantity)
  local units = UNITS[quantity] or {}
  return (
    spelling:gsub("[^,:]+", function(word)
      local digits, unit = word:match "^%s*([%d.]+) ?([%a%%]+)%s*$"
      -- Fourteen digits keep 0.7% from becoming 0.006999999999999999.
      local number = units[unit] and tonumber(digits)
      return number and ("%.14g"):format(number * units[unit]):gsub(",", ".") or nil
    end)
  )
end

---Returns advice on how to write a number such as "4k", whose suffix may mean 1000 or 1024.
---@param value any
---@return string? advice Nil for any other value.
function values.suffix_advice(value)
  local digits, letter = tostring(value):match "^([%d.]+)([kKmMgG])[bB]?$"
  if not tonumber(digits or "") then
    return nil
  end
  local binary = digits .. letter:upper() .. "i"
  local decimal = tonumber(digits) * 1000 ^ ("KMG"):find(letter:upper())
  local message = "write %s for %.0f, or write %.0f"
  return message:format(binary, values.number(binary), decimal)
end

---Reads a shape such as "4096x1Kix512".
---@param value any
---@return number[]? sizes Nil unless the value is a shape.
function values.shape(value)
  if type(value) ~= "string" or not value:find "^%d.*[xX]" then
    return nil
  end
  local sizes = {}
  for word in (value .. "x"):gmatch "([^xX]*)[xX]" do
    local size = values.number(word)
    if not size then
      return nil
    end
    sizes[#sizes + 1] = size
  end
  return sizes
end

---Reads a percentage such as "3" or "0.5%", and returns it as a fraction of 1.
---@param word string
---@param name string The option's name, for error messages.
---@return number
function values.percent(word, name)
  local digits, sign = tostring(word):match "^([%d.]+)(%%?)$"
  local value = tonumber(digits or "")
  if not value or value >= 100 then
    local message = "%s must be a percentage below 100, such as 3%% (got '%s')"
    core.usage_error(message:format(name, word))
  elseif value > 0 and value < 1 and sign == "" then
    core.usage_error(("%s %s may be a share or a percentage; write it with %%"):format(name, word))
  end
  return value / 100
end

---@param word string
---@param cause string
---@return nil
local function bad_range(word, cause)
  return core.usage_error(("bad range '%s': %s"):format(word, cause))
end

---Appends the values of a range, such as "64:512:64" or "1Ki:1Mi:x4", to a list.
---@param word string
---@param list any[]
---@param is_real boolean The values are not rounded, even if both ends are whole numbers.
---@return nil
local function append_range(word, list, is_real)
  local from, to, rest = word:match "^([^:]*):([^:]*)(.*)$"
  local times, by = (rest == "" and ":1" or rest):match "^:(x?)(.*)$"
  local first, last, step = values.number(from), values.number(to), values.number(by)
  if not (first and last and step) then
    return bad_range(word, "write FIRST:LAST, FIRST:LAST:STEP or FIRST:LAST:xFACTOR")
  end
  local geometric = times == "x"
  local steps = -1
  if not geometric then
    steps = (last + 0.0 - first) / step
  elseif first > 0 and last > 0 and step > 0 then
    steps = math.log(last / first) / math.log(step)
  end
  if not (steps >= 0 and steps < math.huge) then
    return bad_range(word, "its steps never reach its end")
  end
  if #list + steps >= values.MAX_CASES then
    return bad_range(word, "it has more than a million values, the limit of a sweep")
  end
  local whole = math.type(first) == "integer" and math.type(geometric and last or step) == "integer"
    and not is_real
  local previous
  -- The 1e-9 keeps the last value when rounding leaves `steps` just below a whole number.
  for i = 0, math.floor(steps + 1e-9) do
    local value = geometric and first * step ^ i or first + i * step
    if whole then
      value = math.floor(value + 0.5)
    else
      -- Round to 14 digits, so that 0.1 + 2 * 0.1 gives 0.3.
      value = assert(tonumber(("%.14g"):format(value)))
    end
    if value ~= previous then
      list[#list + 1] = integer_if_possible(value)
    end
    previous = value
  end
end

local BOOLEANS = { ["true"] = true, ["false"] = false }

---Reads a list such as "1,2,3", "64:512:64", "1Ki:1Mi:x4" or "N,T". A value that is neither a
---number nor a boolean stays a string.
---@param spelling string
---@param as_text? boolean Whether every value stays a string.
---@param is_real? boolean With true, the values of a range such as "1:10:x1.5" are not rounded.
---@return any[]
function values.list(spelling, as_text, is_real)
  if type(spelling) ~= "string" then
    core.usage_error "a range is a string, such as '256:8192:x2'"
  end
  local list = {}
  -- No number is written as "096", so the comma before that separates thousands.
  local grouped = not as_text and spelling:match "%d+,0%d%d%f[^%d]"
  if grouped then
    local message = "in '%s', the comma of %s would make two values; write a number without commas"
    core.usage_error(message:format(spelling, grouped))
  end
  for word in (spelling .. ","):gmatch "%s*(.-)%s*," do
    if word == "" then
      local message = "the list '%s' has an empty value; write a list without spaces or stray "
        .. "commas, as in 8,16"
      core.usage_error(message:format(spelling))
    elseif as_text then
      list[#list + 1] = word
    elseif word:find "^[-+.%d][^:]*:" then
      append_range(word, list, is_real == true)
    elseif BOOLEANS[word:lower()] ~= nil then
      list[#list + 1] = BOOLEANS[word:lower()]
    else
      list[#list + 1] = values.number(word) or word
    end
  end
  return list
end

---Returns a new table with the fields of all the given tables. A later table overrides an earlier.
---@param ... table
---@return table
function values.merge(...)
  local merged = {}
  for _, source in ipairs { ... } do
    for name, value in pairs(source) do
      merged[name] = value
    end
  end
  return merged
end

---Returns a count of operations or bytes, or raises an error if the value is none.
---@param value any
---@param name string
---@return number
function values.check_count(value, name)
  if type(value) ~= "number" or not (value >= 0 and value < math.huge) then
    core.usage_error(("%s must be a number, 0 or more (got %s)"):format(name, tostring(value)))
  end
  return integer_if_possible(value)
end

---Raises an error unless a value is a table with no other fields than some known ones.
---@param given any
---@param function_name string
---@param ... string[] Lists of the fields that it may have.
function values.check_fields(given, function_name, ...)
  if type(given) ~= "table" then
    core.usage_error(function_name .. " takes a table of named values")
  end
  local known, is_known = {}, {}
  for _, list in ipairs { ... } do
    for _, name in ipairs(list) do
      table.insert(known, name)
      is_known[name] = true
    end
  end
  for name in pairs(given) do
    if not is_known[name] then
      local advice = "it takes " .. table.concat(known, ", ")
      core.usage_error(function_name .. ": " .. text.unknown("field", name, known, advice))
    end
  end
end

local Closing = {
  __close = function(list)
    for index = #list, 1, -1 do
      list[index]:close()
    end
  end,
}

---Returns an empty list for a <close> variable. Closing the list closes its items, last first.
---@return table
function values.close_list()
  return setmetatable({}, Closing)
end

---@param map table<string, string>
---@return string[] assignments Each entry as "NAME=value", in no particular order.
function values.assignments(map)
  local list = {}
  for name, value in pairs(map) do
    list[#list + 1] = name .. "=" .. value
  end
  return list
end

return values
