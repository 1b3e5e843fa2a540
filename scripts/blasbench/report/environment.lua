-- Describes the hardware and software in the headers of records: what they have in common, and
-- where they differ.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local text = require "blasbench.util.text"

local environment = {}

---@param suffix string
---@return fun(value: any): string
local function with_unit(suffix)
  return function(value)
    return text.of(value) .. suffix
  end
end

---@param value any
---@return string
local function format_bytes(value)
  return type(value) == "number" and core.bytes_text(value) or tostring(value)
end

---@param variables any
---@return string
local function format_variables(variables)
  if type(variables) ~= "table" then
    return ""
  end
  local words = {}
  for index, name in ipairs(text.sorted_keys(variables)) do
    words[index] = ("%s=%s"):format(name, text.of(variables[name]))
  end
  return table.concat(words, " ")
end

---Each entry has a field of the header, its label, and optionally a function that formats it.
local SHOWN = {
  { "card", "device model" },
  { "uuid", "UUID" },
  { "host", "host" },
  { "device", "device" },
  { "capability", "compute capability" },
  { "processors", "SMs or threads" },
  { "memory_bytes", "memory", format_bytes },
  { "memory_gbps", "memory's peak", with_unit " GB/s" },
  { "max_clock_mhz", "highest clock", with_unit " MHz" },
  { "power_limit_w", "power limit", with_unit " W" },
  { "driver_version", "driver" },
  { "cuda_version", "driver's CUDA" },
  { "library_version", "library" },
  { "library", "loaded from" },
  { "environment", "environment", format_variables },
  { "version", "blasbench" },
  { "shard", "shard" },
  { "started", "started" },
  { "command", "command", jsonl.command_text },
}

---Returns what the headers of some records have in common, and where they differ, as two lists of
---lines.
---@param headers table<string, any>[]
---@return string[][] common Each line has a label and its value.
---@return string[][] differing Each line has a label, and then the value of each header or "-".
function environment.of(headers)
  if type(headers) ~= "table" or (next(headers) and type(headers[1]) ~= "table") then
    core.usage_error "compare_headers takes a list of records' headers"
  end
  local common, differing = {}, {}
  for _, entry in ipairs(SHOWN) do
    local field, label, format = entry[1], entry[2], entry[3] or text.of
    local line = { label }
    local same = true
    for index, header in ipairs(headers) do
      local value = ""
      if header[field] ~= nil then
        value = format(header[field])
      end
      line[index + 1] = value == "" and "-" or text.printable(value)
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

return environment
