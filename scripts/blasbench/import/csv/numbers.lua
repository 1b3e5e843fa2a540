-- Reads numbers as spreadsheets save them, in any locale. A number with two possible meanings, such
-- as "1,024", is an error unless the context rules one of them out.
local values = require "blasbench.util.values"

local numbers = {}

---Removes a thousands separator.
---@param digits string
---@param separator string
---@return string? digits Nil unless the separator stands between groups of three digits.
local function ungrouped(digits, separator)
  local first, rest = digits:match "^([1-9]%d?%d?)(%D.*)$"
  if not rest or rest:gsub("%" .. separator .. "%d%d%d", "") ~= "" then
    return nil
  end
  return first .. rest:gsub("%D", "")
end

---Rewrites a number in Lua's syntax.
---@param digits string
---@param decimal_mark string The character that is assumed to start the fraction.
---@return string? spelling Nil if the digits are not a number under that assumption.
local function in_lua_syntax(digits, decimal_mark)
  local pattern = "^([^" .. decimal_mark .. "]*)%" .. decimal_mark .. "?(%d*)$"
  local whole, fraction = digits:match(pattern)
  if not whole then
    return nil
  end
  local other_mark = decimal_mark == "." and "," or "."
  whole = whole:match "^%d*$" or ungrouped(whole, other_mark) or ungrouped(whole, " ")
  if not whole or whole .. fraction == "" then
    return nil
  end
  return fraction == "" and whole or whole .. "." .. fraction
end

---Returns the distinct values that a text has with "." and with "," as its decimal mark.
---@param plain string
---@param point_is_decimal boolean
---@return number[]
local function readings_of(plain, point_is_decimal)
  local readings = {}
  local sign, digits, suffix = plain:match "^([-+]?)([%d.,][%d., ]*)(.-)$"
  if not digits or #plain >= 100 then
    return readings
  end
  local needs_point = point_is_decimal and digits:find "%." and not digits:find ","
  for _, decimal_mark in ipairs { ".", "," } do
    local spelling = in_lua_syntax(digits, decimal_mark)
    local value = spelling and values.number(sign .. spelling .. suffix)
    local is_ruled_out = decimal_mark == "," and needs_point
    if value and value ~= readings[1] and not is_ruled_out then
      readings[#readings + 1] = value
    end
  end
  return readings
end

---@param cell string
---@param prefers_integer boolean Whether only a whole number makes sense.
---@param point_is_decimal boolean Whether the file is known to write 1.5, and not 1,5.
---@return number? value
---@return string? message Why a cell that looks like a number cannot be read with certainty.
function numbers.read(cell, prefers_integer, point_is_decimal)
  if cell:find "^%d%d?%d?%d?%d?%d?%d?%d?%d?$" then
    return tonumber(cell)
  end
  -- U+2212 is the minus sign. Thin spaces, apostrophes and "_" are thousands separators. A leading
  -- apostrophe is how a spreadsheet marks a cell as text.
  local plain = cell:gsub("\u{2212}", "-"):gsub("\u{202F}", " "):gsub("\u{2009}", " ")
  plain = plain:gsub("\u{2019}", " "):gsub("(%d)['_]", "%1 "):gsub("^'", "")
  local readings = readings_of(plain, point_is_decimal)
  if prefers_integer and readings[2] and math.type(readings[1]) ~= math.type(readings[2]) then
    readings = { math.type(readings[1]) == "integer" and readings[1] or readings[2] }
  end
  if readings[2] then
    local message = "'%s' could have a decimal mark or a mark of thousands; write it without "
      .. "either, or with more decimals"
    return nil, message:format(cell)
  end
  local decimals, exponent = plain:match "[.,](%d+)[eE]%+?(%d+)$"
  if prefers_integer and readings[1] and decimals and #decimals < tonumber(exponent) then
    return nil, ("'%s' may have been rounded by a spreadsheet; write all its digits"):format(cell)
  end
  return readings[1]
end

return numbers
