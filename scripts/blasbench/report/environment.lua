-- The headers of records, in words: what all of them say, and where they differ.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local text = require "blasbench.util.text"

local facts = {}

---@param suffix string
---@return fun(value: any): string
local function with(suffix)
  return function(value)
    return text.of(value) .. suffix
  end
end

---@param value any
---@return string
local function size(value)
  return type(value) == "number" and core.bytes_text(value) or tostring(value)
end

---@param variables any
---@return string?
local function environment(variables)
  local words = {}
  for index, name in ipairs(type(variables) == "table" and text.sorted_keys(variables) or {}) do
    words[index] = ("%s=%s"):format(name, text.of(variables[name]))
  end
  return words[1] and table.concat(words, " ")
end

---A field, its name for people, and how it is shown.
local SHOWN = {
  { "card", "card" },
  { "uuid", "UUID" },
  { "host", "host" },
  { "device", "device" },
  { "capability", "compute capability" },
  { "processors", "processors" },
  { "memory_bytes", "memory", size },
  { "memory_gbps", "memory's peak", with " GB/s" },
  { "max_clock_mhz", "highest clock", with " MHz" },
  { "power_limit_w", "power limit", with " W" },
  { "driver_version", "driver" },
  { "cuda_version", "driver's CUDA" },
  { "library_version", "library" },
  { "library", "loaded from" },
  { "environment", "environment", environment },
  { "version", "blasbench" },
  { "shard", "shard" },
  { "started", "started" },
  { "command", "command", jsonl.command_text },
}

---@param headers table<string, any>[]
---@return string[][] common each a name and its value
---@return string[][] differing each a name, and its value in every header or "-"
function facts.of(headers)
  if type(headers) ~= "table" or next(headers) and type(headers[1]) ~= "table" then
    core.usage_error "facts takes a list of records' headers"
  end
  local common, differing = {}, {}
  for _, fact in ipairs(SHOWN) do
    local line, same = { fact[2] }, true
    for index, header in ipairs(headers) do
      local value = header[fact[1]]
      value = value ~= nil and (fact[3] or text.of)(value)
      line[index + 1] = value and value ~= "" and text.printable(value) or "-"
      same = same and line[index + 1] == line[2]
    end
    if not same then
      differing[#differing + 1] = line
    elseif (line[2] or "-") ~= "-" then
      common[#common + 1] = { line[1], line[2] }
    end
  end
  return common, differing
end

return facts
