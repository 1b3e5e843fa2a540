-- Numbers as spreadsheets save them, in any locale. One that could be two is refused.
local values = require "blasbench.util.values"

local numerals = {}

---@param digits string
---@param mark string
---@return string? the digits without the mark, if it stands between groups of three
local function ungrouped(digits, mark)
  local first, rest = digits:match "^([1-9]%d?%d?)(%D.*)$"
  return rest and rest:gsub("%" .. mark .. "%d%d%d", "") == "" and first .. rest:gsub("%D", "")
    or nil
end

---@param digits string
---@param point string
---@return string? the same as Lua reads it
local function read_with(digits, point)
  local whole, fraction = digits:match("^([^" .. point .. "]*)%" .. point .. "?(%d*)$")
  whole = whole and (whole:match "^%d*$" or ungrouped(whole, point == "." and "," or ".")
    or ungrouped(whole, " "))
  return whole and whole .. fraction ~= "" and whole .. (fraction ~= "" and "." .. fraction or "")
    or nil
end

---@param cell string
---@param whole boolean whether only a whole number makes sense
---@param point_is_decimal boolean whether the file is known to write 1.5, and not 1,5
---@return number? value
---@return string? doubt if it looks like a number, and cannot be read as one for sure
function numerals.read(cell, whole, point_is_decimal)
  if cell:find "^%d%d?%d?%d?%d?%d?%d?%d?%d?$" then
    return tonumber(cell)
  end
  local plain = cell:gsub("\u{2212}", "-"):gsub("\u{202F}", " "):gsub("\u{2009}", " ")
  plain = plain:gsub("\u{2019}", " "):gsub("(%d)['_]", "%1 "):gsub("^'", "")
  local sign, digits, rest = plain:match "^([-+]?)([%d.,][%d., ]*)(.-)$"
  local readings = {}
  for _, point in ipairs(digits and #plain < 100 and { ".", "," } or {}) do
    local spelt = read_with(digits, point)
    local value = spelt and values.number(sign .. spelt .. rest)
    local ruled_out = point == "," and point_is_decimal and digits:find "%." and not digits:find ","
    if value and value ~= readings[1] and not ruled_out then
      readings[#readings + 1] = value
    end
  end
  if whole and readings[2] and math.type(readings[1]) ~= math.type(readings[2]) then
    readings = { math.type(readings[1]) == "integer" and readings[1] or readings[2] }
  end
  if readings[2] then
    local doubt = "'%s' could have a decimal mark or a mark of thousands; write it without either, "
      .. "or with more decimals"
    return nil, doubt:format(cell)
  end
  local decimals, exponent = plain:match "[.,](%d+)[eE]%+?(%d+)$"
  if whole and readings[1] and decimals and #decimals < tonumber(exponent) then
    return nil, ("'%s' may have been rounded by a spreadsheet; write all its digits"):format(cell)
  end
  return readings[1]
end

return numerals
