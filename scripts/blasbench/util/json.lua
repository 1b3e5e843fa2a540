-- Reads and writes JSON. Scripts have `read`, `decode`, `encode` and `null` as bb.json.
local core = require "blasbench.core"
local encoding = require "blasbench.util.encoding"
local files = require "blasbench.util.files"
local text = require "blasbench.util.text"

local json = {}

local MAX_FILE_MIB = 256

---Stands for JSON's null, which as nil would leave a gap in a list.
json.null = setmetatable({}, {
  __tostring = function()
    return "null"
  end,
})

---Returns the value of a JSON text, or nil and a message. A whole number becomes an integer, and
---null becomes `bb.json.null`. Comments are allowed, and values may be nested 100 deep.
---@param content string
---@return any value
---@return string? message
function json.decode(content)
  if type(content) ~= "string" then
    core.usage_error(("decode takes a string of JSON (got a %s)"):format(type(content)))
  end
  local value, cause, position = core.json_decode(content, json.null)
  if value ~= nil then
    return value
  end
  local _, newlines = content:sub(1, position - 1):gsub("\n", "")
  -- YAJL starts with the kind of error, and ends with a newline.
  cause = tostring(cause):gsub("^%a+ error: ", ""):gsub("%.?\n$", "")
  if cause == "premature EOF" then
    cause = "the text ends too early"
  end
  return nil, ("line %d: %s"):format(newlines + 1, cause)
end

---Returns a value as one line of JSON, with all the digits of each number. An empty table becomes
---{}, and a number that is not finite becomes null.
---@param value any
---@param order? string[] The names with which an object starts. Its other members are sorted.
---@return string
function json.encode(value, order)
  return core.json_encode(value, order, json.null, text.valid)
end

---Returns the value in a JSON file in UTF-8 or UTF-16, by default of up to 256 MiB. If the file is
---not JSON, the error names its line.
---@param path string
---@param max_mib? integer A larger file is refused.
---@return any
function json.read(path, max_mib)
  if type(path) ~= "string" then
    core.usage_error "read takes the path of a JSON file"
  end
  max_mib = max_mib or MAX_FILE_MIB
  local content = files.read_at_most(path, max_mib << 20)
  if not content then
    return core.usage_error(("%s is larger than %d MiB, the limit"):format(path, max_mib))
  end
  local value, message = json.decode(encoding.decode(content))
  if value == nil then
    core.usage_error(("%s is not JSON: %s"):format(path, message))
  end
  return value
end

return json
