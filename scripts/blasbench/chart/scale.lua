-- From values to places along an axis, and the round values at which it has ticks.
local text = require "blasbench.util.text"

---@class bb.Scale
---@field least number
---@field most number
---@field log boolean
---@field ticks number[]
---@field from number the place of the least
---@field to number
local Scale = {}
Scale.__index = Scale

local MAX_TICKS = 8

---@param value number
---@return string
function Scale.label(value)
  local size = math.abs(value)
  if size >= 1e7 or size > 0 and size < 1e-4 then
    local exponent = math.floor(math.log(size, 10) + 1e-9)
    return Scale.label(value / 10 ^ exponent) .. "e" .. exponent
  end
  local digits = text.rounded(value, 6)
  return digits:find "%." and digits:gsub("%.?0*$", "") or digits
end

---@param least number
---@param most number
---@return number[]
local function even_ticks(least, most)
  local power = 10 ^ math.floor(math.log((most - least) / MAX_TICKS, 10))
  local step, ticks = 10 * power, {}
  for _, factor in ipairs { 5, 2, 1 } do
    step = (most - least) / (factor * power) <= MAX_TICKS and factor * power or step
  end
  for index = math.floor(least / step + 1e-9), math.ceil(most / step - 1e-9) do
    ticks[#ticks + 1] = index * step
  end
  return ticks
end

---@param least number
---@param most number
---@param base number
---@return number[]
local function power_ticks(least, most, base)
  local first, last = math.floor(math.log(least, base)), math.ceil(math.log(most, base))
  local factors = base == 10 and math.log(most / least, 10) < 3 and { 1, 2, 5 } or { 1 }
  local ticks = {}
  for exponent = first, last, (last - first) // (MAX_TICKS + 1) + 1 do
    for _, factor in ipairs(factors) do
      local tick = factor * base ^ exponent
      ticks[#ticks + 1] = tick >= least and tick <= most and tick or nil
    end
  end
  return ticks
end

---@param numbers number[] that it must reach; on a logarithmic scale, all above 0
---@param how { log?: boolean, from_zero?: boolean, tight?: boolean }
---@return bb.Scale
function Scale.new(numbers, how)
  local least, most, whole = math.huge, -math.huge, true
  for _, number in ipairs(numbers) do
    least, most = math.min(least, number + 0.0), math.max(most, number + 0.0)
    whole = whole and math.type(number) == "integer"
  end
  local self = setmetatable({ log = how.log or false }, Scale)
  if how.log then
    local room = math.max((most / least) ^ 0.04, most < 3 * least and 1.8 or 1)
    self.least, self.most = least / room, most * room
    self.ticks = power_ticks(self.least, self.most, whole and 2 or 10)
    return self
  elseif how.from_zero then
    least, most = math.min(least, 0), math.max(most, 0)
  end
  if most - least <= 1e-6 * math.abs(most) then
    least, most = least - math.abs(least) / 10, most + math.max(math.abs(most) / 10, 1)
  end
  self.ticks = even_ticks(least, most + (how.tight and 0 or (most - least) / 50))
  self.least, self.most = self.ticks[1], self.ticks[#self.ticks]
  return self
end

---@param value number
---@return number
function Scale:place(value)
  local share = self.log and math.log(value / self.least) / math.log(self.most / self.least)
    or (value - self.least) / (self.most - self.least)
  return self.from + share * (self.to - self.from)
end

return Scale
