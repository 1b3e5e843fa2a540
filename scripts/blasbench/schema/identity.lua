-- Decides when two rows count as the same. Every field that can tell rows apart has one aspect, and
-- each kind of sameness compares some of the aspects. Its function returns a string that is equal
-- for rows that are the same.
local fields = require "blasbench.schema.fields"
local keys = require "blasbench.schema.keys"
local text = require "blasbench.util.text"

local identity = {}

---A key that is not listed here has the aspect "problem": it says what is computed. A script's vars
---have the aspect "name".
local ASPECTS = {
  name = { "label" },
  method = { "mode", "cache", "fill", "amplitude", "transfer", "warmup", "repeats" },
  candidate = { "impl", "algo", "defines", "block", "grid", "shared", "args" },
  build = { "ptx_hash" },
  sampling = { "seconds", "precision", "budget", "raw", "recheck" },
  instance = { "device", "seed" },
  none = { "size", "check", "count" },
}

local aspect_of = {}
for aspect, names in pairs(ASPECTS) do
  for _, name in ipairs(names) do
    aspect_of[name] = aspect
  end
end

---The result fields that have an aspect. They come after the keys and the vars.
local RESULTS = { "args", "ptx_hash" }

---@param name string
---@param value any
---@return string
local function quoted(name, value)
  return ("%s=%q"):format(name, text.of(value))
end

---@param key bb.Key
---@param value any
---@return string
local function spelled(key, value)
  if math.type(value) == "float" then
    value = math.tointeger(value) or value
  end
  if math.type(value) == "integer" or key.choices and type(value) == "string" then
    return key.name .. "=" .. value
  end
  return quoted(key.name, value)
end

---A key at its default counts as absent, as it is in a record from before that key existed.
---@param aspects table<string, boolean>
---@return fun(row: table<string, any>): string
local function comparing(aspects)
  local compared = {}
  for _, key in ipairs(keys.list) do
    if aspects[aspect_of[key.name] or "problem"] then
      table.insert(compared, key)
    end
  end
  return function(row)
    local parts = {}
    for _, key in ipairs(compared) do
      local value = row[key.name]
      if value ~= nil and value ~= key.default and not keys.is_default(row, key) then
        parts[#parts + 1] = spelled(key, value)
      end
    end
    if aspects.name then
      for name in fields.vars(row) do
        parts[#parts + 1] = quoted(name, row[name])
      end
    end
    for _, name in ipairs(RESULTS) do
      if row[name] and aspects[aspect_of[name]] then
        parts[#parts + 1] = quoted(name, row[name])
      end
    end
    return table.concat(parts, " ")
  end
end

---The same call, however it is named, run or measured. A tuning applies to a call.
identity.call = comparing { problem = true }

---The same case. Two runs are compared case by case.
identity.case = comparing { problem = true, name = true, method = true, candidate = true }

---The same case, measured in exactly the same way. --resume does not measure such a row again.
identity.measurement = comparing {
  problem = true, name = true, method = true, candidate = true,
  build = true, sampling = true, instance = true,
}

---The same measurement apart from the candidate. Such cases are interleaved.
identity.group =
  comparing { problem = true, name = true, method = true, sampling = true, instance = true }

---The same candidate, whatever it is asked to do.
identity.candidate = comparing { candidate = true, build = true }

return identity
