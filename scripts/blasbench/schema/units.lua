-- How a field is shown in a table: its heading, and one unit for its whole column.
local fields = require "blasbench.schema.fields"
local text = require "blasbench.util.text"

local units = {}

---The units of a field, smallest first, as a name and its size in the field's own unit.
---@type table<string, { [1]: string, [2]: number }[]>
local scales = {
  time_us = { { "us", 1 }, { "ms", 1e3 }, { "s", 1e6 } },
  gflops = { { "MFLOP/s", 1e-3 }, { "GFLOP/s", 1 }, { "TFLOP/s", 1e3 } },
  gbps = { { "MB/s", 1e-3 }, { "GB/s", 1 } },
}

---The fields that are shown as percentages, and the size of 1% in each.
local shares = { noise = 0.01, uncertainty = 0.01, pct_peak = 1, occupancy = 0.01 }

local headings = {
  pct_peak = "of peak",
  clock_mhz = "MHz",
  power_w = "W",
  temperature_c = "deg C",
  gflop_per_j = "GFLOP/J",
}

---The largest unit in which the least time is at least 1, or in which the highest rate is.
---@param field string
---@param numbers number[]
---@return { [1]: string, [2]: number }
local function choose(field, numbers)
  local pick = field == "time_us" and math.min or math.max
  local decisive = numbers[1] or 1
  for _, number in ipairs(numbers) do
    decisive = pick(decisive, number)
  end
  local chosen = scales[field][1]
  for _, unit in ipairs(scales[field]) do
    chosen = decisive >= unit[2] and unit or chosen
  end
  return chosen
end

---@param field string
---@param numbers number[] the values that will be shown
---@return string heading
---@return fun(value: any): string format
---@return number size of the heading's unit, in the field's own
function units.of(field, numbers)
  local heading, size, digits, suffix = headings[field] or field, 1, nil, ""
  local places = shares[field] and 1 or field == "error_ratio" and 2
  if scales[field] then
    local unit = choose(field, numbers)
    heading, size, digits = field == "time_us" and "time (" .. unit[1] .. ")" or unit[1], unit[2], 4
  elseif shares[field] then
    size, suffix = shares[field], "%"
  elseif field:find "%(%%%)$" then
    places = 1
  elseif not fields.key[field] then
    for _, number in ipairs(numbers) do
      digits = digits or #text.of(number % 1) > 12 and 4 or nil
    end
  end
  return heading,
    function(value)
      if type(value) ~= "number" then
        return value == nil and "-" or text.printable(tostring(value))
      elseif places then
        return text.fixed(value / size, places):gsub("^%-([0.]+)$", "%1") .. suffix
      end
      return digits and text.rounded(value / size, digits) or text.of(value)
    end,
    size
end

return units
